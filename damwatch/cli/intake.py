"""Commands that take files in, and show what was refused."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.cli import inputs
from damwatch.cli.options import DEFAULT_CONFIG, Config, Json, opened, progress
from damwatch.records import Reject, iso
from damwatch.report.words import counted
from damwatch.store import Store

if TYPE_CHECKING:
    from damwatch.ingest.files import Contents

commands = typer.Typer()


@commands.command("import")
@inputs.with_layout
def import_files(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV, TOA5 or xlsx.")],
    config: Config = DEFAULT_CONFIG,
    *,
    layout: inputs.LayoutOptions,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Read, and store nothing.")] = False,
) -> None:
    """Store the readings in files: those of all the files, or of none."""
    from damwatch.config import load
    from damwatch.ingest import files

    settings = load(config)
    channels, zone, now = settings.dam.channels, settings.site.timezone, time.time()
    with files.uncollected():
        found = [
            files.read(path, channels, zone, layout.of(path, settings), now=now)
            for path in progress(paths, "Reading")
        ]
        for path, contents in zip(paths, found, strict=True):
            print(f"{path}: {inputs.summary(contents)}")
        if dry_run:
            print("Nothing was stored.")
        else:
            _store(found, settings.site.state_dir, now)


def _store(found: list["Contents"], state_dir: Path, now: float) -> None:

    readings = sorted((each for part in found for each in part.readings), key=lambda r: r.time)
    with Store(state_dir) as store:
        kept = {reject for _, reject in store.rejects()}
        rejects = [reject for part in found for reject in part.rejects if reject not in kept]
        added = store.add(readings, rejects, now=now, imported=True)
    print(
        f"Stored {counted(added.stored, 'reading')}; {added.duplicates:,} had been stored before."
    )
    if added.conflicts:
        print(f"{added.conflicts:,} gave another value for a stored time, where the first counts.")


@commands.command()
def rejects(
    config: Config = DEFAULT_CONFIG,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many to list.")] = 20,
    as_json: Json = False,
) -> None:
    """List the latest input that was refused, and why, oldest first."""
    with opened(config) as (_, desk):
        found = desk.store.rejects(limit)
    for received, reject in reversed(found):
        when = iso(int(received))
        fields = {"origin": reject.origin, "content": reject.content, "reason": reject.reason}
        print(json.dumps({"received": when} | fields) if as_json else _told(when, reject))
    if not found and not as_json:
        print("Nothing has been refused.")


def _told(when: str, reject: Reject) -> str:
    lines = [f"{when}  {reject.origin}: {reject.reason}", reject.content[:200]]
    return "\n  ".join(map(inputs.printable, filter(None, lines)))
