"""A first settings file, drafted from the columns of a history file."""

import glob
import json
import re
from datetime import UTC
from typing import Annotated, Any

import typer

from damwatch.cli import inputs
from damwatch.cli.inputs import column
from damwatch.cli.options import DEFAULT_CONFIG, Config
from damwatch.records import UserError

commands = typer.Typer()

USUAL_NAMES = {
    "level": r"level|reservoir|headwater|niveau|pegel|stauh|invaso|nivel|^(h|wl|rwl)$",
    "temperature": r"temp|^air|^t_?[a-z]?$",
    "rainfall": r"(?<![a-z])rain|precip|pluie|niederschlag|pioggia|lluvia",  # not a drain
}
USUAL_OTHERS = {  # by kind. Each is matched against a column's whole name, with its unit
    "level": r"tail ?water|unterwasser|downstream level|niveau aval",
    "temperature": r"temp|therm|° ?c\b",
    "evaporation": r"evapo|verdunst",
}
UNITS = r"[mcµμu]?m|in|ft|[kMh]?Pa|m?bar|psi|[lL]/(?:s|min)|°[CF]?|m?rad|[kM]N|[µμ]ε"
COUNTER = """
[loads.formulas.{rain}]
formula = "total"
inputs = {{ total = {total} }}
counter = true
"""
DRAFT = """\
# Drafted from {source}. docs/settings.md has every key; `damwatch check` lists any mistakes.

[site]
name = {name}
timezone = {zone}  # the zone of times that state none

[loads]
{loads}
{counter}
# Give each instrument its unit, and your fixed limits, such as:
#   warning = {{ low = -10, high = 40, rate = 2 }}
# Remove any table that is not an instrument of the dam.
{instruments}
{layout}
# Where live readings come from:
# [mqtt]
# host = "127.0.0.1"
# topics = ["dam/#"]

# Who is told:
# [[notify]]
# name = "control-room"
# url = "http://127.0.0.1:9000/hook"

# Who may open the page. `damwatch user NAME` prints a line to put below this one:
# [web.users]
"""


@commands.command()
@inputs.with_layout
def init(
    file: inputs.File,
    config: Config = DEFAULT_CONFIG,
    level: Annotated[str | None, column("The reservoir's level, if its name does not say.")] = None,
    temperature: inputs.Temperature = None,
    rainfall: inputs.Rainfall = None,
    load: inputs.Others = None,
    *,
    layout: inputs.LayoutOptions,
) -> None:
    """Draft a settings file from a history file's columns."""
    from damwatch.ingest import files
    from damwatch.ingest.counters import calendar_columns, is_running_total

    if config.exists():
        raise UserError(f"{config} exists already; name another file with --config")
    if "layout" in layout.given:
        raise UserError("--layout needs settings; give its options, and the draft will keep them")
    options = layout.of(file)
    contents = files.read(file, None, UTC, options)
    print(f"{file}: {inputs.summary(contents)}")
    given = {"level": level, "temperature": temperature, "rainfall": rainfall}
    counting = calendar_columns(contents.readings, options.timezone or UTC) - {*given.values()}
    if counting:
        print(f"left out, as parts of the date or numbers of rows: {', '.join(sorted(counting))}")
    others = {
        _column(name, contents.channels): kind for name, kind in inputs.other_loads(load).items()
    }
    names = [name for name in contents.channels if name not in {*counting, *others}]
    loads, likely, rest = _assign(names, given, needs_level=not (others or temperature or rainfall))
    others |= likely
    tables = (f"\n[instruments.{_key(name)}]\nunit = {_text(_unit(name))}" for name in rest)
    total, counter = loads.get("rainfall"), ""
    if total and is_running_total([r.value for r in contents.readings if r.channel == total]):
        print(f"{total} seems to be a running total, so the rain is its rise")
        loads["rainfall"] = rain = "rain since last" if "rain" in contents.channels else "rain"
        counter = COUNTER.format(rain=_key(rain), total=_text(total))
    named: dict[str, Any] = loads | {"others": others}
    text = DRAFT.format(
        counter=counter,
        source=_text(file.name),
        name=_text(file.stem),
        zone=_text(str(options.timezone or "UTC")),
        loads="\n".join(f"{key} = {_value(value)}" for key, value in named.items() if value),
        instruments="\n".join(tables),
        layout=_layout(file.name, layout.keys),
    )
    config.write_text(text, encoding="utf-8")
    print(*(f"{kind}: {name}" for kind, name in loads.items()), sep="\n")
    if others:
        print(f"other loads: {', '.join(f'{name} ({kind})' for name, kind in others.items())}")
    print(f"instruments: {', '.join(rest)}\nWrote {config}. Check its units and its time zone.")


def _column(name: str, names: list[str]) -> str:
    if found := [own for own in names if own.casefold() == name.casefold()]:
        return found[0]
    raise UserError(f"--load: the file has no column {name}; it has {', '.join(names)}")


def _assign(
    names: list[str], given: dict[str, str | None], needs_level: bool
) -> tuple[dict[str, str], dict[str, str], list[str]]:
    """The column of each main load, the kind of each other one, and the columns left for
    instruments. A second thermometer is a load, but a piezometer may well be named a level."""
    loads, rest = {}, list(names)
    bare = {name: re.split(r" ?[(\[]", name)[0].lower() for name in names}
    kinds = {
        n: k for k, usual in USUAL_OTHERS.items() for n in names if re.search(usual, n.lower())
    }
    for load, chosen in given.items():
        likely = [name for name in rest if re.search(USUAL_NAMES[load], bare[name])]
        if load == "temperature":
            kinds |= dict.fromkeys(likely, load)
            likely = [name for name in likely if re.search(r"air|luft", bare[name])] or likely
        else:
            likely = [name for name in likely if name not in kinds]
        found = [n for n in rest if n.casefold() == chosen.strip().casefold()] if chosen else likely
        if len(found) == 1:
            loads[load] = found[0]
            rest.remove(found[0])
        elif found or chosen or (load == "level" and needs_level):
            raise UserError(f"say with --{load} which column it is: {', '.join(found or rest)}")
    instruments = [name for name in rest if name not in kinds]
    if not instruments:
        raise UserError("the file has loads, but no column is left for an instrument")
    return loads, {name: kinds[name] for name in rest if name in kinds}, instruments


def _layout(file: str, keys: dict[str, Any]) -> str:
    """The options that were given, so that `import` needs none. The zone becomes the site's."""
    if not (keys := {key: value for key, value in keys.items() if key != "timezone"}):
        return ""
    keys = {"patterns": [glob.escape(file)]} | keys
    lines = "".join(f"{key} = {_value(value)}\n" for key, value in keys.items())
    return f"\n# Widen the pattern to read other files in the same way.\n[layouts.history]\n{lines}"


def _value(value: str | list[str] | dict[str, str]) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_text(to)}' for key, to in value.items())} }}"
    return _text(value) if isinstance(value, str) else f"[{', '.join(map(_text, value))}]"


def _unit(name: str) -> str:
    """As in "PZ1 (kPa)"; but "PL1 (crest)" names none."""
    stated = re.search(rf"[(\[]({UNITS})[)\]]$", name)
    return stated[1] if stated else "mm"


def _text(text: str) -> str:
    """JSON's strings are TOML's too."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _text(name)
