"""A load's history, seen through first-order lags: how a dam remembers heat, water and rain."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from damwatch.loads.kinds import KINDS
from damwatch.records import DAY, YEAR

Array = NDArray[np.float64]

LAG_DAYS = {name: kind.lag_days for name, kind in KINDS.items()}
SPIN_UP = 360 * DAY
HOLD, OUTAGE = 4 * DAY, 20 * DAY


class LoadSeries:
    """Samples in time order. Lags are exact for any spacing, and never look ahead of a time."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.times: list[float] = []
        self.values: list[float] = []
        self._spans = DAY * np.array(LAG_DAYS[name])
        self._table = np.empty((0, 2 + len(self._spans)))  # time, value, lags; with spare rows
        self._done = 0

    def append(self, time: float, value: float) -> None:
        self.times.append(time)
        self.values.append(value)

    def forget_from(self, time: float) -> None:
        kept = bisect_left(self.times, time)
        del self.times[kept:], self.values[kept:]
        self._done = min(self._done, kept)

    def at(self, times: Array) -> Array:
        """For each time, the last value known and then its lags."""
        return self._carried(self._lagged(), times)

    def _carried(self, table: Array, times: Array) -> Array:
        last = _rows(table, times)
        silence = np.maximum(times[:, None] - last[:, :1], 0)
        kept = np.exp(-silence / self._spans)
        # A level or a temperature holds until the next sample; rain has fallen, and is over.
        held = 0.0 if self.name == "rainfall" else last[:, 1:2]
        found = np.hstack([last[:, 1:2], held + (last[:, 2:] - held) * kept])
        if self.name == "temperature" and silence.max(initial=0) > HOLD:
            # But the seasons go on without a thermometer, much as they did the year before.
            back = YEAR * np.maximum(np.ceil(silence[:, 0] / YEAR), 1)
            usual, then = (self._smooth(_rows(table, at - back)) for at in (times, last[:, 0]))
            usual[:, 1:] += (last[:, 2:] - then[:, 1:]) * kept
            known = last[:, :1] >= table[0, 0] + SPIN_UP
            found += known * np.clip(silence / HOLD - 1, 0, 1) * (usual - found)
        return found

    def _smooth(self, rows: Array) -> Array:
        """Value and lags, with the week's mean for those that show only that year's weather."""
        week = 1 + LAG_DAYS["temperature"].index(8)
        return rows[:, 1 + np.maximum(np.arange(1 + len(self._spans)), week)]

    def _lagged(self) -> Array:
        count = len(self.times)
        if self._done < count:
            if len(self._table) < count:
                self._table = np.resize(self._table, (count * 5 // 4, self._table.shape[1]))
            spun_up = self._done and self.times[self._done - 1] >= self.times[0] + SPIN_UP
            first = self._done - 1 if spun_up else 0
            for back in self._returns(first):
                self._extend(first, back)
                time = np.array(self.times[back : back + 1])
                lags = self._carried(self._table[:back], time)[0, 1:]
                self._table[back, 2:] = np.where(self._spans <= 2 * DAY, self.values[back], lags)
                first = back
            self._extend(first, count)
            self._done = count
        return self._table[:count]

    def _returns(self, first: int) -> list[int]:
        """The samples with which a thermometer came back. No straight line bridges a season."""
        if self.name != "temperature":
            return []
        start = max(first - 1, 0)
        times = np.array(self.times[start:])
        gaps, seasoned = np.diff(times), times[1:-1] >= self.times[0] + SPIN_UP
        outages = seasoned & (gaps[1:] > np.maximum(OUTAGE, 4 * gaps[:-1]))
        return (start + 2 + np.flatnonzero(outages)).tolist()

    def _extend(self, first: int, end: int) -> None:
        times, values = np.array(self.times[first:end]), np.array(self.values[first:end])
        steps = np.diff(times)[:, None] / self._spans
        kept = np.exp(-steps)
        if self.name == "rainfall":
            gained = values[1:, None] * DAY / self._spans
        else:  # the response to a straight line from each sample to the next
            mean = -np.expm1(-steps) / steps
            gained = (1 - mean) * values[1:, None] + (mean - kept) * values[:-1, None]
        kept, gained = _accumulate(kept, gained)
        rows = self._table[first : first + len(times)]
        rows[:, 0], rows[:, 1] = times, values
        if first == 0:
            # The past is unknown: take the year before the record to be like its first year.
            year = times.searchsorted(times[0] + SPIN_UP, side="right") - 2
            rows[0, 2:] = gained[year] / (1 - kept[year]) if year >= 0 else values[0]
        rows[1:, 2:] = kept * rows[0, 2:] + gained


def _rows(table: Array, times: Array) -> Array:
    """The last row up to each time."""
    return table[np.maximum(table[:, 0].searchsorted(times, side="right") - 1, 0)]


def _accumulate(kept: Array, gained: Array) -> tuple[Array, Array]:
    """Compose the steps `state = kept * state + gained`, by doubling rather than one by one."""
    stride = 1
    while stride < len(kept):
        gained[stride:] += kept[stride:] * gained[:-stride]
        kept[stride:] = kept[stride:] * kept[:-stride]
        stride *= 2
    return kept, gained
