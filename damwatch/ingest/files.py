"""The readings in a file: wide or long CSV, a workbook, TOA5 or Loadsensing."""

import atexit
import gc
import math
import time as clock
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

import numpy as np

from damwatch.config.sources import Layout
from damwatch.dam import Alarms
from damwatch.ingest import grids, numbers, tables, timeline
from damwatch.ingest.arrays import Series, as_stored
from damwatch.ingest.body import Body, Cells
from damwatch.ingest.names import Channels, listed, quoted
from damwatch.ingest.timeline import Timeline
from damwatch.ingest.times import Horizon
from damwatch.ingest.worker import Worker
from damwatch.records import DAY, Reading, Reject, UserError


class Contents(NamedTuple):
    readings: list[Reading]  # in order of time
    rejects: list[Reject]  # in order of line
    channels: list[str]  # those that the file has
    skipped: list[str]  # columns, or a long file's names, that are no channel


class Parsed(NamedTuple):
    series: list[Series]
    rejects: list[Reject]
    skipped: list[str]


USUAL_ALARMS = Alarms()
_WORKER = Worker()
atexit.register(_WORKER.close)


def read(
    path: Path,
    channels: Iterable[str] | None,
    zone: tzinfo,
    layout: Layout | None = None,
    *,
    days: str | None = None,
    require: bool = False,
    now: float | None = None,
    is_valid: Callable[[float], bool] = USUAL_ALARMS.is_valid,
) -> Contents:
    """Read the channels named, or with None every column of numbers.

    `days` names a column of day numbers, in place of a time; day 0 becomes time 0. With `require`,
    a channel that has no reading is a UserError. `zone` is that of times that state none.
    """
    horizon = Horizon(clock.time() if now is None else now)
    reader = Reader(
        None if channels is None else list(channels), zone, layout or Layout(), days, require
    )
    try:
        given = path, grids.load(path), horizon
        found = (
            _WORKER.call(reader.read, *given) if grids.is_workbook(path) else reader.read(*given)
        )
        with uncollected():
            readings = as_stored(found.series, is_valid)
    except UserError as refusal:
        raise UserError(f"{path}: {refusal}") from None
    except MemoryError:
        raise UserError(f"{path}: needs more memory than this computer has; split it") from None
    return Contents(readings, found.rejects, [each.channel for each in found.series], found.skipped)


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
    wanted: list[str] | None
    zone: tzinfo
    layout: Layout
    days: str | None = None
    require: bool = False

    def __post_init__(self) -> None:
        self.channels = Channels(dict.fromkeys(self.wanted or ()), self.layout.fields)

    def of_utf8(self) -> "Reader":
        """The same reader, for text that has been decoded already."""
        return replace(self, layout=self.layout.model_copy(update={"encoding": None}))

    @uncollected()
    def read(
        self,
        path: Path,
        content: bytes,
        horizon: Horizon,
        after_line: int = 0,
        history: float = math.inf,
    ) -> Parsed:
        """Rows up to `after_line` give no readings, but still settle what later ones leave open.

        Rows past the line `history` are live: where their clock is wrong, rejects keep the values.
        """
        table = self._table(path, content)
        when = table.time_columns(self.days or self.layout.time)[: 1 if self.days else 2]
        long = None if any(map(self.channels.find, tables.VALUE_NAMES)) else table.long_columns()
        if long:
            body = Body(path.name, table, when, list(long), after_line, history)
            names = [name.strip() for name in body.columns[long[0]]]
            times = self._read_times(table, body, when, horizon, names)
            cells, skipped = self._long_series(body, names, long[1], times.seconds)
        else:
            wide = self._wide_columns(table, when)
            body = Body(path.name, table, when, list(wide.values()), after_line, history)
            times = self._read_times(table, body, when, horizon)
            cells = {name: body.filled(at) for name, at in wide.items()}
            skipped = [n for at, n in enumerate(table.header) if n and at not in body.columns]
        series = self._series(body, cells, times)
        found = {each.channel for each in series}
        skipped += [name for name in cells if self.wanted is None and name not in found]
        parsed = Parsed(series, body.rejects(), skipped)
        if not after_line and not any(reject.misdated for reject in parsed.rejects):
            self._check(parsed, any_channel=bool(cells) or not skipped)
        return parsed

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
    ) -> Timeline:
        cells = body.columns[when[0]]
        if len(when) == 2:
            dates = (cell.strip().removesuffix("T00:00:00") for cell in cells)
            cells = [f"{d} {t}" for d, t in zip(dates, body.columns[when[1]], strict=True)]
        if self.days:
            days, faults = numbers.column(cells, self._marks({self.days: cells})[self.days])
            times = (np.array(days) * DAY).round(3)
            none = dict.fromkeys(np.flatnonzero(~np.isfinite(times)).tolist(), "no day")
            found = Timeline(times, none | faults, {})
        else:
            zone = self._zone(table, when[-1])
            found = timeline.read(cells, zone, self.layout.dates, horizon, names, body.first_live)
        body.reject_untimed(found.faults)
        return found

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

    def _series(self, body: Body, columns: dict[str, Cells], times: Timeline) -> list[Series]:
        marks = self._marks({name: cells for name, (_, cells) in columns.items()})
        lines = np.array(body.lines, int)
        new = lines > body.after_line
        new[list(times.faults)] = False
        misdated = np.zeros(len(lines), bool)
        misdated[list(times.misdated)] = True
        found = []
        for name, (rows, cells) in columns.items():
            parsed, faults = numbers.column(cells, marks[name])
            if self.wanted is None and 2 * len(faults) >= len(cells):
                continue  # a column of remarks
            values, kept = np.array(parsed), new[rows]
            values[np.isinf(values)] = np.nan
            for at, reason in faults.items():
                if kept[at]:
                    body.reject(rows[at], f"{name}: {reason}")
            kept[list(faults)] = False
            series = Series(name, times.seconds[rows], values, lines[rows])
            for at in np.flatnonzero(kept & misdated[rows]).tolist():
                reading = Reading(name, float(series.times[at]), float(values[at]))
                body.reject(rows[at], f"{name}: {times.misdated[rows[at]]}", reading)
            if (kept := kept & ~misdated[rows]).any():
                found.append(series.only(kept))
        return found

    def _check(self, parsed: Parsed, any_channel: bool) -> None:
        if parsed.rejects and not parsed.series:
            origin, _, reason, _ = parsed.rejects[0]
            raise UserError(f"has no row that can be read. At {origin}, {reason}")
        found = {each.channel for each in parsed.series}
        missing = [name for name in self.channels.names if name not in found]
        if missing and (self.require or not any_channel):
            others = f". It names {listed(parsed.skipped)}" if parsed.skipped else ""
            raise UserError(f"has no reading of {listed(missing)}{others}")


def _only_column(channel: str, columns: list[int], table: tables.Table) -> int:
    """Beside the exact name, one in another letter case is another quantity."""
    exact = [at for at in columns if table.header[at] == channel]
    if len(exact or columns) > 1:
        raise UserError(f"has two columns for {quoted(channel)}; rename one")
    return (exact or columns)[0]
