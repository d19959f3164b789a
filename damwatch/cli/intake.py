"""Commands that take files in, and show what was refused."""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from damwatch.cli import inputs
from damwatch.cli.amending import amend
from damwatch.cli.options import DEFAULT_CONFIG, Config, Json, Reason, Yes, opened, progress
from damwatch.records import Reject, iso, uncollected

commands = typer.Typer()


@commands.command("import")
@inputs.with_layout
def import_files(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV, TOA5 or xlsx.")],
    config: Config = DEFAULT_CONFIG,
    *,
    layout: inputs.LayoutOptions,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the values stored for the same times.")
    ] = False,
    reason: Reason = "",
    yes: Yes = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would be read.")
    ] = False,
) -> None:
    """Store the readings in files, and judge them.

    If one of the files cannot be read, nothing is stored.
    """
    from damwatch.config import load
    from damwatch.desk import mending
    from damwatch.desk.acts import stated
    from damwatch.ingest import files

    if replace and not dry_run:
        stated(reason)  # before a large file is read
    settings = load(config)
    channels, zone, now = settings.dam.raw_channels, settings.site.timezone, time.time()
    with uncollected():
        found = [
            files.read(path, channels, zone, layout.of(path, settings), now=now)
            for path in progress(paths, "Reading")
        ]
        for path, contents in zip(paths, found, strict=True):
            print(f"{path}: {inputs.summary(contents)}")
        if dry_run:
            print("Nothing was stored.")
            return
        readings = sorted((each for part in found for each in part.readings), key=lambda r: r.time)
        refused = [each for part in found for each in part.rejects]
        names = [path.name for path in paths]
        amend(
            config,
            yes,
            lambda m: mending.import_readings(m, names, readings, refused, reason, replace=replace),
        )


@commands.command()
def rejects(
    config: Config = DEFAULT_CONFIG,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many to list.")] = 20,
    as_json: Json = False,
) -> None:
    """List the latest input that was refused, and why."""
    with opened(config, guarded=False) as (_, desk):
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
