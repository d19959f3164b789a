"""A load's samples, and their first-order lags: the dam's delayed response to that load."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from damwatch.loads.kinds import kind_of
from damwatch.loads.normals import DENSE, Normals
from damwatch.records import DAY, HOUR

Array = NDArray[np.float64]

SPIN_UP = 360 * DAY
HOLD = 4 * DAY  # the longest gap in a temperature that is never taken for an outage
WEATHER = 3.5 * DAY  # the time constant of a departure from the normal temperature
REFIT = 30 * DAY  # the normals are fitted again this often, to the samples before


class LoadSeries:
    """Samples in time order. Lags are exact for any spacing, and never look ahead of a time.

    Between samples a load follows a straight line. A temperature also follows its daily cycle,
    and in an outage it returns to the normal for the season.
    """

    def __init__(self, name: str) -> None:
        self.name, self.kind = name, kind_of(name)
        self.times: list[float] = []
        self.values: list[float] = []
        self._spans = DAY * np.array(self.kind.lag_days)
        self._table = np.empty((0, 2 + len(self._spans)))  # time, value, lags; with spare rows
        self._done = 0
        self._plays: dict[float, tuple[Array, int]] = {}  # by width: the values, and their count
        self._dense_from = np.inf
        self._normals: dict[float, Normals] = {}  # by the time before which they were fitted

    def append(self, time: float, value: float) -> None:
        if self.times and time - self.times[-1] <= DENSE:
            self._dense_from = min(self._dense_from, time)
        self.times.append(time)
        self.values.append(value)

    def forget_from(self, time: float) -> None:
        kept = bisect_left(self.times, time)
        del self.times[kept:], self.values[kept:]
        self._done = min(self._done, kept)
        self._plays = {width: (own, min(n, kept)) for width, (own, n) in self._plays.items()}
        self._normals = {end: fitted for end, fitted in self._normals.items() if end <= time}
        if self._dense_from >= time:
            self._dense_from = np.inf

    def at(self, times: Array) -> Array:
        """For each time, the load as last known and then its lags."""
        rows = self._rows(times)
        last = self._table[rows]
        silence = np.maximum(times[:, None] - last[:, :1], 0)
        kept = np.exp(-silence / self._spans)
        # A level or a temperature holds until the next sample. An amount adds nothing more.
        held = 0.0 if self.kind.amount else last[:, 1:2]
        found = np.hstack([last[:, 1:2], held + (last[:, 2:] - held) * kept])
        if self.kind.seasonal and silence.max(initial=0) > HOUR:
            self._follow_normals(found, last, silence, kept)
        return found

    def last(self, times: Array) -> tuple[Array, Array]:
        """The age and the value of the last sample at each time. Before the first, its age is
        negative."""
        rows = self._rows(times)
        return times - self._table[rows, 0], self._table[rows, 1]

    def total(self, starts: Array, ends: Array) -> Array:
        """The sum of the samples in each period (start, end]."""
        table = self._lagged()
        sums = np.r_[0, table[:, 1].cumsum()]
        first, last = (table[:, 0].searchsorted(at, side="right") for at in (starts, ends))
        return sums[last] - sums[first]

    def hysteresis(self, times: Array, width: float) -> Array:
        """The play operator, less the load. It follows the load only when pushed from `width` away,
        as a joint with friction does: it is -width on a long rise, and +width on a long fall."""
        rows, count = self._rows(times), len(self.times)
        play, done = self._plays.get(width, (np.empty(0), 0))
        if done < count:
            if len(play) < count:
                play = np.resize(play, len(self._table))
            values = self._table[done:count, 1]
            low, high = _clamps(values - width, values + width)
            play[done:count] = np.clip(play[done - 1] if done else values[0], low, high)
            self._plays[width] = play, count
        return play[rows] - self._table[rows, 1]

    def _rows(self, times: Array) -> np.ndarray:
        """The last sample up to each time, or else the first."""
        return np.maximum(self._lagged()[:, 0].searchsorted(times, side="right") - 1, 0)

    def _follow_normals(self, found: Array, last: Array, silence: Array, kept: Array) -> None:
        since, gaps = last[:, 0], silence[:, 0]
        lapsed = np.clip(gaps / HOLD - 1, 0, 1) * (since >= self.times[0] + SPIN_UP)
        wanted = (lapsed > 0) | ((gaps > HOUR) & (since >= self._dense_from))
        for rows, normals in self._normals_at(since, wanted):
            start, end, share = since[rows], since[rows] + gaps[rows], kept[rows]
            then, now = (normals.daily.at(at, self._spans) for at in (start, end))
            found[rows] += now - then[:, :1]
            found[rows, 1:] -= (then[:, 1:] - then[:, :1]) * share
            usual = self._without_samples(normals, start, last[rows, 1], end)
            usual[:, 1:] += last[rows, 2:] * share
            found[rows] += lapsed[rows, None] * (usual - found[rows])

    def _without_samples(self, normals: Normals, start: Array, value: Array, end: Array) -> Array:
        """The value at `end`, and what its lags gain, as the weather at `start` dies away."""
        then, now = normals.at(start, self._spans), normals.at(end, self._spans)
        gap, departure = (end - start)[:, None], value[:, None] - then[:, :1]
        kept, left = np.exp(-gap / self._spans), np.exp(-gap / WEATHER)
        now[:, :1] += departure * left
        now[:, 1:] += departure * (left - kept) / (1 - self._spans / WEATHER) - then[:, 1:] * kept
        return now

    def _normals_at(self, times: Array, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, Normals]]:
        """The wanted rows, in groups that share their normals."""
        ends = times // REFIT * REFIT
        for end in np.unique(ends[wanted]).tolist():
            if end not in self._normals:
                self._normals[end] = Normals.fit(*self._table[: bisect_left(self.times, end), :2].T)
            yield np.flatnonzero(wanted & (ends == end)), self._normals[end]

    def _lagged(self) -> Array:
        count = len(self.times)
        if self._done < count:
            if len(self._table) < count:
                self._table = np.resize(self._table, (count * 5 // 4, self._table.shape[1]))
            spun_up = self._done and self.times[self._done - 1] >= self.times[0] + SPIN_UP
            self._extend(self._done - 1 if spun_up else 0, count)
            self._done = count
        return self._table[:count]

    def _extend(self, first: int, end: int) -> None:
        rows = self._table[first:end]
        rows[:, 0], rows[:, 1] = self.times[first:end], self.values[first:end]
        times, values = rows[:, 0], rows[:, 1]
        steps = np.diff(times)[:, None] / self._spans
        if self.kind.amount:
            gained = values[1:, None] * DAY / self._spans
        else:
            gained = _line(steps, values[:-1, None], values[1:, None])
        if self.kind.seasonal:
            self._bridge(gained, steps, first)
        kept, gained = accumulate(np.exp(-steps), gained)
        if first == 0:
            # The past is unknown: take the year before the record to be like its first year.
            year = times.searchsorted(times[0] + SPIN_UP, side="right") - 2
            rows[0, 2:] = gained[year] / (1 - kept[year]) if year >= 0 else values[0]
        rows[1:, 2:] = kept * rows[0, 2:] + gained

    def _bridge(self, gained: Array, steps: Array, first: int) -> None:
        """Correct what the lags gain over each gap, for the cycles that a straight line misses."""
        times, values = self._table[first : first + len(steps) + 1, :2].T
        gaps, since = np.diff(times), times[:-1]
        if gaps.max(initial=0) <= DENSE:
            return
        before = np.diff(since, prepend=self.times[max(first - 1, 0)])
        outage = (gaps > np.maximum(HOLD, 4 * before)) & (since >= self.times[0] + SPIN_UP)
        wanted = outage | ((gaps > DENSE) & (since >= self._dense_from))
        for rows, normals in self._normals_at(since, wanted):
            then, now = (normals.daily.at(times[at], self._spans) for at in (rows, rows + 1))
            gained[rows] += now[:, 1:] - np.exp(-steps[rows]) * then[:, 1:]
            gained[rows] -= _line(steps[rows], then[:, :1], now[:, :1])
            out = rows[outage[rows]]
            usual = self._without_samples(normals, times[out], values[out], times[out + 1])
            # The weather at the return had been building up for as long as it takes to die away.
            building = -np.expm1(-steps[out] - gaps[out, None] / WEATHER)
            departure = values[out + 1, None] - usual[:, :1]
            gained[out] = usual[:, 1:] + departure * building / (1 + self._spans / WEATHER)


def _line(steps: Array, start: Array, end: Array) -> Array:
    """What a lag gains from a straight line, over `steps` of its time constant."""
    mean = -np.expm1(-steps) / steps
    return (1 - mean) * end + (mean - np.exp(-steps)) * start


def accumulate(kept: Array, gained: Array) -> tuple[Array, Array]:
    """Compose the steps `state = kept * state + gained`, by doubling rather than one by one."""
    stride = 1
    while stride < len(kept):
        gained[stride:] += kept[stride:] * gained[:-stride]
        kept[stride:] = kept[stride:] * kept[:-stride]
        stride *= 2
    return kept, gained


def _clamps(low: Array, high: Array) -> tuple[Array, Array]:
    """Compose the steps `state = clip(state, low, high)` in the same way."""
    stride = 1
    while stride < len(low):
        bounds = low[stride:], high[stride:]
        low[stride:], high[stride:] = (np.clip(end[:-stride], *bounds) for end in (low, high))
        stride *= 2
    return low, high
