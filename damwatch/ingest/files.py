"""The readings in a file: wide or long CSV, a workbook, TOA5 or Loadsensing."""

import gc
import math
import time as clock
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import tzinfo
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from damwatch.config.sources import Layout
from damwatch.ingest import grids, numbers, tables, timeline
from damwatch.ingest.body import Body, Cells
from damwatch.ingest.names import Channels, listed, quoted
from damwatch.ingest.times import Horizon
from damwatch.records import DAY, Reading, Reject, UserError


class Contents(NamedTuple):
    readings: list[Reading]  # in order of time
    rejects: list[Reject]  # in order of line
    channels: list[str]  # those that the file has
    skipped: list[str]  # columns, or a long file's names, that are no channel


def read(
    path: Path,
    channels: Iterable[str] | None,
    zone: tzinfo,
    layout: Layout | None = None,
    *,
    days: str | None = None,
    require: bool = False,
    now: float | None = None,
) -> Contents:
    """Read the channels named, or with None every column of numbers.

    `days` names a column of day numbers, in place of `time`; day 0 becomes time 0. With `require`,
    a channel that has no reading is a UserError. `zone` is that of times that state none.
    """
    horizon = Horizon(clock.time() if now is None else now)
    reader = Reader(channels, zone, layout or Layout(), days, require)
    try:
        return reader.read(path, grids.load(path), horizon)
    except UserError as refusal:
        raise UserError(f"{path}: {refusal}") from None


@contextmanager
def uncollected() -> Iterator[None]:
    """Millions of readings hold no cycles, and searching them for some would double the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@dataclass
class Reader:
    wanted: Iterable[str] | None
    zone: tzinfo
    layout: Layout
    days: str | None = None
    require: bool = False

    def __post_init__(self) -> None:
        self.channels = Channels(dict.fromkeys(self.wanted or ()), self.layout.fields)

    @uncollected()
    def read(self, path: Path, content: bytes, horizon: Horizon, after_line: int = 0) -> Contents:
        """Rows up to `after_line` give no readings, but still settle what later ones leave open."""
        table = self._table(path, content)
        when = table.time_columns(self.days or self.layout.time)[: 1 if self.days else 2]
        long = None if any(map(self.channels.find, tables.VALUE_NAMES)) else table.long_columns()
        if long:
            body = Body(path.name, table, when, list(long))
            names = [name.strip() for name in body.columns[long[0]]]
            times = self._read_times(table, body, when, horizon, names)
            series, skipped = self._long_series(body, names, long[1], times)
        else:
            wide = self._wide_columns(table, when)
            body = Body(path.name, table, when, list(wide.values()))
            times = self._read_times(table, body, when, horizon)
            series = {name: body.filled(at) for name, at in wide.items()}
            skipped = [n for at, n in enumerate(table.header) if n and at not in body.columns]
        readings, found = self._readings(body, series, times, after_line)
        skipped += [name for name in series if self.wanted is None and name not in found]
        contents = Contents(readings, body.rejects(after_line), found, skipped)
        if not after_line:
            self._check(contents, any_channel=bool(series) or not skipped)
        return contents

    def _table(self, path: Path, content: bytes) -> tables.Table:
        time = self.days or self.layout.time
        if not grids.is_workbook(path):
            found = {"": tables.find(grids.separated(content, self.layout), self.channels, time)}
        else:
            sheets = grids.sheets(content, self.layout).items()
            found = {name: tables.find([grid], self.channels, time) for name, grid in sheets}
        held = {name: table for name, table in found.items() if table}
        if not held:
            raise UserError(
                "has no header, a row that names the columns" if content.strip() else "is empty"
            )
        if len(held) > 1:  # a sheet of dated notes is ignored
            held = {name: table for name, table in held.items() if table.has_numbers()} or held
        least = min(2, max(table.known for table in held.values()))
        likely = [name for name, table in held.items() if table.known >= least]
        if len(likely) > 1:
            raise UserError(f"has tables in the sheets {listed(likely)}. Choose with --sheet")
        return held[likely[0]]

    def _channel(self, name: str) -> str | None:
        return self.channels.find(name) if self.wanted is not None else name

    def _wide_columns(self, table: tables.Table, when: list[int]) -> dict[str, int]:
        claims = defaultdict(list)
        for at, name in enumerate(table.header):
            counter = self.wanted is None and name == "RECORD"  # TOA5's
            if at not in when and not counter and (channel := self._channel(name)):
                claims[channel].append(at)
        missing = [name for name in self.channels.names if name not in claims]
        if missing and (self.require or not claims):
            raise table.lacks(f"{'' if self.require else 'of a channel: '}{listed(missing)}")
        return {channel: _only_column(channel, claim, table) for channel, claim in claims.items()}

    def _long_series(
        self, body: Body, names: list[str], values: int, times: np.ndarray
    ) -> tuple[dict[str, Cells], list[str]]:
        """The cells of each channel, and the names that are no channel."""
        channel = {name: self._channel(name) for name in set(names)}
        series: dict[str, Cells] = defaultdict(lambda: Cells([], []))
        others = {}
        for row, cell in zip(*body.filled(values), strict=True):
            if name := channel[names[row]]:
                series[name].rows.append(row)
                series[name].texts.append(cell)
            elif not math.isnan(times[row]):
                others[names[row]] = row
                if not names[row]:
                    body.reject(row, "the row names no channel")
        return dict(series), list(filter(None, others))

    def _read_times(
        self,
        table: tables.Table,
        body: Body,
        when: list[int],
        horizon: Horizon,
        names: list[str] | None = None,
    ) -> np.ndarray:
        cells = body.columns[when[0]]
        if len(when) == 2:
            dates = (cell.strip().removesuffix("T00:00:00") for cell in cells)
            cells = [f"{d} {t}" for d, t in zip(dates, body.columns[when[1]], strict=True)]
        if self.days:
            days, faults = numbers.column(cells, self._marks({self.days: cells})[self.days])
            times = (np.array(days) * DAY).round(3)
            faults = dict.fromkeys(np.flatnonzero(~np.isfinite(times)).tolist(), "no day") | faults
        else:
            zone = self._zone(table, when[-1])
            times, faults = timeline.read(cells, zone, self.layout.dates, horizon, names)
        body.reject_untimed(faults)
        return times

    def _zone(self, table: tables.Table, column: int) -> tzinfo:
        try:
            return table.zone(column) or self.layout.timezone or self.zone
        except ValueError as error:
            if self.layout.timezone:
                return self.layout.timezone
            raise UserError(f"states its zone, but {error}. Give it with --timezone") from None

    def _marks(self, columns: dict[str, list[str]]) -> dict[str, str]:
        """The decimal mark of each column."""
        if self.layout.decimal:
            return dict.fromkeys(columns, self.layout.decimal)
        texts = {name: "\n".join(cells) for name, cells in columns.items()}
        in_file = set().union(*map(numbers.decimal_marks, texts.values()))
        marks = {}
        for name, text in texts.items():
            try:
                marks[name] = numbers.column_mark(text, in_file)
            except ValueError as ambiguous:
                raise UserError(
                    f"{quoted(ambiguous)} under {quoted(name)} may have decimals or thousands."
                    ' Give the decimal mark with --decimal "," or --decimal "."'
                ) from None
        return marks

    def _readings(
        self, body: Body, series: dict[str, Cells], times: np.ndarray, after_line: int
    ) -> tuple[list[Reading], list[str]]:
        marks = self._marks({name: cells for name, (_, cells) in series.items()})
        usable = np.isfinite(times) & (np.array(body.lines) > after_line)
        parts = {}
        for name, (rows, cells) in series.items():
            values, faults = numbers.column(cells, marks[name])
            kept = usable[rows]
            if self.wanted is None and 2 * len(faults) >= len(cells):
                continue  # a column of remarks
            for at, reason in faults.items():
                if kept[at]:
                    body.reject(rows[at], f"{name}: {reason}")
            kept[list(faults)] = False
            if kept.any():
                parts[name] = times[rows][kept], np.array(values)[kept]
        return _in_order(parts), list(parts)

    def _check(self, contents: Contents, any_channel: bool) -> None:
        if contents.rejects and not contents.readings:
            origin, _, reason, _ = contents.rejects[0]
            raise UserError(f"has no row that can be read. At {origin}, {reason}")
        missing = [name for name in self.channels.names if name not in contents.channels]
        if missing and (self.require or not any_channel):
            others = f". It names {listed(contents.skipped)}" if contents.skipped else ""
            raise UserError(f"has no reading of {listed(missing)}{others}")


def _only_column(channel: str, columns: list[int], table: tables.Table) -> int:
    """Beside the exact name, one in another letter case is another quantity."""
    exact = [at for at in columns if table.header[at] == channel]
    if len(exact or columns) > 1:
        raise UserError(f"has two columns for {quoted(channel)}; rename one")
    return (exact or columns)[0]


def _in_order(parts: dict[str, tuple[np.ndarray, np.ndarray]]) -> list[Reading]:
    if not parts:
        return []
    times, values = (np.concatenate(arrays) for arrays in zip(*parts.values(), strict=True))
    values[np.isinf(values)] = np.nan
    names = np.repeat(np.array(list(parts), object), [len(part[0]) for part in parts.values()])
    order = np.argsort(times, kind="stable")
    columns = [array[order].tolist() for array in (names, times, values)]
    defaults = map(repeat, Reading._field_defaults.values())
    return list(map(Reading._make, zip(*columns, *defaults, strict=False)))
