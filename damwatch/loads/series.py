"""A load's samples, and their first-order lags: the dam's delayed response to that load."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from math import inf, nextafter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from damwatch.loads.blocks import Block, Blocks, Packed
from damwatch.loads.hysteresis import play, reversals
from damwatch.loads.kinds import kind_of
from damwatch.loads.normals import DENSE, Normals, normal_sums
from damwatch.records import DAY, HOUR

Array = NDArray[np.float64]

SPIN_UP = 360 * DAY
HOLD = 4 * DAY  # the longest gap in a temperature that is never taken for an outage
WEATHER = 3.5 * DAY  # the time constant of a departure from the normal temperature
REFIT = 30 * DAY  # the normals are fitted again this often, to the samples before
BLOCK = 4096  # samples; half as many again stay unpacked, so that a late one seldom opens a block


class _Past(NamedTuple):
    """All that the samples up to one of them mean for the later ones."""

    first: float  # the value of the very first
    gap: float  # before this one
    total: float
    lags: list[float]  # had they started from nil
    reversals: list[float]
    dense_from: float  # the first sample to follow another closely
    sums: list  # for the normals


class _Stretch:
    """Consecutive samples, the first of which ends the stretch before, and the past up to it."""

    def __init__(self, block: Block) -> None:
        self.past, self.samples = _Past(*block.head), block.table  # times, and values
        # Worked out on demand, so they may cover only the first samples.
        self.lags = np.array([self.past.lags])
        self.plays: dict[float, Array] = {}  # by width

    def keep(self, count: int) -> None:
        self.samples, self.lags = self.samples[:, :count], self.lags[:count]
        self.plays = {width: own[:count] for width, own in self.plays.items()}

    def totals(self) -> Array:
        return np.r_[self.past.total, self.samples[1, 1:]].cumsum()

    def play(self, width: float) -> Array:
        if width not in self.plays:
            self.plays[width] = play(self.past.first, np.array(self.past.reversals), width)[-1:]
        if len(done := self.plays[width]) < self.samples.shape[1]:
            self.plays[width] = np.r_[done, play(done[-1], self.samples[1, len(done) :], width)]
        return self.plays[width]

    def dense_from(self, count: int | None = None) -> float:
        times = self.samples[0, :count]
        return float(times[1:][np.diff(times) <= DENSE].min(initial=self.past.dense_from))

    def sums(self, count: int) -> Array:
        times, values = self.samples[:, :count]
        return np.array(self.past.sums) + normal_sums(times[1:], values[1:], np.diff(times))


class LoadSeries:
    """Samples in time order. Lags are exact for any spacing, and never look ahead of a time.

    Between samples a load follows a straight line. A temperature also follows its daily cycle,
    and in an outage it returns to the normal for the season.

    All but the newest samples are packed in blocks, each with what it needs of the past, so the
    cost of a question follows the period that it asks about.
    """

    def __init__(self, name: str, kept: Mapping[str, Packed] | None = None) -> None:
        """`kept` holds the blocks, by subject. A series goes on from the last that it has."""
        self.name, self.kind = name, kind_of(name)
        self._spans = DAY * np.array(self.kind.lag_days)
        kept = defaultdict(dict) if kept is None else kept
        self._blocks, self._days = Blocks(kept["samples"], _Stretch), kept["days"]
        self._newest: _Stretch | None = None
        self._normals: dict[float, Normals] = {}  # by the time before which they were fitted
        self._first_lags: Array | None = None
        self.start, self.end = inf, -inf  # the times of the first and the last sample
        if self._blocks:
            # For now the newest, since the normals are looked up in the blocks before it.
            self._newest = last = self._blocks[-1]
            self.start, self.end = self._blocks.starts[0], float(last.samples[0, -1])
            self._newest = self._from(last, last.samples.shape[1] - 1)

    @property
    def times(self) -> "array[float]":
        """Of the whole record, which all has to be unpacked."""
        return self._column(0)

    @property
    def values(self) -> "array[float]":
        return self._column(1)

    def append(self, time: float, value: float) -> None:
        self.extend([time], [value])

    def extend(self, times: ArrayLike, values: ArrayLike) -> None:
        """Take samples that are later than its last."""
        new = np.array([times, values], float)
        if not new.size:
            return
        if self.end < self.start + SPIN_UP:
            self._first_lags = None
        if not self._newest:
            self._newest, new = self._begin(new[:, :1]), new[:, 1:]
        self._newest.samples = np.hstack([self._newest.samples, new])
        self.end = float(self._newest.samples[0, -1])
        while (full := self._newest).samples.shape[1] > BLOCK * 3 // 2:
            self._newest, block = (
                self._from(full, BLOCK),
                Block(full.past, full.samples[:, : BLOCK + 1]),
            )
            self._blocks.append(float(full.samples[0, 0]), block.packed())

    def forget_from(self, time: float) -> None:
        if not self._newest or time > self.end:
            return
        if self._blocks and time <= self._newest.samples[0, 0]:
            reopened, *_ = self._blocks.cut(self._blocks.number(nextafter(time, -inf)))
            self._newest = _Stretch(Block.unpack(reopened))
            self._forget_days(self._packed_until if time > self.start + SPIN_UP else -inf)
        self._first_lags = self._first_lags if time > self.start + SPIN_UP else None
        self._newest.keep(self._newest.samples[0].searchsorted(time))
        if time <= self.start:
            self._newest, self.start, self.end = None, inf, -inf
        else:
            self.end = float(self._newest.samples[0, -1])
        self._normals = {end: fitted for end, fitted in self._normals.items() if end <= self.end}

    def before(self, time: float) -> "LoadSeries":
        """A copy without the samples from a time on. It need not work out the packed ones again."""
        kept = {"samples": self._blocks.packed(), "days": dict(self._days)}
        copy = LoadSeries(self.name, kept)
        if self._newest:
            copy.extend(*self._newest.samples[:, bool(self._blocks) :])
        copy.forget_from(time)
        return copy

    def at(self, times: Array) -> Array:
        """For each time, the load as last known and then its lags."""
        last = self._gather(times, self._rows)
        last[:, 2:] += self._starting_lags() * np.exp((self.start - last[:, :1]) / self._spans)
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
        since, values = self._gather(times, lambda own, rows: own.samples.T[rows]).T
        return times - since, values

    def total(self, starts: Array, ends: Array) -> Array:
        """The sum of the samples in each period (start, end]."""
        before, after = np.split(self._totals(np.r_[starts, ends]), 2)
        return after - before

    def hysteresis(self, times: Array, width: float) -> Array:
        """The play operator, less the load. It follows the load only when pushed from `width` away,
        as a joint with friction does: it is -width on a long rise, and +width on a long fall."""
        return self._gather(times, lambda own, rows: own.play(width)[rows] - own.samples[1, rows])

    def daily(self, origin: float, days: int) -> Array:
        """At `origin` and so many days after it: the sum of the samples so far, and the lag of one
        day. Those of the packed blocks are kept, since every question on the soil needs all."""
        known = Block.unpack(self._days[origin]).table if origin in self._days else np.empty((2, 0))
        times = origin + DAY * np.arange(known.shape[1], days + 1)
        table = np.hstack([known, [self._totals(times), self.day_lag(times)]])
        lasting = known.shape[1] + times.searchsorted(self._packed_until)
        if lasting > known.shape[1] and self._packed_until > self.start + SPIN_UP:
            self._days[origin] = Block(None, table[:, :lasting]).packed()
        return table[:, : days + 1]

    def day_lag(self, times: Array) -> Array:
        return self.at(times)[:, 1 + self.kind.lag_days.index(1)]

    @property
    def _packed_until(self) -> float:
        return self._stretch(len(self._blocks)).samples[0, 0]

    def _forget_days(self, since: float) -> None:
        for origin in list(self._days):
            table = Block.unpack(self._days[origin]).table
            kept = origin + DAY * np.arange(table.shape[1]) < since
            self._days[origin] = Block(None, table[:, kept]).packed()

    def _stretch(self, number: int) -> _Stretch:
        assert self._newest, f"{self.name} has no sample"
        return self._blocks[number] if number < len(self._blocks) else self._newest

    def _number(self, time: float) -> int:
        return len(self._blocks) if time >= self._packed_until else self._blocks.number(time)

    def _gather(self, times: Array, find: Callable[[_Stretch, np.ndarray], Array]) -> Array:
        """What `find` says of the last sample up to each time, or else of the first."""

        def within(number: int, own: Array) -> Array:
            stretch = self._stretch(number)
            return find(stretch, np.maximum(stretch.samples[0].searchsorted(own, "right") - 1, 0))

        first, last = self._number(times.min(initial=inf)), self._number(times.max(initial=-inf))
        if first >= last:
            return within(first, times)
        order = times.argsort(kind="stable")
        starts = [*self._blocks.starts[first + 1 : last + 1], self._packed_until][: last - first]
        groups = enumerate(np.split(times[order], times[order].searchsorted(starts)), first)
        return np.concatenate([within(n, own) for n, own in groups if len(own)])[order.argsort()]

    def _column(self, column: int) -> "array[float]":
        found = array("d")
        for number in range(len(self._blocks) + bool(self._newest)):
            found.frombytes(self._stretch(number).samples[column, bool(number) :].tobytes())
        return found

    def _totals(self, times: Array) -> Array:
        return self._gather(times, lambda own, rows: own.totals()[rows]) * (times >= self.start)

    def _begin(self, sample: Array) -> _Stretch:
        [self.start], [value] = sample.tolist()
        sums = normal_sums(sample[0], sample[1], np.array([inf])).tolist() * self.kind.seasonal
        past = _Past(value, 0.0, value, [0.0] * len(self._spans), [value], inf, sums)
        return _Stretch(Block(past, sample))

    def _from(self, stretch: _Stretch, row: int) -> _Stretch:
        """The rest of a stretch, from one of its samples on."""
        own = _Stretch(Block(stretch.past, stretch.samples[:, : row + 1]))
        times, values = own.samples
        past = own.past._replace(
            gap=times[-1] - times[-2],
            total=own.totals()[-1],
            lags=self._rows(own, np.array([row]))[0, 2:].tolist(),
            reversals=reversals(np.r_[own.past.reversals, values]),
            dense_from=own.dense_from(),
            sums=own.sums(row + 1).tolist() if self.kind.seasonal else [],
        )
        return _Stretch(Block(past, stretch.samples[:, row:]))

    def _starting_lags(self) -> Array:
        """The past is unknown: take the year before the record to be like its first year."""
        if self._first_lags is None:
            year = np.array([self.start + SPIN_UP])
            [[time, value, *gained]] = self._gather(year, self._rows)
            lost = -np.expm1((self.start - time) / self._spans)
            self._first_lags = np.array(gained) / lost if time > self.start else lost + value
        return self._first_lags

    def _dense_from(self) -> float:
        return self._stretch(len(self._blocks)).dense_from()

    def _follow_normals(self, found: Array, last: Array, silence: Array, kept: Array) -> None:
        since, gaps = last[:, 0], silence[:, 0]
        lapsed = np.clip(gaps / HOLD - 1, 0, 1) * (since >= self.start + SPIN_UP)
        wanted = (lapsed > 0) | ((gaps > HOUR) & (since >= self._dense_from()))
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
                stretch = self._stretch(self._number(nextafter(end, -inf)))
                count = int(stretch.samples[0].searchsorted(end))
                self._normals[end] = Normals.fit(stretch.sums(count) * bool(count))
            yield np.flatnonzero(wanted & (ends == end)), self._normals[end]

    def _rows(self, stretch: _Stretch, rows: np.ndarray) -> Array:
        """The time and value of those samples, and their lags had these started from nil."""
        if (first := len(stretch.lags) - 1) < rows.max(initial=0):
            times, values = stretch.samples[:, first:]
            steps = np.diff(times)[:, None] / self._spans
            if self.kind.amount:
                gained = values[1:, None] * DAY / self._spans
            else:
                gained = _line(steps, values[:-1, None], values[1:, None])
            if self.kind.seasonal:
                self._bridge(gained, steps, stretch, first)
            kept, gained = accumulate(np.exp(-steps), gained)
            stretch.lags = np.vstack([stretch.lags, kept * stretch.lags[-1] + gained])
        return np.hstack([stretch.samples.T[rows], stretch.lags[rows]])

    def _bridge(self, gained: Array, steps: Array, stretch: _Stretch, first: int) -> None:
        """Correct what the lags gain over each gap, for the cycles that a straight line misses."""
        times, values = stretch.samples[:, first:]
        gaps, since = np.diff(times), times[:-1]
        if gaps.max(initial=0) <= DENSE:
            return
        before = np.r_[stretch.past.gap, np.diff(stretch.samples[0])][first:-1]
        outage = (gaps > np.maximum(HOLD, 4 * before)) & (since >= self.start + SPIN_UP)
        wanted = outage | ((gaps > DENSE) & (since >= stretch.dense_from()))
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
