"""What the commands share."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from damwatch.records import Refusal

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


def moment(option: str, text: str, zone: tzinfo, *, end_of_day: bool = False) -> float:
    """A date or a time in ISO 8601. With `end_of_day`, a bare date includes all of that day."""
    try:
        found = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Refusal(f'{option}: "{text}" is not a date such as 2024-03-12') from None
    if end_of_day and len(text.strip()) <= len("2024-03-12"):
        found = found.replace(hour=23, minute=59, second=59, microsecond=999_000)
    return found.replace(tzinfo=found.tzinfo or zone).timestamp()


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
