"""Commands that copy the state folder, and restore it."""

from pathlib import Path
from typing import Annotated

import typer

from damwatch.cli.options import DEFAULT_CONFIG, Config

commands = typer.Typer()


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
