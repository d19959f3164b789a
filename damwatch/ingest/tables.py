"""Finding the table in a file: its header below any title, and what its columns hold."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from itertools import islice

from damwatch.config import sources
from damwatch.ingest import times
from damwatch.ingest.grids import Grid, Row
from damwatch.ingest.names import TIME_NAMES, Channels, folded, listed, quoted
from damwatch.records import UserError

HEADER_WITHIN = 100  # rows
WHEN = (*TIME_NAMES, "date")
CHANNEL_NAMES = ("channel", "instrument", "sensor", "variable", "name", "station")
VALUE_NAMES = ("value", "reading")


@dataclass
class Table:
    grid: Grid
    above: list[Row]
    header: list[str]
    sample: list[list[str]]  # the first rows below the header
    known: int  # how many of the header's names were looked for

    @property
    def names(self) -> list[str]:
        return [name for name in self.header if name]

    def rows(self) -> Iterator[Row]:
        return islice(self.grid(), len(self.above) + 1, None)

    def has_numbers(self) -> bool:
        cells = (cell.strip(" +-") for _, row in self.rows() for cell in row)
        return any(map(times.NUMERIC.fullmatch, cells))

    def position(self, name: str) -> int | None:
        if name in self.header:
            return self.header.index(name)
        return next((at for at, own in enumerate(self.header) if folded(own) == folded(name)), None)

    def lacks(self, what: str, advice: str = "") -> UserError:
        return UserError(f"has no column {what}. Its columns are {listed(self.names, 100)}{advice}")

    def time_columns(self, name: str | None) -> list[int]:
        """The column of times, or that of dates and then that of times of day."""
        clocks = [at for at in self._holding(_is_clock) if _names_a_time(self.header[at])]
        dates = self._holding(_is_date)
        at = self.position(name) if name else self._unnamed_time(dates, clocks)
        if at is None:
            advice = "" if name else ". Name it with --time"
            raise self.lacks(quoted(name) if name else "that alone holds the times", advice)
        if at in clocks and len(dates) == 1:
            return [*dates, at]
        bare_dates = at in dates and at not in self._holding(lambda cell: _hour(cell) != 0)
        return [at, *clocks] if bare_dates and len(clocks) == 1 else [at]

    def _unnamed_time(self, dates: list[int], clocks: list[int]) -> int | None:
        if (at := self.position("time")) is not None:
            return at
        named = [at for at, name in enumerate(self.header) if folded(name) in WHEN]
        candidates = [at for at in named if at not in clocks] or dates
        return candidates[0] if len(candidates) == 1 else None

    def _holding(self, kind: Callable[[str], bool]) -> list[int]:
        return [
            at
            for at in range(len(self.header))
            if any(kind(row[at]) for row in self.sample if at < len(row))
        ]

    def long_columns(self) -> tuple[int, int] | None:
        """The columns of channels and of values, in a file with a row for each reading."""
        channel, value = (
            next((at for name in names if (at := self.position(name)) is not None), None)
            for names in (CHANNEL_NAMES, VALUE_NAMES)
        )
        return None if channel is None or value is None else (channel, value)

    def zone(self, time_column: int) -> tzinfo | None:
        """The zone that the file states: above the header, as Loadsensing does, or in it."""
        for _, (key, name, *_) in (row for row in self.above if len(row[1]) > 1):
            if re.fullmatch(r"time ?zone:?", folded(key)) and name.strip():
                return sources.zone(name.strip())
        stated = re.search(r"(?<![A-Z])(UTC|GMT)( ?[+-][\d:]+)?", self.header[time_column].upper())
        return sources.zone(stated[0]) if stated else None


def find(grids: Sequence[Grid], channels: Channels, time: str | None) -> Table | None:
    """Of the first rows of all the grids, the one most like a header starts the table."""
    best, table, broken = (0, 1), None, None
    for grid in grids:
        rows: list[Row] = []
        try:
            rows.extend(islice(grid(), 2 * HEADER_WITHIN))
        except UserError as refusal:  # most often only the wrong separator
            broken = broken or refusal
        for at, (_, cells) in enumerate(rows[:HEADER_WITHIN]):
            if len(cells) < 2 or any(map(_is_date, cells)):
                continue
            if (score := _header_score(cells, channels, time)) > best:
                sample = [row for _, row in rows[at + 1 :] if any(row)][:20]
                header = [re.sub(r"\s*\n\s*", " ", cell.strip()) for cell in cells]
                best, table = score, Table(grid, rows[:at], header, sample, score[0])
    if broken and not table:
        raise broken
    return table


def _header_score(cells: list[str], channels: Channels, time: str | None) -> tuple[int, int]:
    names = {folded(cell) for cell in cells}
    timed = not names.isdisjoint([folded(time)] if time else WHEN)
    long = not names.isdisjoint(CHANNEL_NAMES) and not names.isdisjoint(VALUE_NAMES)
    known = {channels.find(cell.strip()) for cell in cells} - {None}
    return len(known) + timed + long, sum(any(map(str.isalpha, name)) for name in names)


def _is_date(cell: str) -> bool:
    return len(cell) >= 6 and bool(times.days(times.split(cell)[0]))


def _is_clock(cell: str) -> bool:
    date, clock = times.split(cell)
    return bool(clock) and not date


def _names_a_time(name: str) -> bool:
    return bool(re.search(r"^(time|hour|heure|hora|ora|uhrzeit|zeit|时间)\b", folded(name)))


def _hour(cell: str) -> float:
    with suppress(ValueError):
        return times.stamp(f"1970-01-01 {times.split(cell)[1]}").wall
    return 0
