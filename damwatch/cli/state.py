"""Commands that read the state folder, or copy it. All but `restore` work beside the service."""

from pathlib import Path
from typing import Annotated

import typer

from damwatch.cli.options import DEFAULT_CONFIG, Config, Json, opened
from damwatch.cli.status import standing
from damwatch.report.words import local

commands = typer.Typer()


@commands.command()
def alarms(
    config: Config = DEFAULT_CONFIG,
    as_json: Json = False,
    open_only: Annotated[bool, typer.Option("--open", help="Only those still open.")] = False,
) -> None:
    """List the alarms, oldest first."""
    from pydantic_core import to_json

    from damwatch.desk.handling import handling

    with opened(config, guarded=False) as (settings, desk):
        found, zone = desk.store.alarms(open_only=open_only), settings.site.timezone
        handled = {} if as_json else {a.id: handling(desk.store, a, desk.now) for a in found}
    for alarm in found:
        if as_json:
            print(to_json(alarm.as_json(), inf_nan_mode="null").decode())
        else:
            end = alarm.cleared_at
            state = "open" if end is None else f"cleared {local(end, zone)}"
            state += ", stale" if alarm.stale else ""
            print(f"{local(alarm.raised_at, zone)}  {alarm.severity} {alarm.kind}, {state}")
            print(f"  {alarm.sentence()}")
            print(f"  {alarm.id}: {standing(handled[alarm.id], zone)}")
    if not found and not as_json:
        print("No alarm is open." if open_only else "There has been no alarm.")


@commands.command()
def backup(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The ZIP file to write.")],
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Copy the store and the models into one file. The daemon may be running."""
    from damwatch.config import load
    from damwatch.store.backup import back_up

    missing = back_up(load(config).site.state_dir, out)
    print(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB).")
    if missing:
        print(f"It lacks these models, whose files are gone: {', '.join(missing)}.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `backup` wrote.")],
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Fill an empty state folder from a backup."""
    from damwatch.config import load
    from damwatch.store import backup

    state_dir = load(config).site.state_dir
    backup.restore(file, state_dir)
    print(f"Restored {file} into {state_dir}.")
