"""A file's column of times. The column as a whole settles what one cell leaves open."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from damwatch.ingest import times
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
    zone: tzinfo,
    order: str | None,
    horizon: times.Horizon,
    series: Sequence[str] | None,
    first_live: int,
) -> Timeline:
    """The time of each cell. `series` has a long file's channels."""
    faults: Faults = {}
    wall, offset = _stamps(cells, order or _order(cells), faults)
    found = wall - offset
    local = np.flatnonzero(np.isnan(offset) & ~np.isnan(wall))
    found[local], changing = _in_zone(wall[local], zone)
    _place_clock_changes(local[changing].tolist(), wall, found, zone, series, faults)
    found[list(faults)] = np.nan
    beyond = (found > horizon.latest) | (found < times.EARLIEST)
    wrong = {at: str(horizon.fault(found[at])) for at in np.flatnonzero(beyond).tolist()}
    for at in _after_resets(np.where(beyond, np.nan, found), horizon, first_live):
        wrong[at] = times.reset_clock(found[at])
    misdated = {at: why for at, why in wrong.items() if at >= first_live}
    faults |= {at: why for at, why in wrong.items() if at < first_live}
    return Timeline(found.round(3), faults, misdated)


def _order(cells: Sequence[str]) -> str | None:
    """Whether the day, the month or the year comes first."""
    dates = dict.fromkeys(times.split(cell)[0] for cell in cells if not cell[:4].isdigit())
    fits = {date: found for date in dates if (found := times.days(date))}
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


def _stamps(cells: Sequence[str], order: str | None, faults: Faults) -> np.ndarray:
    walls, offsets = [], []
    previous, wall, offset = None, np.nan, None
    for at, cell in enumerate(cells):
        if cell != previous:
            try:
                previous, (wall, offset) = cell, times.stamp(cell, order)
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
    series: Sequence[str] | None,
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


def _after_resets(found: np.ndarray, horizon: times.Horizon, first_live: int) -> list[int]:
    """Rows of a short run that starts where clocks do, years before other rows or the store's."""
    known = np.sort(found[~np.isnan(found)])
    rows: list[int] = []
    for run in np.split(known, np.flatnonzero(np.diff(known) > 2 * YEAR) + 1):
        if len(run) and times.follows_reset(run[0], 2 * DAY) and run[-1] - run[0] < YEAR:
            within = np.flatnonzero((found >= run[0]) & (found <= run[-1]))
            if run[-1] < known[-1]:
                rows += within.tolist()
            elif horizon.live_fault(run[-1]):
                rows += within[within >= first_live].tolist()
    return rows
