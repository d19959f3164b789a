"""The readings in a file: wide or long CSV, a workbook, TOA5 or Loadsensing."""

import time as clock
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from damwatch.config.sources import FileOptions
from damwatch.ingest import grids, numbers, tables, timeline
from damwatch.ingest.names import Channels, folded, listed, quoted
from damwatch.ingest.times import Horizon
from damwatch.records import DAY, Reading, Refusal, Reject


class Contents(NamedTuple):
    readings: list[Reading]  # in order of time
    rejects: list[Reject]  # in order of line
    channels: list[str]  # those that the file has
    skipped: list[str]  # columns, or a long file's names, that are no channel


def read(
    path: Path,
    channels: Iterable[str] | None,
    zone: tzinfo,
    *,
    time: str | None = None,
    days: str | None = None,
    options: FileOptions | None = None,
    require: bool = False,
    now: float | None = None,
) -> Contents:
    """Read the channels named, or with None every column of numbers.

    `days` names a column of day numbers, in place of `time`; day 0 becomes time 0. With `require`,
    a channel that has no reading is a Refusal. `zone` is that of times that state none.
    """
    horizon = Horizon(clock.time() if now is None else now)
    reader = Reader(channels, zone, options or FileOptions(), time, days, require)
    try:
        return reader.read(path, grids.load(path), horizon)
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from None


@dataclass
class Reader:
    wanted: Iterable[str] | None
    zone: tzinfo
    options: FileOptions
    time: str | None = None
    days: str | None = None
    require: bool = False
    fields: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.channels = Channels(dict.fromkeys(self.wanted or ()), self.fields)

    def read(self, path: Path, content: bytes, horizon: Horizon, after_line: int = 0) -> Contents:
        """Rows up to `after_line` give no readings, but still settle what later ones leave open."""
        table = self._table(path, content)
        when = table.time_columns(self.days or self.time)[: 1 if self.days else 2]
        long = None if any(map(self.channels.find, tables.VALUE_NAMES)) else table.long_columns()
        wide = {} if long else self._wide_columns(table, when)
        body = _Body(path.name, table, when, [*(long or wide.values())])
        names = [name.strip() for name in body.columns[long[0]]] if long else None
        series = self._long_series(body, names, long[1]) if long and names else {}
        series |= {name: body.filled(at) for name, at in wide.items()}
        moments = self._moments(table, body, when, horizon, names)
        readings, found = self._readings(body, series, moments, after_line)
        used = {table.header[at] for at in [*when, *wide.values()]}
        others = dict.fromkeys(names or ()) if long else [n for n in table.names if n not in used]
        skipped = [name for name in others if name not in series and not self.channels.find(name)]
        rejects = [reject for line, reject in sorted(body.rejects) if line > after_line]
        contents = Contents(readings, rejects, found, skipped + sorted(set(wide) - set(found)))
        if self.wanted is not None:
            contents = contents._replace(skipped=skipped)
        if not after_line:
            self._check(contents, bool(series) or not names)
        return contents

    def _table(self, path: Path, content: bytes) -> tables.Table:
        time = self.days or self.time
        if not grids.is_workbook(path):
            found = {"": tables.find(grids.separated(content, self.options), self.channels, time)}
        else:
            sheets = grids.sheets(content, self.options).items()
            found = {name: tables.find([grid], self.channels, time) for name, grid in sheets}
        held = {name: table for name, table in found.items() if table}
        if not held:
            raise Refusal(
                "has no header, a row that names the columns" if content.strip() else "is empty"
            )
        least = min(2, max(table.known for table in held.values()))
        likely = [name for name, table in held.items() if table.known >= least]
        if len(likely) > 1:
            raise Refusal(f"has tables in the sheets {listed(likely)}. Choose with --sheet")
        return held[likely[0]]

    def _channel(self, name: str) -> str | None:
        return self.channels.find(name) if self.wanted is not None else name

    def _wide_columns(self, table: tables.Table, when: list[int]) -> dict[str, int]:
        columns: dict[str, int] = {}
        for at, name in enumerate(table.header):
            counter = self.wanted is None and name == "RECORD"  # TOA5's
            if at not in when and not counter and (channel := self._channel(name)):
                if channel in columns and name != channel == table.header[columns[channel]]:
                    continue  # beside the exact name, one in another case is another quantity
                if channel in columns and not name == channel != table.header[columns[channel]]:
                    raise Refusal(f"has two columns for {quoted(channel)}; rename one")
                columns[channel] = at
        missing = [name for name in self.channels.names if name not in columns]
        if missing and (self.require or not columns):
            raise table.lacks(
                f"named {'' if self.require else 'after a channel: '}{listed(missing)}"
            )
        return columns

    def _long_series(self, body: "_Body", names: list[str], values: int) -> dict[str, "_Series"]:
        channel = {name: self._channel(name) for name in set(names)}
        series: dict[str, _Series] = defaultdict(lambda: _Series([], []))
        for row, cell in zip(*body.filled(values), strict=True):
            if name := channel[names[row]]:
                series[name].rows.append(row)
                series[name].cells.append(cell)
            elif not names[row]:
                body.reject(row, "the row names no channel")
        return dict(series)

    def _moments(
        self,
        table: tables.Table,
        body: "_Body",
        when: list[int],
        horizon: Horizon,
        names: list[str] | None,
    ) -> np.ndarray:
        cells = body.columns[when[0]]
        if len(when) == 2:
            dates = (cell.strip().removesuffix("T00:00:00") for cell in cells)
            cells = [f"{d} {t}" for d, t in zip(dates, body.columns[when[1]], strict=True)]
        if self.days:
            days, faults = numbers.column(cells, self._marks({self.days: cells})[self.days])
            moments = (np.array(days) * DAY).round(3)
            faults = (
                dict.fromkeys(np.flatnonzero(~np.isfinite(moments)).tolist(), "no day") | faults
            )
        else:
            zone = self._zone(table, when[-1])
            moments, faults = timeline.read(cells, zone, self.options.dates, horizon, names)
        body.reject_untimed(faults)
        return moments

    def _zone(self, table: tables.Table, column: int) -> tzinfo:
        try:
            return table.zone(column) or self.options.timezone or self.zone
        except ValueError as error:
            if self.options.timezone:
                return self.options.timezone
            raise Refusal(f"states its zone, but {error}. Give it with --timezone") from None

    def _marks(self, columns: dict[str, list[str]]) -> dict[str, str]:
        """The decimal mark of each column."""
        if self.options.decimal:
            return dict.fromkeys(columns, self.options.decimal)
        texts = {name: "\n".join(cells) for name, cells in columns.items()}
        in_file = set().union(*map(numbers.decimal_marks, texts.values()))
        marks = {}
        for name, text in texts.items():
            try:
                marks[name] = numbers.settled_mark(text, in_file)
            except ValueError as doubtful:
                raise Refusal(
                    f"{quoted(doubtful)} under {quoted(name)} may have decimals or thousands."
                    ' Give the decimal mark with --decimal "," or --decimal "."'
                ) from None
        return marks

    def _readings(
        self, body: "_Body", series: dict[str, "_Series"], moments: np.ndarray, after_line: int
    ) -> tuple[list[Reading], list[str]]:
        marks = self._marks({name: cells for name, (_, cells) in series.items()})
        usable = np.isfinite(moments) & (np.array(body.lines) > after_line)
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
                parts[name] = moments[rows][kept], np.array(values)[kept]
        return _in_order(parts), list(parts)

    def _check(self, contents: Contents, any_channel: bool) -> None:
        if contents.rejects and not contents.readings:
            origin, _, reason = contents.rejects[0]
            raise Refusal(f"has no row that can be read. At {origin}, {reason}")
        missing = [name for name in self.channels.names if name not in contents.channels]
        if missing and (self.require or not any_channel):
            others = f". It names {listed(contents.skipped)}" if contents.skipped else ""
            raise Refusal(f"has no reading of {listed(missing)}{others}")


def _in_order(parts: dict[str, tuple[np.ndarray, np.ndarray]]) -> list[Reading]:
    if not parts:
        return []
    moments, values = (np.concatenate(arrays) for arrays in zip(*parts.values(), strict=True))
    values[np.isinf(values)] = np.nan
    names = np.repeat(np.array(list(parts), object), [len(part[0]) for part in parts.values()])
    order = np.argsort(moments, kind="stable")
    columns = [array[order].tolist() for array in (names, moments, values)]
    defaults = map(repeat, Reading._field_defaults.values())
    return list(map(Reading._make, zip(*columns, *defaults, strict=False)))


class _Series(NamedTuple):
    """The cells of one channel that are not empty."""

    rows: list[int]
    cells: list[str]


class _Body:
    """The rows below the header, kept as the columns that are needed."""

    def __init__(self, name: str, table: tables.Table, when: list[int], data: list[int]) -> None:
        self.name, self.header, self.when, self.data = name, table.header, when, data
        self.lines: list[int] = []
        self.columns: dict[int, list[str]] = {at: [] for at in sorted({*when, *data})}
        self.rejects: list[tuple[int, Reject]] = []
        width = len(table.header)
        keepers = [(at, column.append) for at, column in self.columns.items()]
        for line, cells in table.rows():
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            elif len(cells) > width and "".join(cells[width:]).strip():
                self._refuse(line, cells, f"the row has {len(cells)} cells, and the header {width}")
                continue
            self.lines.append(line)
            for at, keep in keepers:
                keep(cells[at])

    def filled(self, at: int) -> _Series:
        column = self.columns[at]
        rows = [row for row, cell in enumerate(column) if cell and not cell.isspace()]
        return _Series(rows, [column[row] for row in rows])

    def reject(self, row: int, reason: str) -> None:
        self._refuse(self.lines[row], [column[row] for column in self.columns.values()], reason)

    def reject_untimed(self, faults: timeline.Faults) -> None:
        """Reject rows with no good time, but not blank rows, units, or the header over again."""
        header = [folded(self.header[at]) for at in self.columns]
        first_timed = next((row for row in range(len(self.lines)) if row not in faults), 0)
        for row, reason in faults.items():
            cells = [folded(column[row]) for column in self.columns.values()]
            if cells != header and folded(self.header[self.when[0]]) in filter(None, cells):
                if row > first_timed:
                    raise Refusal(f"has another header at line {self.lines[row]}; split it there")
            elif any(cells) and cells != header:
                numeric = any(cell.lstrip("+-")[:1].isdigit() for cell in cells)
                if numeric or row >= first_timed:
                    self.reject(row, reason)

    def _refuse(self, line: int, cells: list[str], reason: str) -> None:
        content = " | ".join(cells)[:1000]
        self.rejects.append((line, Reject(f"{self.name}:{line}", content, reason)))
