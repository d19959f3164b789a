"""What the commands that read a file share: their options, and what they say of the file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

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
    _option("--load", "COL=KIND", f"One more load, of a kind: {', '.join(KINDS)}."),
]


def _text(name: str, metavar: str, text: str) -> object:
    return Annotated[str | None, _option(name, metavar, text)]


# The keys of config.sources.Layout, which is too slow to import for `--help`.
LAYOUT_OPTIONS = {
    "time": _text("--time", "COL", "The column of times."),
    "timezone": _text("--timezone", "ZONE", "Of times with no zone: Europe/Rome, or +08:00."),
    "dates": _text("--dates", "ORDER", "day-first, month-first or year-first."),
    "encoding": _text("--encoding", "NAME", "If not UTF-8: cp1252, gb18030..."),
    "decimal": _text("--decimal", "MARK", 'The decimal mark, "." or ",".'),
    "sheet": _text("--sheet", "NAME", "The sheet of a workbook."),
}


@dataclass
class LayoutOptions:
    """What the command line says about how to read its files."""

    given: dict[str, Any]

    def of(self, path: Path, settings: "Settings | None" = None) -> "Layout":
        from pydantic import ValidationError

        from damwatch.config.sources import Layout

        try:
            return Layout.model_validate(self.given)
        except ValidationError as error:
            mistake = error.errors()[0]
            cause = mistake["msg"].removeprefix("Value error, ").replace("Input should", "must")
            raise UserError(f"--{mistake['loc'][0]}: {cause}") from None


def with_layout(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `layout: LayoutOptions` with the options that make it up."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {key: value for key in LAYOUT_OPTIONS if (value := arguments.pop(key))}
        command(**arguments, layout=LayoutOptions(given))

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
        lines.append(f"skipped, as no channel: {listed(contents.skipped)}")
    if rejects:
        lines.append(f"refused {len(rejects):,}:" + (" the first 5 are" if rejects[5:] else ""))
        lines += [f"  {printable(f'{r.origin}: {r.reason}')}" for r in rejects[:5]]
    return "\n  ".join(lines)


def printable(text: str) -> str:
    """Input must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
