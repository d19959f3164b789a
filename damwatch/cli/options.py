"""What the commands share."""

import getpass
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from damwatch.records import UserError, iso
from damwatch.store import Store

if TYPE_CHECKING:
    from damwatch.config import Settings
    from damwatch.desk.acts import Desk

T = TypeVar("T")
TIMES = {"at", "until", "time", "since", "start", "end", "raised_at", "cleared_at"}

Config = Annotated[Path, typer.Option("--config", metavar="FILE", help="The settings file.")]
DEFAULT_CONFIG = Path("config.toml")
Json = Annotated[bool, typer.Option("--json", help="As JSON, for programs.")]
Name = Annotated[str, typer.Argument(metavar="INSTRUMENT")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the audit trail.")]
Yes = Annotated[bool, typer.Option("--yes", help="Answer yes to any question.")]
Start = Annotated[str | None, typer.Option("--from", metavar="TIME")]
End = Annotated[str | None, typer.Option("--to", metavar="TIME")]


def who() -> str:
    return os.environ.get("SUDO_USER") or getpass.getuser()


@contextmanager
def opened(config: Path, *, guarded: bool = True) -> Iterator[tuple["Settings", "Desk"]]:
    """It refuses settings that change what the stored readings mean. Alarms must be seen and
    answered meanwhile, so the commands for that are not `guarded`."""
    from damwatch.config import load
    from damwatch.desk.acts import Desk
    from damwatch.desk.settings_guard import admit

    settings = load(config)
    with Store(settings.site.state_dir) as store:
        desk = Desk(settings.dam, store, who(), time.time())
        if guarded:
            admit(settings, store, desk.who, desk.now)
        yield settings, desk


def progress(steps: Sequence[T], label: str) -> Iterable[T]:
    """The steps, with a progress bar where a person is watching."""
    if not sys.stderr.isatty():
        return steps
    from rich.console import Console
    from rich.progress import track

    return track(steps, label, console=Console(stderr=True), transient=True)


def moment(
    option: str, text: str, zone: tzinfo, *, exact: bool = False, end_of_day: bool = False
) -> float:
    from damwatch.ingest.times import typed

    try:
        return typed(text, zone, exact=exact, end_of_day=end_of_day)
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None


def period(start: str | None, end: str | None, zone: tzinfo) -> tuple[float, float]:
    """Of --from and --to. One that is left out sets no bound."""
    first = -inf if start is None else moment("--from", start, zone)
    last = inf if end is None else moment("--to", end, zone, end_of_day=True)
    if last < first:
        raise UserError("the period ends before it starts")
    return first, last


def duration(option: str, text: str) -> float:
    from damwatch.section import seconds

    try:
        return seconds(text.lower())
    except ValueError as error:
        raise UserError(f"{option}: {error}") from None


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def dated(fields: dict[str, Any]) -> dict[str, Any]:
    """With its times in ISO 8601, for --json."""
    times = fields.keys() & TIMES
    return fields | {key: iso(fields[key]) for key in times if fields[key] is not None}
