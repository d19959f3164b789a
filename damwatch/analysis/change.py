"""What an event did to each instrument: its corrected readings after it, less those before.

The interval is empirical. The same two windows are laid on the instrument's record at other dates,
and it spans 95% of the changes that they show there.
"""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

import numpy as np

from damwatch.analysis.analyst import SAMPLE, Analyst, History, Unanswerable
from damwatch.analysis.estimate import CONFIDENCE, Estimate
from damwatch.model import Array
from damwatch.records import DAY, YEAR, Offset, UserError
from damwatch.store import series

WINDOW = 30 * DAY
LONGEST_WINDOW = YEAR  # and the furthest that a window's first reading may lie from the event
FEWEST, MOST = 3, 60  # readings of a window; with the fewest, a median withstands a spike
REACH = 40  # lengths of both windows, from the event, within which other dates lie
LEAST_REACH = 30 * DAY  # so that they include more than one spell of weather
FEWEST_APART, ENOUGH_APART = 5, 10  # other dates whose windows do not overlap
RECENT = 2 * YEAR
NEARBY = 50  # readings, whose band is the usual one
Z = 1.96
TICK = 0.0005  # less than any two times differ by


class Event(NamedTuple):
    """An earthquake starts and ends at one time. A flood or a repair lasts."""

    start: float
    end: float
    window: float = WINDOW

    def checked(self) -> "Event":
        if self.end < self.start:
            raise UserError("the event ends before it starts")
        if not 0 < self.window <= LONGEST_WINDOW:
            raise UserError("the window must be longer than nothing, and at most a year")
        return self


class Window(NamedTuple):
    start: float  # its first reading
    end: float
    readings: int  # that were used
    corrected: float  # their median


class Change(NamedTuple):
    instrument: str
    size: Estimate
    before: Window
    after: Window
    extrapolating: bool  # a load was beyond the trained range, at a reading of either window
    offsets: list[Offset]  # that were recorded between the windows' ends, and are in the readings

    @property
    def clarity(self) -> float:
        """Its size in half-widths of its interval, which compares across units."""
        return abs(self.size.value) / (self.size.upper - self.size.value or 1e-12)


class Changes(NamedTuple):
    event: Event
    found: list[Change]
    unknown: dict[str, str]  # each other instrument, with the reason


def changes(analyst: Analyst, event: Event, names: Iterable[str]) -> Changes:
    """Largest first within each unit. The unit with the clearest change leads."""
    found, unknown, event = [], {}, event.checked()
    for name in names:
        try:
            found.append(change(analyst, name, event))
        except Unanswerable as reason:
            unknown[name] = str(reason)
    units = {name: each.unit for name, each in analyst.dam.instruments.items()}
    order = [units[each.instrument] for each in sorted(found, key=lambda each: -each.clarity)]
    found.sort(key=lambda each: (order.index(units[each.instrument]), -abs(each.size.value)))
    return Changes(event, found, unknown)


def change(analyst: Analyst, name: str, event: Event) -> Change:
    after = _side(analyst, name, event.end, event.window, 1)
    # Soon after an event, the readings just before it are the best match.
    length = min(event.window, after.time[-1] - event.end)
    before = _side(analyst, name, event.start - TICK, length, -1)
    first, last = (
        Window(float(s.time[0]), float(s.time[-1]), len(s.time), float(np.median(s.corrected)))
        for s in (before, after)
    )
    half, others = _usual(analyst, name, first, last)
    # The band knows when the loads are unusual, or in doubt.
    usual = np.median(others.band[np.argsort(np.abs(others.time - event.start))[:NEARBY]])
    half *= max(1.0, *(float(np.median(side.band) / usual) for side in (before, after)))
    size = last.corrected - first.corrected
    return Change(
        name,
        Estimate(size, size - half, size + half),
        first,
        last,
        bool(before.extrapolating.any() or after.extrapolating.any()),
        [offset for offset in analyst.offsets(name) if first.start < offset.since <= last.end],
    )


def _usual(analyst: Analyst, name: str, before: Window, after: Window) -> tuple[float, History]:
    """The size that 95% of the changes at other dates stay within, and the readings behind it.
    The event may have changed the instrument's ways, so later dates serve only if needed."""
    extent = after.end - before.start
    reach = max(REACH * extent, LEAST_REACH)
    for end in before.start - TICK, after.end + reach:
        others = analyst.history(name, before.start - reach, end)
        sizes, apart = _at_other_dates(others.time, others.corrected, before, after)
        if apart >= ENOUGH_APART:
            break
    if apart < FEWEST_APART:
        raise Unanswerable("has too few readings at other dates to tell what change is usual")
    # A model errs more after its training than within it, so the recent dates have their own say.
    since = before.start - max(RECENT, (FEWEST_APART + 1) * extent)
    recent = others.only((since <= others.time) & (others.time < before.start))
    lately = _bound(*_at_other_dates(recent.time, recent.corrected, before, after))
    return max(_bound(sizes, apart), lately), others


def _bound(sizes: Array, apart: int) -> float:
    """Few independent dates leave the quantile itself in doubt, as they would a deviation."""
    from scipy.special import stdtrit

    if apart < FEWEST_APART:
        return 0.0
    doubt = stdtrit(apart, (1 + CONFIDENCE) / 2) / Z
    return float(np.quantile(np.abs(sizes), CONFIDENCE) * doubt)


def _at_other_dates(
    times: Array, values: Array, before: Window, after: Window
) -> tuple[Array, int]:
    """The changes between two such windows, and how many of those dates do not overlap."""
    if len(times) < 2:
        return np.empty(0), 0
    extent, slack = after.end - before.start, np.median(np.diff(times)) / 2
    shifts = times[np.abs(times - after.start) > extent] - after.start
    edges = np.array([before.start - slack, before.end + slack, after.start, after.end + slack])
    rows = times.searchsorted(shifts[:, None] + edges - TICK)
    rows[:, 1] = np.minimum(rows[:, 1], rows[:, 2])  # no reading is in both windows
    usable = (rows[:, 1] > rows[:, 0]) & (shifts + before.start >= times[0] - slack)
    usable &= shifts + after.end <= times[-1] + slack
    first, end, later_first, later_end = rows[usable].T
    sizes = _medians(values, later_first, later_end) - _medians(values, first, end)
    return sizes, len(np.unique(shifts[usable] // extent))


def _side(analyst: Analyst, name: str, edge: float, length: float, way: int) -> History:
    """The readings within `length` of the event. If those are few, the nearest that there are."""

    def within(reach: float, most: int = SAMPLE) -> History:
        far = edge + way * reach
        return analyst.history(name, min(edge, far), max(edge, far), most)

    own = within(length, MOST)
    if len(own.time) < FEWEST:
        nearest = series.around(analyst.store, name, edge, FEWEST - 1)[way > 0]
        for reach in min(abs(nearest - edge) + TICK, LONGEST_WINDOW), LONGEST_WINDOW:
            own = within(reach)
            if len(own.time) >= FEWEST:
                break
        own = own.only(slice(FEWEST) if way > 0 else slice(-FEWEST, None))
    if not len(own.time):
        side = "after" if way > 0 else "before"
        raise Unanswerable(f"has no usable reading in the year {side} the event")
    return own


def _medians(values: Array, first: np.ndarray, end: np.ndarray) -> Array:
    """Of each slice."""
    counts = end - first
    rows = first[:, None] + np.arange(counts.max(initial=1))
    ranked = np.sort(np.where(rows < end[:, None], values.take(rows, mode="clip"), inf))
    return np.take_along_axis(ranked, np.c_[(counts - 1) // 2, counts // 2], 1).mean(1)
