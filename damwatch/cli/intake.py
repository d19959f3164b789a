"""Commands that take files in, and the options of every command that reads one."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.cli.options import DEFAULT_CONFIG, Config, progress
from damwatch.records import Refusal, Reject, iso
from damwatch.report.words import counted

if TYPE_CHECKING:
    from damwatch.config.sources import FileOptions
    from damwatch.ingest.files import Contents

commands = typer.Typer()


def _option(name: str, metavar: str, text: str) -> object:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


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
        raise Refusal(f"--{mistake['loc'][0]}: {cause}") from None


@commands.command("import")
def import_files(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV, TOA5 or xlsx.")],
    config: Config = DEFAULT_CONFIG,
    time_column: Time = None,
    timezone: Timezone = None,
    dates: Dates = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Read, and store nothing.")] = False,
) -> None:
    """Store the readings in files: those of all the files, or of none."""
    from damwatch.config import load
    from damwatch.ingest import files

    settings, options = load(config), file_options(timezone, dates, encoding, decimal, sheet)
    channels, zone, now = settings.dam.channels, settings.site.timezone, time.time()
    with files.uncollected():
        found = [
            files.read(path, channels, zone, time=time_column, options=options, now=now)
            for path in progress(paths, "Reading")
        ]
        for path, contents in zip(paths, found, strict=True):
            print(f"{path}: {summary(contents)}")
        if dry_run:
            print("Nothing was stored.")
        else:
            _store(found, settings.site.state_dir, now)


def _store(found: list["Contents"], state_dir: Path, now: float) -> None:
    from damwatch.store import Store

    readings = sorted((each for part in found for each in part.readings), key=lambda r: r.time)
    with Store(state_dir) as store:
        kept = {reject for _, reject in store.rejects()}
        rejects = [reject for part in found for reject in part.rejects if reject not in kept]
        added = store.add(progress(readings, "Storing"), rejects, now=now, imported=True)
    print(
        f"Stored {counted(added.stored, 'reading')}; {added.duplicates:,} had been stored before."
    )
    if added.conflicts:
        print(f"{added.conflicts:,} gave another value for a stored time, where the first counts.")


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
        lines += [f"  {_printable(f'{r.origin}: {r.reason}')}" for r in rejects[:5]]
    return "\n  ".join(lines)


@commands.command()
def rejects(
    config: Config = DEFAULT_CONFIG,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many to list.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="A line of JSON for each.")] = False,
) -> None:
    """List the latest input that was refused, and why, oldest first."""
    import json

    from damwatch.config import load
    from damwatch.store import Store

    with Store(load(config).site.state_dir) as store:
        found = store.rejects(limit)
    for received, reject in reversed(found):
        when = iso(int(received))
        print(
            json.dumps({"received": when, **reject._asdict()}) if as_json else _told(when, reject)
        )
    if not found and not as_json:
        print("Nothing has been refused.")


def _told(when: str, reject: Reject) -> str:
    lines = [f"{when}  {reject.origin}: {reject.reason}", reject.content[:200]]
    return "\n  ".join(map(_printable, filter(None, lines)))


def _printable(text: str) -> str:
    """Input must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
