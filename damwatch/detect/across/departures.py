"""When some stations of a group stand apart from the rest, and when they are back.

What is found for a day rests on the table up to that day alone, so it can be worked out again from
any day on.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf, log, sqrt
from typing import Literal, NamedTuple

import numpy as np

from damwatch.detect.across.contrasts import Means, usual_intervals, without_spikes
from damwatch.detect.across.groups import Group
from damwatch.detect.across.returns import LEFT, READINGS, after_drift, after_step
from damwatch.detect.across.snooping import Snooping, covariance
from damwatch.detect.across.views import VIEWS, View
from damwatch.model import Array

BLOCK = 128  # days for which one covariance serves
LEARNT = 17 * BLOCK  # days before those, from which it is learnt
RECALLED = 3  # usual intervals, within which one reading can confirm another
NEVER = 10**9
NAMED, NAMED_OF_ALL = 0.25, 0.9  # the least share in a departure that puts a station in alarm
LEAST_BEND = 0.008  # of the travel: drifting thermometers and uncertain ageing bend a dam by less
NINE_IN_TEN = 1.63  # deviations past a limit, with which two readings pass it so often


class Departure(NamedTuple):
    kind: Literal["jump", "drift"]
    shares: dict[str, float]  # of its stations
    size: float  # when it was found
    before: dict[str, float]  # each station's mean residual
    opened: int  # days since 1970
    whole: bool  # all the lines moved
    closed: int = NEVER

    @property
    def named(self) -> dict[str, float]:
        """The stations that it puts in alarm. The crest stands for the whole dam, so that a
        separate event lower down still raises an alarm of its own."""
        least = (NAMED_OF_ALL if self.whole else NAMED) * max(self.shares.values(), default=0)
        return {name: share for name, share in self.shares.items() if share >= least}

    def accepted(self, baselines: Sequence[int]) -> int:
        """The day on which a station with these baselines has left it, by getting the next."""
        return min((day for day in baselines if day > self.opened), default=NEVER)


class Detectable(NamedTuple):
    """The least movement of one station that the others would show."""

    step: float
    drift: float  # a year, seen within a year


Table = Callable[[int, int], Array]  # of the days from one, up to another
Baselines = Mapping[str, Sequence[int]]  # the days on which each station's began to judge


class Period:
    """One block of days of a group, with what the years before it have taught."""

    def __init__(self, group: Group, block: int, per_year: float, travel: float) -> None:
        """`per_year` is the group's allowance of false alarms, and `travel` the largest range that
        any of its stations had in training."""
        self.group, self.block, self._per_year = group, block, per_year
        self.start, self._least_bend = block * BLOCK - LEARNT, LEAST_BEND * travel
        self._learnt: list[tuple[View, Array, np.ndarray, Array]] | None = None

    def follow(
        self, table: Table, baselines: Baselines, found: list[Departure], first: int, last: int
    ) -> None:
        """Add to `found` what the days from `first` to `last` show."""
        self._all, self._baselines = table(self.start, last + 1), baselines
        self._begun = np.zeros(self._all.shape, int)
        for column, name in enumerate(self.group.names):
            for row in (day - self.start for day in baselines.get(name, ())[1:]):
                self._begun[max(row, 0) :, column] = max(row, 0)
        if self._learnt is None:
            self._intervals = usual_intervals(self._all[:LEARNT])
        self._recalled = RECALLED * int(self._intervals.max())
        while first <= last:
            if self._learnt is None:
                self._set_aside(found)
                self._learnt = list(self._learn())
            if not self._learnt:
                return
            # While the whole dam moves, a station can still part from the rest.
            self._set_aside([each for each in found if not each.whole])
            rows = slice(max(first - self.start - self._recalled, 0), last + 1 - self.start)
            ends = {at: self._end(d, first) for at, d in enumerate(found) if d.closed == NEVER}
            new = self._next(rows, first, any(found[at].whole for at in ends))
            first = min([NEVER, *ends.values(), new.opened if new else NEVER])
            for at in (at for at, end in ends.items() if end == first):
                found[at] = found[at]._replace(closed=first)
            if new and new.opened == first:
                found.append(new)
            first += 1

    def detectable(self, column: int) -> Detectable | None:
        """Baarda's minimal detectable bias, with every station read. Call `follow` first."""
        least: dict[str, list[float]] = {"jump": [], "drift": []}
        for view, learnt, known, limit in self._learnt or ():
            if known[column] and not view.whole:
                deviation = Snooping(learnt, self.group.shapes, known[None]).deviations[0, column]
                size = (limit[column] + NINE_IN_TEN) * deviation
                if view.recent:  # the contrast that a unit drift has made after a year
                    recent, before = (
                        each.width(self._intervals)[column] for each in (view.recent, view.before)
                    )
                    ramp = (1 - np.arange(recent + before) / 365).clip(0)
                    size /= ramp[:recent].mean() - ramp[recent:].mean()
                least[view.kind].append(float(size))
        step, drift = (min(own, default=inf) for own in least.values())
        return Detectable(step, drift) if step < inf else None

    def _set_aside(self, found: Sequence[Departure]) -> None:
        """A station that stands apart is no evidence about the others, and teaches nothing."""
        self._table = self._all.copy()
        for each in found:
            for name in each.shares.keys() & self.group.names:
                days = each.opened + 1, min(each.closed + 1, self._accepted(name, each))
                rows = slice(*(max(day - self.start, 0) for day in days))
                self._table[rows, self.group.names.index(name)] = np.nan
        self._smooth = without_spikes(self._table, LEARNT)
        self._means = Means(self._smooth, self._intervals, self._begun)

    def _accepted(self, name: str, departure: Departure) -> int:
        return departure.accepted(self._baselines.get(name, ()))

    def _contrast(self, view: View, rows: slice, table: Array) -> tuple[Array, Array]:
        """And the earlier means, from which it is taken."""
        recent, width = table[rows], 3 * self._intervals
        if view.recent:
            width = view.recent.width(self._intervals)
            recent = 0 * recent + self._means.of(rows, width)
        before = self._means.of(rows, view.before.width(self._intervals), ago=width)
        return recent - before, before

    def _learn(self) -> Iterator[tuple[View, Array, np.ndarray, Array]]:
        """Each view's covariance, the stations that it knows, and each shape's limit."""
        for view in VIEWS:
            contrast, _ = self._contrast(view, slice(0, LEARNT), self._smooth)
            readings, intervals = np.isfinite(contrast).sum(axis=0), self._intervals
            # How long a contrast stays alike.
            lasting = view.before.width(intervals) / 4
            days = readings * intervals
            known = (days >= np.maximum(2 * lasting, 300)) & (readings >= 20)
            if known.sum() >= 3 and (self.group.whole.any() or not view.whole):
                learnt = covariance(
                    np.where(known, contrast, np.nan), np.maximum(days / lasting, 1)
                )
                apart = view.recent.width(intervals) if view.recent else intervals
                tested = self.group.whole | (not view.whole)
                tests = 365 / apart[known].min() * tested.sum() / view.share
                limit = view.margin * sqrt(2 * log(1 + tests / self._per_year))
                yield view, learnt, known, np.where(tested, limit, np.inf)
            elif not view.recent:  # the others rest on this one
                return

    def _next(self, rows: slice, first: int, all_moved: bool) -> Departure | None:
        """The first new departure. `all_moved` says that one of the whole dam is open."""
        assert self._learnt
        found, (_, shapes, whole) = [], self.group
        for view, learnt, known, limit in self._learnt:
            contrast, before = self._contrast(view, rows, self._table)
            snooping = Snooping(learnt, shapes, np.isfinite(contrast) & known)
            scores = snooping.w(contrast) * whole if view.whole else snooping.scores(contrast)
            if not (np.abs(scores) > limit).any():
                continue
            sizes = snooping.sizes(contrast)
            bent = (np.abs(contrast) > self._least_bend).any(axis=1, keepdims=True)
            barred = whole & (all_moved | (~bent & (view.kind == "drift")))
            table = np.where(known, self._table[rows], np.nan)
            shown = self._left(shapes, table, before, sizes)
            passed = np.where((shown > LEFT) & ~barred, scores / limit, 0 * scores)
            lasting = np.minimum(np.abs(passed), np.sign(passed) * self._earlier(passed))
            # Only the likeliest shape may pass, or a sound neighbour could take the blame.
            likeliest = np.nan_to_num(np.abs(scores)).round(6).argmax(axis=1)
            days = self.start + np.arange(rows.start, rows.stop)
            passes = (lasting[np.arange(len(days)), likeliest] > 1) & (days >= first)
            for row in np.flatnonzero(passes)[:1]:
                at, lately = likeliest[row], contrast[max(row - self._recalled, 0) : row + 1]
                read = np.isfinite(lately).any(axis=0) & np.isfinite(before[row]) & known
                shares = self._named(np.where(read & (shapes[at] > 0), shapes[at], np.nan))
                size, means = float(sizes[row, at]), self._named(before[row])
                day = int(days[row])
                found.append(Departure(view.kind, shares, size, means, day, bool(whole[at])))
        return min(found, key=lambda each: each.opened, default=None)

    def _end(self, departure: Departure, first: int) -> int:
        """The day on which it is over, or accepted for all the stations in alarm."""
        names, recalled = self.group.names, max(BLOCK, READINGS * self._recalled)
        rows = slice(max(first - self.start - recalled, 0), len(self._all))
        days = self.start + np.arange(rows.start, rows.stop)
        shape = np.array([[departure.shares.get(name, 0.0) for name in names]])
        accepted = np.array([self._accepted(name, departure) for name in names])
        table = np.where(shape > 0, self._all[rows], self._table[rows])
        table[(days[:, None] >= accepted) | (days[:, None] <= departure.opened)] = np.nan
        before = np.array([departure.before.get(name, np.nan) for name in names])
        left = self._left(shape, table, before, np.array(departure.size))[:, 0]
        back = after_step if departure.kind == "jump" else after_drift
        over = back(days, left, departure.opened, recalled)
        over |= days >= max(self._accepted(name, departure) for name in departure.named)
        return int(days[over & (days >= first)].min(initial=NEVER))

    def _left(self, shapes: Array, table: Array, before: Array, sizes: Array) -> Array:
        """The share of each movement that each day's readings show. It must take the stations
        away from their baseline too, since a return to that is no departure."""
        assert self._learnt
        _, learnt, known, _ = self._learnt[0]
        snooping = Snooping(learnt, shapes, np.isfinite(table - before) & known)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.minimum(snooping.sizes(table - before) / sizes, snooping.sizes(table) / sizes)

    def _earlier(self, values: Array) -> Array:
        """For each value, the one before it in its column, if that is recent."""
        rows = np.arange(len(values))[:, None]
        last = np.maximum.accumulate(np.where(np.isfinite(values), rows, -NEVER))
        last = np.vstack([np.full_like(last[:1], -NEVER), last[:-1]])
        earlier = np.take_along_axis(values, last.clip(0), axis=0)
        return np.where(rows - last <= self._recalled, earlier + 0 * values, np.nan)

    def _named(self, values: Array) -> dict[str, float]:
        pairs = zip(self.group.names, values.tolist(), strict=True)
        return {name: value for name, value in pairs if value == value}
