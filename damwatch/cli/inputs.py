"""What the commands that read a file share: their options, and what they say of the file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from damwatch.cli.options import DEFAULT_CONFIG
from damwatch.loads import KINDS
from damwatch.records import UserError, iso
from damwatch.report.words import counted

if TYPE_CHECKING:
    from damwatch.config import Settings
    from damwatch.config.sources import Layout
    from damwatch.dam import Loads
    from damwatch.ingest.files import Contents


def column(text: str) -> object:
    return typer.Option(metavar="COL", help=text, show_default=False)


def _option(name: str, metavar: str, text: str) -> object:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


File = Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TOA5 or xlsx.")]
Level = Annotated[str | None, column("The reservoir's level.")]
Temperature = Annotated[str | None, column("The air's temperature.")]
Rainfall = Annotated[str | None, column("The rain since the row before.")]
Others = Annotated[
    list[str] | None,
    _option("--load", "COL=KIND", f"A further load. KIND is one of: {', '.join(KINDS)}."),
]


def _text(name: str, metavar: str, text: str) -> object:
    return Annotated[str | None, _option(name, metavar, text)]


def _texts(name: str, metavar: str, text: str) -> object:
    return Annotated[list[str] | None, _option(name, metavar, f"{text} May be repeated.")]


# The keys of config.sources.Layout, which is too slow to import for `--help`.
LAYOUT_OPTIONS = {
    "layout": _text("--layout", "NAME", "A [layouts] table of the settings to read the file by."),
    "encoding": _text("--encoding", "NAME", "The encoding, if not UTF-8; such as cp1252."),
    "sheet": _text("--sheet", "NAME", "The sheet of a workbook."),
    "separator": _text("--separator", "MARK", "What divides the cells: a mark, space or tab."),
    "header_rows": _text("--header-rows", "N", "How many rows together name the columns."),
    "columns": _text("--columns", "A,B,...", "The columns' names, where there is no header."),
    "time": _texts("--time", "COL", "The column of times, or of a part such as the hour."),
    "time_format": _text("--time-format", "CODES", 'How times are written, as in "%Y %j %H%M".'),
    "dates": _text("--dates", "ORDER", "The dates' order: day-first, month-first or year-first."),
    "timezone": _text("--timezone", "ZONE", "The zone of the times: Europe/Rome, or +08:00."),
    "decimal": _text("--decimal", "MARK", 'The decimal mark, "." or ",".'),
    "channel": _text("--channel", "TEXT", "Builds channel names from {COL}, {column} and {file}."),
    "value": _text("--value", "COL", "The column of values, where rows name the channels."),
    "fields": _texts("--fields", "NAME=CHANNEL", "Reads a name in the file as that channel."),
    "quality": _text("--quality", "COL", "The column of quality flags, such as {column}_flag."),
    "good": _texts("--good", "FLAG", "A quality flag that marks good values."),
    "ignore": _texts("--ignore", "COL", "A column that is safe to leave out."),
}


@dataclass
class LayoutOptions:
    """What the command line says about how to read its files."""

    given: dict[str, Any]
    config: Path | None = None

    def of(self, path: Path, settings: "Settings | None" = None) -> "Layout":
        """The options, over the layout that they name or that the settings have for the file."""
        from damwatch.config import load
        from damwatch.config.sources import Layout
        from damwatch.ingest.names import listed

        if name := self.given.get("layout"):
            settings = settings or load(self.config or DEFAULT_CONFIG)
            if name not in settings.layouts:
                raise UserError(
                    f"--layout: the settings have {listed(settings.layouts)}, not {name}"
                )
        name = name or (settings and settings.layout_of(path.name))
        return (settings.layouts[name] if settings and name else Layout()).under(self._own())

    @property
    def keys(self) -> dict[str, Any]:
        """The options as the settings file would have them."""
        keys = {key: value for key, value in self.given.items() if key != "layout"}
        if "columns" in keys:
            keys["columns"] = [name.strip() for name in keys["columns"].split(",")]
        if "fields" in keys:
            pairs = [text.rpartition("=") for text in keys["fields"]]
            if not all(name.strip() for name, _, _ in pairs):
                raise UserError("--fields takes NAME=CHANNEL")
            keys["fields"] = {name.strip(): channel.strip() for name, _, channel in pairs}
        return keys

    def _own(self) -> "Layout":
        from pydantic import ValidationError

        from damwatch.config.reading import worded
        from damwatch.config.sources import Layout

        try:
            return Layout.model_validate(self.keys)
        except ValidationError as error:
            mistake = error.errors()[0]
            option = str(mistake["loc"][0]).replace("_", "-")
            raise UserError(f"--{option}: {worded(mistake)}") from None


def with_layout(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `layout: LayoutOptions` with the options that make it up."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {key: value for key in LAYOUT_OPTIONS if (value := arguments.pop(key))}
        command(**arguments, layout=LayoutOptions(given, arguments.get("config")))

    own = [each for each in signature(command).parameters.values() if each.name != "layout"]
    added = [
        Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for key, option in LAYOUT_OPTIONS.items()
    ]
    run.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return run


def other_loads(given: list[str] | None) -> dict[str, str]:
    """Each `--load`'s kind, by its column."""
    pairs = [text.rpartition("=") for text in given or ()]
    for name, _, kind in pairs:
        if not name.strip() or kind.strip().lower() not in KINDS:
            raise UserError(f"--load takes COL=KIND, where KIND is one of: {', '.join(KINDS)}")
    check_columns(*(name for name, _, _ in pairs))
    return {name.strip(): kind.strip().lower() for name, _, kind in pairs}


def loads(targets: list[str], others: list[str] | None, **main: str | None) -> "Loads":
    """The loads that a command's options name."""
    from damwatch.dam import Loads

    kinds = other_loads(others)
    check_columns(*targets, *main.values(), *kinds)
    if not (kinds or any(main.values())):
        raise UserError("name a load with --level, --temperature, --rainfall or --load")
    return Loads.model_validate(main | {"others": kinds})


def check_columns(*given: str | None) -> None:
    named = [name.strip().casefold() for name in given if name is not None]
    if len(set(named) - {""}) < len(named):
        raise UserError("each target and each load needs a column of its own")
    if any(len(name) > 200 for name in given if name):
        raise UserError("a column's name has at most 200 characters")


def summary(contents: "Contents") -> str:
    """What a file holds, what was skipped, and what was refused."""
    from damwatch.ingest.names import listed

    readings, rejects = contents.readings, contents.rejects
    lines = [counted(len(readings), "reading")]
    if readings:
        first, last = (iso(int(reading.time)) for reading in (readings[0], readings[-1]))
        lines[0] += f" of {listed(contents.channels, 8)}, from {first} to {last}"
    if contents.skipped:
        lines.append(f"skipped, as no channel has that name: {listed(contents.skipped)}")
    if rejects:
        lines.append(f"refused {len(rejects):,}:" + (" the first 5 are" if rejects[5:] else ""))
        lines += [f"  {printable(f'{r.origin}: {r.reason}')}" for r in rejects[:5]]
    return "\n  ".join(lines)


def printable(text: str) -> str:
    """Input must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
