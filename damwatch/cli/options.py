"""What the commands share."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import typer

T = TypeVar("T")

Config = Annotated[Path, typer.Option("--config", metavar="FILE", help="The settings file.")]
DEFAULT_CONFIG = Path("config.toml")


def progress(steps: Sequence[T], label: str) -> Iterable[T]:
    """The steps, with a progress bar where a person is watching."""
    if not sys.stderr.isatty():
        return steps
    from rich.console import Console
    from rich.progress import track

    return track(steps, label, console=Console(stderr=True), transient=True)
