"""The gauge of a load: which of its samples to believe, and what is in doubt at a given time."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from math import inf, nextafter
from operator import itemgetter
from statistics import median_high
from typing import NamedTuple

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from damwatch.dam import Dam
from damwatch.loads import Load
from damwatch.loads.blocks import Block, Blocks, Packed
from damwatch.loads.series import LoadSeries
from damwatch.model import Array
from damwatch.model.calibration import WEATHER
from damwatch.quality.screen import Fault, Screen
from damwatch.records import DAY, Reading

VOTERS = 5  # first samples, whose median is the value that the very first is checked against
CHECKPOINT_EVERY = 32  # samples
BLOCK = (
    1024  # samples; a quarter as many again stay unpacked, so that a late one seldom opens a block
)
RECOVERY = 30 * DAY  # for which the concrete still shows the weather that a thermometer missed


class Doubt(NamedTuple):
    """What is not known of a load at a time. All is zero when it is known."""

    age: float = 0.0  # seconds since the last trusted sample, once a newer one is due
    leapt_at: float | None = None  # the time of a leap that is not confirmed
    blind: bool = False  # the gauge has failed or is absent
    fault: Fault | None = None  # what the gauge is in alarm for
    settled_at: float = 0.0  # the later sample that settled a doubt about this time


class _Mark(NamedTuple):
    """A sample, and what `doubt` needs of its screen. A block holds each field as a number."""

    time: float
    value: float
    accepted: bool  # into the series
    trusted: float
    interval: float
    failed: bool
    leap: bool
    alarm: int  # its place in ALARMS
    returned: float  # the end of the last outage
    settled_at: float = 0.0


class _State(NamedTuple):
    """The screening after a sample that leaves nothing for a later one to settle."""

    screen: Screen
    returned: float
    voted: float  # the time of the last of the voters


ALARMS = (None, *Fault)
_time = itemgetter(0)
_ALARM = _Mark._fields.index("alarm")
_STATE = TypeAdapter(_State, config=ConfigDict(ser_json_inf_nan="constants"))


class Gauge:
    """Its state depends on which samples count, never on the order in which they came.

    All but the newest samples are packed in blocks, each with the state before and after it.
    """

    def __init__(
        self,
        load: Load,
        is_valid: Callable[[float], bool],
        kept: Mapping[str, Packed] | None = None,
    ) -> None:
        """`kept` holds the blocks, by subject. A gauge goes on from the last that it has."""
        kept = defaultdict(dict) if kept is None else kept
        self.load, self.series, self._is_valid = load, LoadSeries(load.name, kept), is_valid
        self._blocks = Blocks(kept["marks"], Block._make)
        self._marks: list[_Mark] = []  # of the newest samples
        # Each with the number of those marks behind it. The first is where the blocks end.
        self._checkpoints: list[tuple[int, _State]] = []
        self._resume(
            _STATE.validate_json(self._blocks[-1].head[1])
            if self._blocks
            else _fresh(np.empty((2, 0)))
        )
        self.series.forget_from(nextafter(self.end, inf))
        self._accept(self._columns(nextafter(self.series.end, inf), slice(3)))

    @property
    def start(self) -> float:
        """The time of the first sample."""
        return (
            self._blocks.starts[0] if self._blocks else self._marks[0].time if self._marks else inf
        )

    @property
    def end(self) -> float:
        """The time of the last."""
        return self._screen.time

    def samples(self, since: float = -inf) -> Array:
        """The times and the values, whether believed or not. An invalid one is NaN."""
        return self._columns(since, slice(2))

    def add(self, readings: Iterable[Reading], replacing_from: float = inf) -> float:
        """Take samples in any order; those held from `replacing_from` on are dropped first.
        Returns the time from which the load, or the doubt about it, may have changed."""
        pairs = ((r.time, r.value if self._is_valid(r.value) else math.nan) for r in readings)
        new = np.fromiter(pairs, (float, 2)).T
        if (since := min(replacing_from, float(new[0].min(initial=inf)))) <= self.end:
            held = self.samples(since)
            held = held[:, held[0] < replacing_from]
            new = new[:, ~np.isin(new[0], held[0])]  # the first value counts
            since = min(replacing_from, float(new[0].min(initial=inf)))
            new = np.hstack([held[:, held[0] >= since], new])
        if since == inf:
            return since
        new = new[:, np.unique(new[0], return_index=True)[1]]
        appended = replacing_from == inf and since > self.end > -inf
        if appended and (since > self._voted or np.isnan(new[1]).all()):
            return min(since, self._take(new))
        self._screen_again(since, new)
        return self._unsettled_from(since)

    def doubt(self, time: float) -> Doubt:
        if not (mark := self._mark_at(time)):
            return Doubt() if self.load.kind.amount else Doubt(inf, None, True, Fault.ABSENT)
        sampled, _, _, trusted, interval, failed, leap, code, returned, settled_at = mark
        age, leapt_at, alarm = time - trusted, sampled if leap else None, ALARMS[int(code)]
        if not failed and (age < 0.9 * interval or self.load.kind.amount):
            age = WEATHER * max(1 - (time - returned) / RECOVERY, 0)
            return Doubt(age, leapt_at, False, alarm, settled_at)
        absent = time - sampled > max(6 * interval, DAY)
        blind = bool(failed or absent)
        return Doubt(age, leapt_at, blind, Fault.ABSENT if absent else alarm, settled_at)

    def turning_points(self, after: float) -> list[float]:
        """The times of the later samples with which its alarm changed, and of the newest."""
        times, alarms = self._columns(nextafter(after, inf), slice(0, _ALARM + 1, _ALARM))
        turns = np.ones(len(times), bool)
        turns[1:-1] = alarms[1:-1] != alarms[:-2]
        return times[turns].tolist()

    def _mark_at(self, time: float) -> _Mark | None:
        """That of the last sample up to a time."""
        if at := bisect_right(self._marks, time, key=_time):
            return self._marks[at - 1]
        if time < self.start or not self._blocks:
            return None
        table = self._blocks[self._blocks.number(time)].table
        return _Mark._make(table[:, table[0].searchsorted(time, "right") - 1].tolist())

    def _columns(self, since: float, fields: slice) -> Array:
        """Those fields of the marks from a time on. The first must be their time."""
        newest = self._marks[bisect_left(self._marks, since, key=_time) :]
        found = _table(newest)[fields]
        if self._blocks and since <= self._checkpoints[0][1].screen.time:
            numbers = range(self._blocks.number(since), len(self._blocks))
            found = np.hstack([*(self._blocks[n].table[fields].copy() for n in numbers), found])
        return found[:, found[0].searchsorted(since) :]

    def _resume(self, state: _State, count: int = 0) -> None:
        """Go on from a state that has so many of the newest marks behind it."""
        del self._marks[count:]
        self._checkpoints = [
            *(each for each in self._checkpoints if each[0] < count),
            (count, state),
        ]
        self._previous = self._screen = state.screen
        self._returned, self._voted = state.returned, state.voted

    def _screen_again(self, since: float, new: Array) -> None:
        """Make these the samples from a time on. A later block is kept as it is if its samples
        are the same, and the screening comes to it in the same state."""
        voting = since <= self._voted
        usable = [each for each in self._checkpoints if each[1].screen.time < since and not voting]
        number = len(self._blocks) if usable else 0 if voting else self._blocks.number(since)
        count, state = usable[-1] if usable else (0, None)
        if not (state or voting):
            state = _STATE.validate_json(self._blocks[number].head[0]) if number else None
        start = nextafter(state.screen.time, inf) if state else -inf
        held = self.samples(start)
        samples = np.hstack([held[:, held[0] < since], new])
        later = [] if usable else self._blocks.cut(number)
        self._resume(state or _fresh(samples), count)
        self.series.forget_from(start)
        for packed in later:
            (before, after), table = Block.unpack(packed)
            first = samples[0].searchsorted(table[0, 0])
            self._take(samples[:, :first])
            samples, size = samples[:, first:], table.shape[1]
            state = _State(self._screen, self._returned, self._voted)
            if _text(state) == before and np.array_equal(samples[:, :size], table[:2], True):
                self._pack(len(self._marks), state)
                self._blocks.append(float(table[0, 0]), packed)
                self._resume(_STATE.validate_json(after))
                self._accept(table)
                samples = samples[:, size:]
        self._take(samples)

    def _take(self, samples: Array) -> float:
        """Screen samples that are later than its last. Returns the earliest time they settled."""
        settled = inf
        for first in range(0, samples.shape[1], BLOCK):
            done = max(len(self._marks) - 1, 0)  # the last may turn out to be a spike
            settled = min(settled, self._check(samples[:, first : first + BLOCK]))
            table = _table(self._marks[done:])
            if not table[2, 0]:
                self.series.forget_from(table[0, 0])
            self._accept(table[:, table[0] > self.series.end])
            room = len(self._marks) - BLOCK // 4
            if full := [each for each in self._checkpoints if BLOCK <= each[0] <= room]:
                self._pack(*full[-1])
        return settled

    def _accept(self, table: Array) -> None:
        self.series.extend(*table[:2, table[2] > 0])

    def _pack(self, count: int, state: _State) -> None:
        """Make a block of so many of the newest marks."""
        if count:
            head = _text(self._checkpoints[0][1]), _text(state)
            block = Block(head, _table(self._marks[:count]))
            self._blocks.append(self._marks[0].time, block.packed())
            del self._marks[:count]
            later = ((behind - count, each) for behind, each in self._checkpoints if behind > count)
            self._checkpoints = [(0, state), *later]

    def _check(self, samples: Array) -> float:
        load, marks, previous, screen = self.load, self._marks, self._previous, self._screen
        settled = inf
        for time, value in samples.T.tolist():
            if screen.leap and _refutes(previous, screen, time, value):
                settled = min(settled, screen.time)
                screen = self._drop_spike(previous, screen, time)
            previous, screen = screen, screen.after(load, time, value)
            if screen.trusted == time and (previous.leap or previous.trusted < previous.time):
                settled = min(settled, self._settle(previous, screen))
            marks.append(self._mark(previous, screen, value))
            if len(marks) >= self._checkpoints[-1][0] + CHECKPOINT_EVERY and self._is_final(screen):
                state = _State(screen, self._returned, self._voted)
                self._checkpoints.append((len(marks), state))
        self._previous, self._screen = previous, screen
        return settled

    def _is_final(self, screen: Screen) -> bool:
        """Whether no later sample can change the marks so far."""
        return not screen.leap and (screen.trusted == screen.time or not self.load.kind.vital)

    def _unsettled_from(self, changed: float) -> float:
        """The start of the doubt that the samples from a time on settle, or may have settled."""
        since = changed
        while mark := self._mark_at(nextafter(since, -inf)):
            if not (mark.leap or mark.trusted < mark.time or mark.settled_at >= changed):
                break
            since = mark.time
        return since

    def _mark(self, previous: Screen, screen: Screen, value: float) -> _Mark:
        gap = screen.trusted - previous.trusted
        if gap > WEATHER and gap > 6 * previous.interval and self.load.kind.seasonal:
            self._returned = screen.time
        alarm = ALARMS.index(screen.alarm)
        return _Mark(
            screen.time, value, not screen.fault, screen.trusted, screen.interval, screen.failed,
            screen.leap, alarm, self._returned,
        )  # fmt: skip

    def _drop_spike(self, before: Screen, spike: Screen, now: float) -> Screen:
        """The load before it holds, as if the sample had been missed."""
        self._marks[-1] = self._marks[-1]._replace(
            accepted=False, trusted=before.trusted, leap=False, settled_at=now
        )
        return before._replace(time=spike.time, gaps=spike.gaps, leap=False)

    def _settle(self, previous: Screen, screen: Screen) -> float:
        """A sound sample confirms a leap before it. It also shows that a flat line was true, if
        the level goes on from there: a gauge that is freed leaps to where the level has got to.
        Returns the time from which it settles anything."""
        marks, step = self._marks, abs(screen.value - previous.value)
        if previous.leap:
            marks[-1] = marks[-1]._replace(leap=False, settled_at=screen.time)
            return previous.time
        gentle = step <= 2 * max(previous.still.pace, screen.resolution)
        if not (gentle and self.load.kind.vital and previous.time == previous.hover.until):
            return inf
        first = len(marks)
        while first and marks[first - 1].trusted < marks[first - 1].time:
            first -= 1
            true = marks[first]._replace(trusted=marks[first].time, failed=False)
            marks[first] = true._replace(settled_at=screen.time)
        return marks[first].time if first < len(marks) else screen.time


def _fresh(samples: Array) -> _State:
    """The state before the first of these."""
    times, values = samples[:, np.flatnonzero(~np.isnan(samples[1]))[:VOTERS]].tolist()
    value, start = median_high(values or [math.nan]), min(samples[0, :1].tolist(), default=0.0)
    voted = times[-1] if len(times) == VOTERS else inf
    return _State(Screen(value, value, value, trusted=start), -inf, voted)


def _text(state: _State) -> str:
    return _STATE.dump_json(state).decode()


def _table(marks: list[_Mark]) -> Array:
    return np.fromiter(chain.from_iterable(marks), float).reshape(-1, len(_Mark._fields)).T


def _refutes(before: Screen, leapt: Screen, time: float, value: float) -> bool:
    """Whether a sample is back where the load stood before its leap."""
    nearer = abs(value - before.value) < abs(value - leapt.value) / 3
    return nearer and not before.is_leap(time, value)


Loads = Iterable[Reading] | dict[str, Gauge]  # as they were read, or already screened


def gauges(dam: Dam, readings: Loads = ()) -> dict[str, Gauge]:
    """A gauge for each of the dam's loads, with its share of `readings`."""
    if isinstance(readings, dict):
        return readings
    found = {name: Gauge(load, dam.alarms.is_valid) for name, load in dam.loads.measured.items()}
    own: dict[str, list[Reading]] = {channel: [] for channel in dam.loads.channels.values()}
    for reading in readings:
        if reading.channel in own:
            own[reading.channel].append(reading)
    for gauge in found.values():
        gauge.add(own[gauge.load.channel])
    return found
