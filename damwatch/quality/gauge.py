"""The gauge of a load: which of its samples to believe, and what is in doubt at a given time."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from itertools import islice
from statistics import median_high
from typing import NamedTuple

from damwatch.dam import Dam
from damwatch.loads import Load
from damwatch.loads.series import LoadSeries
from damwatch.model.calibration import WEATHER
from damwatch.quality.screen import Fault, Screen
from damwatch.records import DAY, Reading

VOTERS = 5  # first samples, whose median is the value that the very first is checked against
CHECKPOINT_EVERY = 100  # samples
RECOVERY = 30 * DAY  # for which the concrete still shows the weather that a thermometer missed


class Doubt(NamedTuple):
    """What is not known of a load at a time. All is zero when it is known."""

    age: float = 0.0  # seconds since the last trusted sample, once a newer one is due
    leapt_at: float | None = None  # the time of a leap that is not confirmed
    blind: bool = False  # the gauge has failed or is absent
    fault: Fault | None = None  # what the gauge is in alarm for
    settled_at: float = 0.0  # the later sample that settled a doubt about this time


class _Mark(NamedTuple):
    """What `doubt` needs of a sample's screen."""

    trusted: float
    interval: float
    failed: bool
    leap: bool
    alarm: Fault | None
    returned: float  # the end of the last outage
    settled_at: float = 0.0


class Gauge:
    """Its state depends on which samples count, never on the order in which they came."""

    def __init__(self, load: Load, is_valid: Callable[[float], bool]) -> None:
        self.load, self.series, self._is_valid = load, LoadSeries(load.name), is_valid
        self.times: list[float] = []
        self._values: list[float] = []
        self._marks: list[_Mark] = []
        # Screens with nothing left to settle, by the number of samples behind them.
        self._checkpoints: list[tuple[int, Screen]] = []
        self._rewind(0, math.inf)

    def add(self, readings: Iterable[Reading], replacing_from: float = math.inf) -> float:
        """Take samples in any order; those held from `replacing_from` on are dropped first.
        Returns the time from which the load, or the doubt about it, may have changed."""
        since, kept = replacing_from, bisect_left(self.times, replacing_from)
        del self.times[kept:], self._values[kept:]
        for _, time, value, *_ in readings:
            at = bisect_left(self.times, time)
            if at == len(self.times) or self.times[at] != time:  # the first value counts
                self.times.insert(at, time)
                self._values.insert(at, value if self._is_valid(value) else math.nan)
                since = min(since, time)
        if since == math.inf:
            return since
        first = bisect_left(self.times, since)
        voters = self._voters(first)
        if first < len(self._marks) or replacing_from < math.inf or len(voters) < VOTERS:
            self._rewind(first if len(voters) == VOTERS else 0, since)
            self._screen()
            return self._unsettled_from(first, since)
        return min(since, self._screen())

    def doubt(self, time: float) -> Doubt:
        at = bisect_right(self.times, time) - 1
        if at < 0:
            return Doubt() if self.load.kind.amount else Doubt(math.inf, None, True, Fault.ABSENT)
        trusted, interval, failed, leap, alarm, returned, settled_at = self._marks[at]
        age, leapt_at = time - trusted, self.times[at] if leap else None
        if not failed and (age < 0.9 * interval or self.load.kind.amount):
            age = WEATHER * max(1 - (time - returned) / RECOVERY, 0)
            return Doubt(age, leapt_at, False, alarm, settled_at)
        absent = time - self.times[at] > max(6 * interval, DAY)
        return Doubt(age, leapt_at, failed or absent, Fault.ABSENT if absent else alarm, settled_at)

    def turning_points(self, after: float) -> list[float]:
        """The times of the later samples with which its alarm changed, and of the newest."""
        marks, start = self._marks, bisect_right(self.times, after)
        return [
            self.times[at]
            for at in range(start, len(marks))
            if marks[at].alarm != marks[at - 1].alarm or at in (start, len(marks) - 1)
        ]

    def _voters(self, end: int) -> list[float]:
        valid = (self._values[at] for at in range(end) if not math.isnan(self._values[at]))
        return list(islice(valid, VOTERS))

    def _rewind(self, first: int, since: float) -> None:
        """Go back to the last checkpoint before a sample."""
        while self._checkpoints and self._checkpoints[-1][0] > first:
            self._checkpoints.pop()
        value = median_high(self._voters(len(self.times)) or [math.nan])
        fresh = Screen(value, value, value, trusted=min(self.times[:1], default=0.0))
        start, screen = self._checkpoints[-1] if self._checkpoints else (0, fresh)
        self._last = screen, screen
        del self._marks[start:]
        self.series.forget_from(min([since, *self.times[start : start + 1]]))

    def _screen(self) -> float:
        """Screen the samples that have no mark. Returns the earliest time that they settled."""
        (previous, screen), settled = self._last, math.inf
        for at in range(len(self._marks), len(self.times)):
            time, value = self.times[at], self._values[at]
            if screen.leap and _refutes(previous, screen, time, value):
                settled = min(settled, screen.time)
                screen = self._drop_spike(previous, screen, time)
            previous, screen = screen, screen.after(self.load, time, value)
            if screen.trusted == time and (previous.leap or previous.trusted < previous.time):
                settled = min(settled, self._settle(previous, screen))
            self._marks.append(self._mark(previous, screen))
            if not screen.fault:
                self.series.append(time, value)
            if screen.trusted == time and not screen.leap and at >= self._next_checkpoint:
                self._checkpoints.append((at + 1, screen))
        self._last = previous, screen
        return settled

    @property
    def _next_checkpoint(self) -> int:
        return (self._checkpoints[-1][0] if self._checkpoints else 0) + CHECKPOINT_EVERY

    def _unsettled_from(self, first: int, since: float) -> float:
        """The start of the doubt that the samples from `first` on settle, or may have settled."""
        changed = since
        for at in reversed(range(first)):
            mark = self._marks[at]
            if not (mark.leap or mark.trusted < self.times[at] or mark.settled_at >= changed):
                break
            since = self.times[at]
        return since

    def _mark(self, previous: Screen, screen: Screen) -> _Mark:
        returned = self._marks[-1].returned if self._marks else -math.inf
        gap = screen.trusted - previous.trusted
        if self.load.kind.seasonal and gap > max(6 * previous.interval, WEATHER):
            returned = screen.time
        failed, leap = screen.failed, screen.leap
        return _Mark(screen.trusted, screen.interval, failed, leap, screen.alarm, returned)

    def _drop_spike(self, before: Screen, spike: Screen, now: float) -> Screen:
        """The load before it holds, as if the sample had been missed."""
        self.series.forget_from(spike.time)
        self._marks[-1] = self._marks[-1]._replace(
            trusted=before.trusted, leap=False, settled_at=now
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
            return math.inf
        first = len(marks)
        while first and marks[first - 1].trusted < self.times[first - 1]:
            first -= 1
            true = marks[first]._replace(trusted=self.times[first], failed=False)
            marks[first] = true._replace(settled_at=screen.time)
        return self.times[first]


def _refutes(before: Screen, leapt: Screen, time: float, value: float) -> bool:
    """Whether a sample is back where the load stood before its leap."""
    nearer = abs(value - before.value) < abs(value - leapt.value) / 3
    return nearer and not before.is_leap(time, value)


def gauges(dam: Dam, readings: Iterable[Reading] = ()) -> dict[str, Gauge]:
    """A gauge for each of the dam's loads, with its share of `readings`."""
    found = {name: Gauge(load, dam.alarms.is_valid) for name, load in dam.loads.measured.items()}
    own: dict[str, list[Reading]] = {channel: [] for channel in dam.loads.channels.values()}
    for reading in readings:
        if reading.channel in own:
            own[reading.channel].append(reading)
    for gauge in found.values():
        gauge.add(sorted(own[gauge.load.channel], key=lambda reading: reading.time))
    return found
