"""Checks that the columns which are left out do not change the meaning of those that are kept.

Each raises a UserError that names the column, and the options that settle it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, takewhile

import numpy as np

from damwatch.ingest import flags, numbers, times
from damwatch.ingest.arrays import Series
from damwatch.ingest.body import DECIMAL_NUMBER, Body
from damwatch.ingest.columns import Columns
from damwatch.ingest.names import folded, listed, quoted, words_of
from damwatch.records import UserError

MOST_LABELS = 20  # columns of them that are looked at
RECENT = 200  # rows, or repeated times, that are looked at
HOUR_NAME = re.compile(r"hh ?(mm)?|(.* )?(hour|time|clock|heure|hora|ora|stunde|uhrzeit)|.*时间")
HOUR_NUMBER = re.compile(r"([01]?\d|2[0-4])([0-5]\d|[.,](0|5|[0-5][05]|75))?")  # 8, 830, 8.30, 8.5
ZONE_NAME = re.compile(r"tz( .*)?|time ?zone|(utc|gmt) offset.*")
OR_IGNORE = "or leave it out with --ignore"


def labels(columns: Columns) -> list[int]:
    """The left-out columns that hold no measurements. Those of text come first."""
    table = columns.table
    found = [at for at in columns.left_out if not table.holds(at, DECIMAL_NUMBER.fullmatch)]
    return sorted(found, key=lambda at: table.holds(at, numbers.is_number))[:MOST_LABELS]


def check_header(columns: Columns) -> None:
    """A name that is merged over several columns needs the row below it."""
    table = columns.table
    for lower in table.units[:1]:
        for at in columns.values:
            if (
                at + 1 in columns.left_out
                and not table.header[at + 1]
                and "".join(lower[at + 1 : at + 2]).strip()
            ):
                raise UserError(
                    f"has {quoted(table.header[at])} over {listed(lower[at : at + 2])}."
                    " Give the number of rows in its header with --header-rows"
                )


def check_other_times(columns: Columns) -> None:
    """A second column of times may date the values to its right."""
    table, own = columns.table, columns.time[0]
    last = max(columns.values, default=0)
    for at in columns.left_out:
        if not table.holds(at, times.is_date):
            continue
        pairs = [
            (row[own].strip(), row[at].strip()) for row in table.sample if len(row) > max(own, at)
        ]
        repeated = all(other in (time, times.split(time)[0], "") for time, other in pairs)
        fixed = len({other for _, other in pairs}) == 1 < len({time for time, _ in pairs})
        finer = len(columns.time) == 1 and all(
            len(b) > len(a) and b.startswith(a) for a, b in pairs
        )
        # Side by side, each series has its own times. Otherwise naming the column settles it.
        apart = any(min(own, at) < value < max(own, at) for value in columns.values)
        unsure = (apart and last > max(own, at)) or (
            not columns.layout.time and (at < last or finer)
        )
        if unsure and not repeated and not fixed:
            raise UserError(
                f"has times under both {quoted(table.name(own))} and {quoted(table.name(at))}."
                " Name those of the readings with --time, and leave out the others, with any"
                " values that they date, with --ignore"
            )


def check_numbered_times(columns: Columns, body: Body) -> None:
    """An hour or an offset may be a plain number, which passes for a measurement."""
    table, layout = columns.table, columns.layout
    dates_only = not layout.time_format and _dates_only(columns)
    # In live rows a measurement may look like an hour by chance, and must not stop the file.
    likely = _likely_hour(columns) if dates_only and body.first_live else None
    for at in filter(table.cells, columns.left_out):
        name = " ".join(words_of(table.header[at]))
        if at == likely or (dates_only and HOUR_NAME.fullmatch(name)):
            raise UserError(
                f"has dates, and what may be times of day under {quoted(table.name(at))}. Name"
                f" both columns with --time and give --time-format, {OR_IGNORE}"
            )
        if not (layout.timezone or columns.zone) and ZONE_NAME.fullmatch(name):
            raise UserError(
                f"has a zone under {quoted(table.header[at])}. Give it with --timezone, {OR_IGNORE}"
            )


def _likely_hour(columns: Columns) -> int | None:
    """The first column of numbers after the dates, if all could be hours, and they neither repeat
    a part of the date nor count the rows."""
    table, date = columns.table, columns.time[-1]
    after = range(date + 1, len(table.header))
    at = next((at for at in after if table.holds(at, numbers.is_number)), None)
    if at is None or not all(map(HOUR_NUMBER.fullmatch, table.cells(at))):
        return None
    hours = [numbers.number(cell) for cell in table.cells(at)]
    parts = (map(float, re.findall(r"\d+", cell)) for cell in table.cells(date))
    in_date = all(hour in own for hour, own in zip(hours, parts, strict=False))
    steps = set(np.diff(hours))
    counts = len(hours) > 2 and len(steps) == 1 and 0 not in steps
    return at if any(hours) and not in_date and not counts else None


def _dates_only(columns: Columns) -> bool:
    cells = (cell for at in columns.time for cell in columns.table.cells(at))
    return not any(":" in cell or (cell.isdigit() and len(cell) > 8) for cell in cells)


def quality_columns(columns: Columns, body: Body) -> Iterator[tuple[int, int]]:
    """Each column of values, with each left-out column that calls some of them bad."""
    table = columns.table
    for at in labels(columns):
        name, cells = table.name(at), body.columns[at]
        bad = next(filter(flags.is_bad, set(cells)), None)
        # An unknown flag on a live row may mark a real movement, and so must stop nothing.
        past = set(cells[: body.first_live]) if flags.QUALITY_WORDS & {*words_of(name)} else set()
        unknown = sorted(flag for flag in past if not flags.is_known(flag)) if len(past) > 1 else []
        if not (bad or unknown):
            continue
        concerned = [to for to in columns.values if flags.is_about(name, table.header[to])]
        others = (table.header[other] for other in columns.left_out if other != at)
        if concerned and unknown:
            raise _flagged(name, f"holds {listed(unknown, 5)}")
        if bad and not concerned and not any(flags.is_about(name, other) for other in others):
            raise _flagged(name, f"holds {quoted(bad)}")
        yield from ((to, at) for to in concerned)


def check_series(columns: Columns, body: Body, found: list[Series]) -> None:
    lines, asked = np.array(body.lines), False
    kept = [at for at in labels(columns) if len(set(body.columns[at])) > 1]
    for series in found:
        series = series.only(np.flatnonzero(~np.isnan(series.values)))
        series = series.only(np.argsort(series.times, kind="stable"))
        if not asked and len(repeated := _repeated(series)):
            asked = True  # it takes another pass over the file
            _check_repeated(columns, series.only(repeated))
        rows = lines.searchsorted(series.lines)
        for at in kept:
            name, cells = columns.table.name(at), body.columns[at]
            if _takes_turns([cells[row] for row in rows[-RECENT:]], series.values[-RECENT:]):
                raise UserError(
                    f"has values of {quoted(series.channel)} that alternate between two ranges as"
                    f" {quoted(name)} does. {_naming(columns, [at])}, {OR_IGNORE}"
                )
            if _marks_zeros(cells, rows, series.values):
                raise _flagged(name, f"marks the rows where {quoted(series.channel)} drops to 0")


def _flagged(name: str, evidence: str) -> UserError:
    return UserError(
        f"has a column {quoted(name)} that {evidence}. If it gives the quality of the values, name"
        f" it with --quality and its good flags with --good, {OR_IGNORE}"
    )


def _naming(columns: Columns, keys: list[int]) -> str:
    template = "-".join([columns.template, *(f"{{{columns.table.name(at)}}}" for at in keys[:1])])
    return f"Make it a part of the channel's name, as in --channel {quoted(template)}"


def _repeated(series: Series) -> np.ndarray:
    """The rows of times that have several values, if those are many."""
    other = (np.diff(series.times) == 0) & (np.diff(series.values) != 0)
    if other.sum() < min(10, len(series.times) / 5):
        return np.zeros(0, int)
    return np.flatnonzero(np.isin(series.times, series.times[1:][other][:RECENT]))[: 10 * RECENT]


def _check_repeated(columns: Columns, series: Series) -> None:
    """Rows of one time that a column tells apart. Where none does, a clock has stopped."""
    table, wanted = (
        columns.table,
        dict(zip(series.lines.tolist(), series.times.tolist(), strict=True)),
    )
    last, groups = max(wanted), defaultdict(list)
    for line, cells, _ in takewhile(lambda row: row[0] <= last, table.rows()):
        if line in wanted:
            groups[wanted[line]].append(cells)
    dates_only = _dates_only(columns)
    # Where every column of numbers is taken for values, one of them may be an hour.
    unsure = columns.values if columns.naming.wanted is None or columns.keys else []
    unsure = [at for at in unsure if unsure[1:] and table.header[at] not in series.channel]
    keys = []
    for at in [*columns.left_out, *(at for at in unsure if table.holds(at, str.isdigit))]:
        seen = [{folded("".join(row[at : at + 1])) for row in rows} for rows in groups.values()]
        every = set().union(*seen)
        tells = sum(len(cells) > 1 and "" not in cells for cells in seen) >= 0.9 * len(seen)
        recurs = 2 * len(every) <= sum(map(len, seen))
        if tells and (dates_only or recurs or not any(map(numbers.is_number, every))):
            keys.append(at)
    if keys:
        keys.sort(key=lambda at: table.holds(at, numbers.is_number))
        raise UserError(
            f"has several values of {quoted(series.channel)} for one time, which differ under"
            f" {listed(map(table.name, keys), 5)}. If that is a part of the time, name each part"
            f" with --time, and give --time-format. If not: {_naming(columns, keys)}, {OR_IGNORE}"
        )


def _takes_turns(cells: list[str], values: np.ndarray) -> bool:
    """Whether the label changes from row to row, and the values keep to a range for each."""
    if 2 * sum(one != other for one, other in pairwise(cells)) < len(cells):
        return False
    groups = defaultdict(list)
    for cell, value in zip(cells, values.tolist(), strict=True):
        groups[cell].append(value)
    if "" in groups or 2 * len(groups) > len(cells) or len(groups) < 2:
        return False
    ranges = sorted((min(each), max(each)) for each in groups.values() if len(each) > 1)
    spread = max(high - low for low, high in ranges)
    return any(low - high > 3 * spread for (_, high), (low, _) in pairwise(ranges))


def _marks_zeros(cells: list[str], rows: np.ndarray, values: np.ndarray) -> bool:
    """Whether a few values are 0, far from the rest, and only their rows have some label."""
    zero = values == 0
    if not 0 < 2 * zero.sum() < len(values) or np.abs(values[~zero]).min() <= np.ptp(values[~zero]):
        return False
    usual = {cells[row] for row in rows[~zero]}
    few = len(usual) <= min(5, max(1, len(values) // 5))
    return few and usual.isdisjoint(cells[row] for row in rows[zero])
