"""A file's column of times. The column as a whole settles what one cell leaves open."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import tzinfo
from itertools import groupby
from typing import NamedTuple

import numpy as np

from damwatch.config.sources import Layout
from damwatch.ingest import times, zones
from damwatch.ingest.horizon import Horizon, follows_reset, reset_clock
from damwatch.ingest.names import quoted
from damwatch.records import DAY, YEAR, UserError

Faults = dict[int, str]  # the reason, by position
ASK = "Say which comes first with --dates day-first, month-first or year-first"


class Timeline(NamedTuple):
    seconds: np.ndarray  # the time of each row
    faults: Faults  # of the rows that have none
    misdated: Faults  # of live rows whose time cannot be right


def read(
    cells: Sequence[str],
    zone_of: Callable[[str], tzinfo],
    layout: Layout,
    horizon: Horizon,
    series: Sequence[object] | None,
    first_live: int,
) -> Timeline:
    """The time of each cell, which may end in its zone's name. `series` tells a long file's apart.

    `zone_of` gives the zone of such a name, or of none.
    """
    faults: Faults = {}
    cells, names = zones.split_all(cells)
    wall, offset = _stamps(cells, _parser(cells, layout), faults)
    found = wall - offset
    is_local = np.isnan(offset) & ~np.isnan(wall)
    for name in np.unique(names[is_local]).tolist():
        zone, local = zone_of(name), np.flatnonzero(is_local & (names == name))
        found[local], changing = _in_zone(wall[local], zone)
        _place_clock_changes(local[changing].tolist(), wall, found, zone, series, faults)
    found[list(faults)] = np.nan
    beyond = (found > horizon.latest) | (found < times.EARLIEST)
    wrong = {at: str(horizon.fault(found[at])) for at in np.flatnonzero(beyond).tolist()}
    for at in _after_resets(np.where(beyond, np.nan, found), horizon, first_live):
        wrong[at] = reset_clock(found[at])
    misdated = {at: why for at, why in wrong.items() if at >= first_live}
    faults |= {at: why for at, why in wrong.items() if at < first_live}
    return Timeline(found.round(3), faults, misdated)


def _parser(cells: Sequence[str], layout: Layout) -> Callable[[str], times.Stamp]:
    if form := layout.time_format:
        return lambda cell: times.formatted(cell, form)
    # As seconds since 1970, under one number in a hundred would also spell a date and an hour.
    tens = [cell for cell in map(str.strip, cells[:1000]) if len(cell) == 10 and cell.isdigit()]
    if 2 * sum(map(times.is_date, tens)) > len(tens):
        return lambda cell: times.formatted(cell, "%Y%m%d%H")
    dates = dict.fromkeys(times.split(cell)[0] for cell in cells if not cell.lstrip()[:4].isdigit())
    fits = {date: found for date in dates if (found := times.days(date))}
    if any(len(found) < len(times.ORDERS) for found in fits.values()):
        _check_not_swapped(cells)
    order = layout.dates or _order(fits)
    return lambda cell: times.stamp(cell, order)


def _check_not_swapped(cells: Sequence[str]) -> None:
    """Given 1/8/2024 and 13/8/2024, a spreadsheet may convert only the first, to 8 January."""
    dates = [
        date for date, _ in groupby(times.split(cell)[0] for cell in cells) if times.days(date)
    ]
    as_read: list[float] = []
    swapped: list[float] = []
    example, only_those_that_fit = None, True
    for converted, group in groupby(dates, lambda date: date[:4].isdigit()):
        run = list(group)
        fits = [times.days(date) for date in run]
        days = [found.get("day-first", min(found.values())) for found in fits]
        others = [times.days(re.sub(r"(\d+)(\D+)(\d+)$", r"\3\2\1", date)) for date in run]
        swappable = converted and all(others)
        as_read += days
        swapped += [found["year-first"] for found in others] if swappable else days
        if swappable and swapped[-len(run) :] != days:
            example = example or run[0]
        only_those_that_fit &= (
            swappable
            if converted
            else not any({"day-first", "month-first"} <= found.keys() for found in fits)
        )
    if example and _reversals(swapped) < _reversals(as_read) + only_those_that_fit:
        raise UserError(
            f"has dates as text, and others such as {quoted(example)} whose day and month seem"
            " swapped: a spreadsheet has converted only the dates that fit its own order."
            " Use the file that it was made from, or correct those dates"
        )


def _order(fits: dict[str, dict[str, float]]) -> str | None:
    """Whether the day, the month or the year comes first, from the orders that each date fits."""
    orders = [order for order in times.ORDERS if all(order in found for found in fits.values())]
    if not orders:
        one, other = (
            next((date for date in fits if order not in fits[date]), "")
            for order in ("month-first", "day-first")
        )
        raise UserError(f"the dates {quoted(one)} and {quoted(other)} differ in order. {ASK}")
    readings = {order: [found[order] for found in fits.values()] for order in orders}
    if "day-first" in orders and all("." in date for date in fits):
        return "day-first"  # no country writes the month first with points
    if "year-first" in orders and _reversals(readings["year-first"]) > _reversals(
        readings[orders[0]]
    ):
        orders.pop()  # as in 31/01/24, 01/02/24
    for at, date in enumerate(fits):
        if len({readings[order][at] for order in orders}) > 1:
            raise UserError(f"the date {quoted(date)} may be {' or '.join(orders)}. {ASK}")
    return orders[0]


def _reversals(days: list[float]) -> int:
    steps = np.diff(days)
    return min((steps > 0).sum(), (steps < 0).sum())


def _stamps(
    cells: Sequence[str], parse: Callable[[str], times.Stamp], faults: Faults
) -> np.ndarray:
    walls, offsets = [], []
    previous, wall, offset = None, np.nan, None
    for at, cell in enumerate(cells):
        if cell != previous:
            try:
                previous, (wall, offset) = cell, parse(cell)
                if offset == 0 and wall < 1e8 and times.NUMERIC.fullmatch(cell.strip()):
                    raise ValueError(f"{quoted(cell)} is not a time")  # a count of something else
            except ValueError as error:
                previous, wall, faults[at] = None, np.nan, str(error)
        walls.append(wall)
        offsets.append(np.nan if offset is None else offset)
    return np.array([walls, offsets], float)


def _in_zone(wall: np.ndarray, zone: tzinfo) -> tuple[np.ndarray, np.ndarray]:
    """Times on the zone's clocks as instants, and which are near a change of those clocks."""
    if (fixed := zone.utcoffset(None)) is not None:
        return wall - fixed.total_seconds(), np.zeros(len(wall), bool)
    days, day = np.unique(wall // DAY * DAY, return_inverse=True)
    start = np.array([at - times.instants(at, zone)[0] for at in days.tolist()])
    end = np.array([at - times.instants(at, zone)[1] for at in (days + DAY).tolist()])
    return wall - start[day], (start != end)[day]


def _place_clock_changes(
    rows: list[int],
    wall: np.ndarray,
    found: np.ndarray,
    zone: tzinfo,
    series: Sequence[object] | None,
    faults: Faults,
) -> None:
    """Place the rows of days when the clocks change. The order of rows settles a repeated hour."""
    repeated = defaultdict(list)
    for at in rows:
        try:
            found[at], last = times.instants(wall[at], zone)
        except ValueError as error:
            faults[at] = str(error)
            continue
        if last != found[at]:
            repeated[series[at] if series else "", wall[at] // DAY].append(at)
    steps = np.diff(wall[~np.isnan(wall)])
    newest_first = (steps < 0).sum() > (steps > 0).sum()
    for hour in repeated.values():
        hour = hour[::-1] if newest_first else hour
        steps = np.diff(wall[hour])
        back = np.flatnonzero(steps < 0 if (steps < 0).any() else steps == 0)
        if len(back) > 1:
            reason = f"the clocks of {zone} showed this time twice, and the rows are in no order"
            faults.update(dict.fromkeys(hour, reason))
        for at in hour[back[0] + 1 :] if len(back) == 1 else ():
            found[at] = times.instants(wall[at], zone)[1]


def _after_resets(found: np.ndarray, horizon: Horizon, first_live: int) -> list[int]:
    """Rows of a short run that starts where clocks do, years before other rows or the store's."""
    known = np.sort(found[~np.isnan(found)])
    rows: list[int] = []
    for run in np.split(known, np.flatnonzero(np.diff(known) > 2 * YEAR) + 1):
        if len(run) and follows_reset(run[0], 2 * DAY) and run[-1] - run[0] < YEAR:
            within = np.flatnonzero((found >= run[0]) & (found <= run[-1]))
            if run[-1] < known[-1]:
                rows += within.tolist()
            elif horizon.live_fault(run[-1]):
                rows += within[within >= first_live].tolist()
    return rows
