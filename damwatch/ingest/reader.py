"""From the bytes of a file to a series for each channel."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

import numpy as np

from damwatch.config.sources import Layout
from damwatch.ingest import flags, grids, numbers, omitted, tables, timeline, times
from damwatch.ingest.arrays import Series
from damwatch.ingest.body import Body
from damwatch.ingest.columns import NAMING, Columns, Naming
from damwatch.ingest.horizon import Horizon
from damwatch.ingest.names import folded, listed, quoted
from damwatch.ingest.timeline import Timeline
from damwatch.ingest.zones import FileZones
from damwatch.records import DAY, Reading, Reject, UserError, uncollected


class Parsed(NamedTuple):
    series: list[Series]
    rejects: list[Reject]  # in order of line
    skipped: list[str]  # columns, or a long file's names, that are no channel


class Filled(NamedTuple):
    """One channel's cells that are not empty."""

    rows: list[int]
    texts: list[str]


@dataclass
class Reader:
    wanted: list[str] | None  # None stands for every column of numbers
    zone: tzinfo
    layout: Layout
    days: bool = False  # the time is a count of days, and day 0 becomes time 0
    require: bool = False  # each channel must have a reading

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
        naming = Naming(path, self.wanted, self.layout)
        table = self._table(path, content, naming)
        columns = Columns(table, naming, plain_time=self.days)
        omitted.check_header(columns)
        omitted.check_other_times(columns)
        wide = None if columns.keys else self._wide(columns)
        body = Body(path.name, table, columns.used + omitted.labels(columns), after_line, history)
        omitted.check_numbered_times(columns, body)
        keys = list(
            zip(*(map(str.strip, body.columns[at]) for at in columns.keys.values()), strict=True)
        )
        dated = self._timeline(columns, body, horizon, keys)
        self._blank_bad_values(columns, body)
        if wide is None:
            cells, skipped = _long_cells(columns, body, keys, dated)
        else:
            cells, skipped = {name: _filled(body.columns[at]) for name, at in wide.items()}, []
        series = self._series(body, cells, dated)
        omitted.check_series(columns, body, series)
        found = {each.channel for each in series}
        skipped += [
            table.name(at) for at in columns.left_out if table.header[at] or table.cells(at)
        ]
        skipped += [name for name in cells if self.wanted is None and name not in found]
        parsed = Parsed(
            [each.only(each.lines > after_line) for each in series], body.rejects(), skipped
        )
        if not after_line and not any(reject.misdated for reject in parsed.rejects):
            self._check(parsed, any_channel=bool(cells) or not body.lines)
        return parsed

    def _table(self, path: Path, content: bytes, naming: Naming) -> tables.Table:
        if grids.is_workbook(path):
            sheets = {name: [grid] for name, grid in grids.sheets(content, self.layout).items()}
        else:
            sheets = {"": grids.separated(content, self.layout)}
        found = {
            name: tables.find(each, self.layout, naming.known) for name, each in sheets.items()
        }
        held = {name: table for name, table in found.items() if table}
        if not content.strip():
            raise UserError("is empty")
        if not held:
            count = len(self.layout.columns)
            lack = (
                f"no row of {count} cells" if count else "no header, a row that names the columns"
            )
            raise UserError(f"has {lack}. Name them with --columns, or give the --separator")
        if len(held) > 1:  # a sheet of dated notes is ignored
            held = {name: table for name, table in held.items() if table.has_numbers()} or held
        least = min(2, max(table.known for table in held.values()))
        likely = [name for name, table in held.items() if table.known >= least]
        if len(likely) > 1:
            raise UserError(f"has tables in the sheets {listed(likely)}. Choose with --sheet")
        return held[likely[0]]

    def _wide(self, columns: Columns) -> dict[str, int]:
        """The column of each channel. Beside its exact name, one in another case is not it."""
        claims = defaultdict(list)
        for at in columns.values:
            if channel := columns.naming.channel(columns.name(at)):
                claims[channel].append(at)
        missing = [name for name in self.wanted or () if name not in claims]
        if missing and self.require:
            raise columns.table.lacks(listed(missing))
        if missing and not claims:
            raise columns.table.lacks(f"of a channel: {listed(missing)}", NAMING)
        found = {}
        for channel, claim in claims.items():
            found[channel], *others = [at for at in claim if columns.name(at) == channel] or claim
            if others:
                raise UserError(
                    f"has two columns for {quoted(channel)}. Rename one, or give the number of"
                    " rows in its header with --header-rows"
                )
        columns.leave_out(set(columns.values) - set(found.values()))
        return found

    def _timeline(
        self, columns: Columns, body: Body, horizon: Horizon, keys: list[tuple[str, ...]]
    ) -> Timeline:
        cells, *more = (body.columns[at] for at in columns.time + columns.zone)
        if columns.time[1:] and not self.layout.time_format:
            dates = {cell: times.split(cell)[0] for cell in set(cells)}
            cells = [dates[cell] for cell in cells]
        if more:
            cells = [" ".join(map(str.strip, parts)) for parts in zip(cells, *more, strict=True)]
        if self.days:
            name = columns.table.name(columns.time[0])
            days, faults = numbers.column(cells, self._marks({name: cells})[name])
            seconds = (np.array(days) * DAY).round(3)
            none = dict.fromkeys(np.flatnonzero(~np.isfinite(seconds)).tolist(), "no day")
            found = Timeline(seconds, none | faults, {})
        else:
            titles = [" ".join(" ".join(row).split())[:300] for row in columns.table.titles]
            zones = FileZones(columns.time_headers(), titles, self.layout.timezone, self.zone)
            found = timeline.read(cells, zones, self.layout, horizon, keys, body.first_live)
        found.faults.update(body.cut)
        body.reject_rows(found.faults, columns.time[0])
        return found

    def _blank_bad_values(self, columns: Columns, body: Body) -> None:
        """A value that its flag calls bad becomes a logger's "no number"."""
        good = {folded(flag) for flag in self.layout.good}
        for at, flagged in [*columns.quality.items(), *omitted.quality_columns(columns, body)]:
            values, marks = body.columns[at], body.columns[flagged]
            if good and flagged == columns.quality.get(at):
                bad = {flag for flag in set(marks) if flag.strip() and folded(flag) not in good}
            else:
                bad = set(filter(flags.is_bad, set(marks)))
            for row, flag in enumerate(marks):
                if flag in bad and not numbers.is_absent(values[row]):
                    values[row] = "nan"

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

    def _series(self, body: Body, columns: dict[str, Filled], dated: Timeline) -> list[Series]:
        marks = self._marks({name: cells for name, (_, cells) in columns.items()})
        lines = np.array(body.lines, int)
        timed, misdated = np.ones(len(lines), bool), np.zeros(len(lines), bool)
        timed[list(dated.faults)], misdated[list(dated.misdated)] = False, True
        found = []
        for name, (rows, cells) in columns.items():
            parsed, unread = numbers.column(cells, marks[name])
            faults = {at: why for at, why in unread.items() if not numbers.is_absent(cells[at])}
            if self.wanted is None and len(faults) >= len(cells) - len(unread):
                continue  # a column of remarks
            values, kept = np.array(parsed), timed[rows]
            values[np.isinf(values)] = np.nan
            for at, reason in faults.items():
                if kept[at]:
                    body.reject(rows[at], f"{name}: {reason}")
            kept[list(unread)] = False
            series = Series(name, dated.seconds[rows], values, lines[rows])
            for at in np.flatnonzero(kept & misdated[rows]).tolist():
                reading = Reading(name, float(series.times[at]), float(values[at]))
                body.reject(rows[at], f"{name}: {dated.misdated[rows[at]]}", reading)
            if (kept := kept & ~misdated[rows]).any():
                found.append(series.only(kept))
        return found

    def _check(self, parsed: Parsed, any_channel: bool) -> None:
        if parsed.rejects and not parsed.series:
            origin, _, reason, _ = parsed.rejects[0]
            advice = ". See --time and --time-format" if reason.endswith("not a time") else ""
            raise UserError(f"has no row that can be read. At {origin}, {reason}{advice}")
        found = {each.channel for each in parsed.series}
        missing = [name for name in self.wanted or () if name not in found]
        if missing and (self.require or (parsed.skipped and not any_channel)):
            others = f". It names {listed(parsed.skipped)}" if parsed.skipped else ""
            raise UserError(f"has no reading of {listed(missing)}{others}")


def _filled(column: list[str]) -> Filled:
    rows = [row for row, cell in enumerate(column) if cell and not cell.isspace()]
    return Filled(rows, [column[row] for row in rows])


def _long_cells(
    columns: Columns, body: Body, keys: list[tuple[str, ...]], dated: Timeline
) -> tuple[dict[str, Filled], list[str]]:
    """The cells of each channel where rows name it, and the names that are no channel."""
    found: dict[str, Filled] = defaultdict(lambda: Filled([], []))
    others, nameless = {}, set()
    for at in columns.values:
        names = {key: columns.name(at, key) for key in set(keys) if any(key)}
        channels = {key: columns.naming.channel(name) for key, name in names.items()}
        for row, cell in zip(*_filled(body.columns[at]), strict=True):
            if channel := channels.get(keys[row]):
                found[channel].rows.append(row)
                found[channel].texts.append(cell)
            elif row in dated.faults:
                continue
            elif keys[row] in names:
                others[names[keys[row]]] = row
            else:
                nameless.add(row)
    for row in nameless:
        body.reject(row, "the row names no channel")
    return dict(found), list(others)
