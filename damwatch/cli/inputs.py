"""What the commands that read a file share: their options, and what they say of the file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.records import UserError, iso
from damwatch.report.words import counted

if TYPE_CHECKING:
    from damwatch.config.sources import FileOptions
    from damwatch.ingest.files import Contents


def column(text: str) -> object:
    return typer.Option(metavar="COL", help=text, show_default=False)


def _option(name: str, metavar: str, text: str) -> object:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


File = Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TOA5 or xlsx.")]
Temperature = Annotated[str | None, column("The air's temperature.")]
Rainfall = Annotated[str | None, column("The rain since the row before.")]
Time = Annotated[str | None, _option("--time", "COL", "The column of times.")]
Timezone = Annotated[
    str | None,
    _option("--timezone", "ZONE", "Of times, where the file states none: Europe/Rome, or +08:00."),
]
Dates = Annotated[str | None, _option("--dates", "ORDER", "day-first, month-first or year-first.")]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "If not UTF-8: cp1252, gb18030...")]
Decimal = Annotated[str | None, _option("--decimal", "MARK", 'The decimal mark, "." or ",".')]
Sheet = Annotated[str | None, _option("--sheet", "NAME", "The sheet of a workbook.")]


def file_options(
    timezone: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> "FileOptions":
    from pydantic import ValidationError

    from damwatch.config.sources import FileOptions

    given = {"timezone": timezone, "dates": dates, "encoding": encoding, "decimal": decimal}
    try:
        return FileOptions.model_validate(given | {"sheet": sheet})
    except ValidationError as error:
        mistake = error.errors()[0]
        cause = mistake["msg"].removeprefix("Value error, ").replace("Input should", "must")
        raise UserError(f"--{mistake['loc'][0]}: {cause}") from None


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
