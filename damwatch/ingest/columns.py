"""What each column of a table is for: the time, the name of a channel, or values."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from damwatch.config.sources import Layout
from damwatch.ingest import numbers, times, zones
from damwatch.ingest.names import TIME_NAMES, Channels, folded, listed, quoted
from damwatch.ingest.tables import Table
from damwatch.records import UserError

WHEN = (*TIME_NAMES, "date")
CHANNEL_NAMES = ("channel", "instrument", "sensor", "variable", "name", "station")
VALUE_NAMES = ("value", "reading")
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
HALF_OF_DAY = re.compile(r"[ap]\.?m\.?", re.IGNORECASE)
NAMING = (
    ". Give a column its channel with --fields, or name the column whose cells are the channels"
    ' with --channel "{COLUMN}"'
)


class Naming:
    """From the names in one file to channels. With no channels given, any name is one."""

    def __init__(self, path: Path, wanted: list[str] | None, layout: Layout) -> None:
        self.wanted, self.layout, self._file = wanted, layout, path.stem
        self._channels = Channels(
            layout.fields.values() if wanted is None else wanted, layout.fields
        )

    def find(self, name: str) -> str | None:
        return self._channels.find(name)

    def channel(self, name: str) -> str | None:
        return self.find(name) or (name if self.wanted is None else None)

    def spelt(self, template: str, column: str, cells: dict[str, str]) -> str:
        parts = cells | {"column": column, "file": self._file}
        return PLACEHOLDER.sub(lambda part: parts.get(part[1], ""), template)

    def known(self, row: list[str]) -> int:
        """How many of the names that are looked for a row holds."""
        layout, names = self.layout, {folded(cell) for cell in row}
        template = layout.channel or "{column}"
        given = {folded(name) for name in (*layout.time, *PLACEHOLDER.findall(template))}
        timed = not layout.time and not names.isdisjoint(WHEN)
        long = not names.isdisjoint(CHANNEL_NAMES) and not names.isdisjoint(VALUE_NAMES)
        channels = {self.find(self.spelt(template, cell.strip(), {})) for cell in set(row)}
        return len(channels - {None}) + len(names & (given - {"column", "file"})) + timed + long


class Columns:
    """Positions in the header. Where the content leaves one open, a UserError names the option."""

    def __init__(self, table: Table, naming: Naming, plain_time: bool = False) -> None:
        self.table, self.naming, self.layout = table, naming, naming.layout
        ignored = set(map(folded, self.layout.ignore))
        # The columns that have no use yet, and that the layout does not say to ignore.
        self.left_out = [
            at for at in range(len(table.header)) if folded(table.name(at)) not in ignored
        ]
        self.time = self._take([table.column(name) for name in self.layout.time])
        self.zone: list[int] = []
        if not plain_time:
            self._find_time()
        self.template = self.layout.channel or self._usual_template()
        keys = [key for key in PLACEHOLDER.findall(self.template) if key not in ("column", "file")]
        self.keys = {key: table.column(key) for key in keys}
        self._take(list(self.keys.values()))
        self.values = self._take(self._find_values())
        self.quality = self._find_quality()
        self._take(list(self.quality.values()))

    @property
    def used(self) -> list[int]:
        return [*self.time, *self.zone, *self.keys.values(), *self.values, *self.quality.values()]

    def name(self, at: int, cells: Sequence[str] = ()) -> str:
        """The name of a column's values, in rows that have these cells in the key columns."""
        keys = dict(zip(self.keys, cells, strict=True))
        return self.naming.spelt(self.template, self.table.header[at], keys)

    def leave_out(self, values: set[int]) -> None:
        self.values = [at for at in self.values if at not in values]
        self.quality = {at: flags for at, flags in self.quality.items() if at not in values}
        self.left_out = sorted({*self.left_out, *values})

    def _take(self, columns: list[int]) -> list[int]:
        taken = set(columns)
        self.left_out = [at for at in self.left_out if at not in taken]
        return columns

    def _holding(self, kind: Callable[[str], object]) -> list[int]:
        free = (at for at in self.left_out if not self.naming.find(self.table.header[at]))
        return [at for at in free if self.table.holds(at, kind)]

    def _find_time(self) -> None:
        self.time = self.time or self._take([self._unnamed_time()])
        if len(self.time) == 1 and not self.layout.time_format:
            self.time = self._take(self._with_clock(self.time[0]))
            self.time += self._take(self._holding(HALF_OF_DAY.fullmatch)[:1])
        self.zone = self._take(self._holding(zones.is_name))
        if self.zone[1:]:
            names = listed(map(self.table.name, self.zone))
            raise UserError(f"has zones under {names}. Leave out all but one with --ignore")

    def _unnamed_time(self) -> int:
        if (at := self._first(["time"])) is not None:
            return at
        clocks, dates = self._holding(times.is_clock), self._holding(times.is_date)
        named = [at for at in self.left_out if folded(self.table.header[at]) in WHEN]
        for candidates in named, dates:
            if len(found := [at for at in candidates if at not in clocks]) == 1:
                return found[0]
        advice = ". Name it with --time, or each column that holds a part of the time"
        raise self.table.lacks("that clearly holds the times", advice)

    def _with_clock(self, at: int) -> list[int]:
        """The column of times, or that of dates and then that of times of day."""
        table = self.table
        if table.holds(at, times.is_clock):
            dates = self._holding(times.is_date)
            if len(dates) == 1:
                return [*dates, at]
        written = {times.split(cell)[1] for cell in table.cells(at)}
        clocks = self._holding(times.is_clock)
        dated = table.holds(at, times.is_date) or table.holds(at, times.SPREADSHEET_DAY.fullmatch)
        if not clocks or not dated or re.search("[1-9]", "".join(written)):
            return [at]
        named = [clock for clock in clocks if folded(table.header[clock]) == "time"]
        if named or (not clocks[1:] and self._dates_the_row(clocks[0], at)):
            return [at, (named or clocks)[0]]
        raise UserError(
            f"has dates under {quoted(table.name(at))}, and times of day under"
            f" {listed(map(table.name, clocks))}. Name both columns that date the readings with"
            " --time, or leave out the times of day with --ignore"
        )

    def _dates_the_row(self, clock: int, date: int) -> bool:
        """Whether no values lie between the two, or the time of day tells a date's rows apart."""
        table, (left, right) = self.table, sorted([clock, date])
        pairs = {(row[date], row[clock]) for row in table.sample if len(row) > right}
        beside = not any(table.holds(at, numbers.is_number) for at in range(left + 1, right))
        return beside or len(pairs) > len(dict(pairs))

    def _first(self, names: Sequence[str]) -> int | None:
        found = (self.table.position(name) for name in names)
        return next((at for at in found if at in self.left_out), None)

    def _usual_template(self) -> str:
        """A row for each reading, where the header says so; else a column for each channel."""
        key = self._first(CHANNEL_NAMES)
        valued = self._first(VALUE_NAMES) is not None and not any(
            map(self.naming.find, VALUE_NAMES)
        )
        if key is not None and (valued or self.layout.value):
            return f"{{{self.table.header[key]}}}"
        return "{column}"

    def _find_values(self) -> list[int]:
        table = self.table
        if self.layout.value:
            return [table.column(self.layout.value)]
        if "{column}" not in self.template:
            if (at := self._first(VALUE_NAMES)) is None:
                raise table.lacks("of values", ". Name it with --value")
            return [at]
        named = [at for at in self.left_out if table.header[at]]
        if not self.keys and self.naming.wanted is not None:
            return [at for at in named if self.naming.find(self.name(at))]
        numeric = (at for at in named if table.holds(at, numbers.is_number) or not table.cells(at))
        return [at for at in numeric if table.header[at] != "RECORD"]  # TOA5's counter

    def _find_quality(self) -> dict[int, int]:
        """The column of flags for each column of values that has one."""
        if not (template := self.layout.quality):
            if self.layout.good:
                raise UserError("is given --good, but no column of flags with --quality")
            return {}
        names = {at: self.naming.spelt(template, self.table.header[at], {}) for at in self.values}
        found = {at: to for at in names if (to := self.table.position(names[at])) is not None}
        if names and not found:
            raise self.table.lacks(quoted(next(iter(names.values()))))
        self.values = [at for at in self.values if at not in found.values()]
        return {at: found[at] for at in self.values if at in found}

    def time_headers(self) -> str:
        """All that stands above the columns of the time."""
        rows = chain([self.table.header], self.table.units)
        return " ".join(row[at] for row in rows for at in self.time if at < len(row))
