"""The gauge of a load: which of its values to believe, and how old the last good one is."""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from damwatch.dam import Dam
from damwatch.model.calibration import WEATHER
from damwatch.model.loads import SPIN_UP, Load
from damwatch.records import DAY, HOUR, Reading

REWIND = 100  # samples that can be screened again at once, when a late one comes before them
DOUBTED, STUCK = 1e-2, 1e-7  # the chance that a working gauge would repeat itself so long

HANGOVER = 30 * DAY
FAST = 5  # times its resolution, from one sample to the next


class Screen(NamedTuple):
    """What the samples up to one of them have shown."""

    time: float = -math.inf
    trusted: float = -math.inf  # the time of the last sample beyond doubt
    interval: float = math.inf
    fault: str | None = None
    faults: int = 0  # in a row
    sound: int = 0
    value: float = math.nan  # the last accepted
    since: float = -math.inf  # when it was first read
    repeats: int = 0
    low: float = math.inf
    high: float = -math.inf
    pace: float = 0.0  # the usual change between samples, of late
    resolution: float = math.inf
    longest_rest: float = 0.0
    cadence: float = 0.0  # the usual time between changes, of late
    leapt: bool = False  # a flood or a glitch: only the next sample can tell

    @property
    def failed(self) -> bool:
        return self.faults >= 2 or self.fault == "is stuck"


class Staleness(NamedTuple):
    age: float  # 0 while no newer sample is due
    blind: bool  # the load can no longer be said to be known
    failed: bool
    leapt: bool = False


class Gauge:
    """Its state depends on which samples have come, never on their order."""

    def __init__(self, load: str, dam: Dam, readings: Sequence[Reading]) -> None:
        self.name, self.channel, self.load = load, dam.loads.channels[load], Load(load)
        self._is_valid = dam.alarms.is_valid
        self._range = dam.loads.level_range if load == "level" else None
        self.times: list[float] = []
        self._values: list[float] = []
        self._marks: list[tuple[float, float, bool, bool]] = []  # as in Screen
        self._screens: deque[Screen] = deque(maxlen=REWIND + 1)
        self._settled = 0
        self._returns: list[float] = []  # of a thermometer, after an outage
        for reading in sorted(readings, key=lambda reading: (reading.time, reading.id)):
            self._insert(reading)
        # The time of the last to arrive, not the latest time: one wrong date must not hold it.
        arrivals = ((reading.id, reading.time) for reading in readings)
        _, self.horizon = max(arrivals, default=(0, -math.inf))
        self.settle()

    def add(self, reading: Reading) -> Screen | None:
        """Take a sample. The result is None for one that is far behind the others."""
        self.horizon, at = reading.time, self._insert(reading)
        if at is None or len(self.times) - at > REWIND:
            return None
        self.settle()
        return self._screens[at - len(self.times)]

    def staleness(self, time: float) -> Staleness:
        at = bisect_right(self.times, time) - 1
        mark = self._marks[at] if at >= 0 else (-math.inf, 0.0, False, False)
        trusted, interval, failed, leapt = mark
        age = time - trusted
        if age < 0.9 * interval or (self.name == "rainfall" and not failed):
            # A rain gauge may speak only of rain.
            return Staleness(self._hangover(time), False, False, leapt)
        absent = at < 0 or time - self.times[at] > max(6 * interval, DAY)
        return Staleness(age, failed or absent, failed)

    def _hangover(self, time: float) -> float:
        """The concrete remembers the weather that a failed thermometer missed, for a month."""
        at = bisect_right(self._returns, time)
        return WEATHER * max(1 - (time - self._returns[at - 1]) / HANGOVER, 0) if at else 0.0

    def settle(self) -> Load:
        """Screen what is new, and all that a late sample came before."""
        first, undone = self._settled, len(self._marks) - self._settled
        if first == len(self.times):
            return self.load
        if undone >= len(self._screens):
            first, undone = 0, len(self._screens)
        for _ in range(undone):
            self._screens.pop()
        del self._marks[first:]
        self.load.forget_from(self.times[first])
        del self._returns[bisect_left(self._returns, self.times[first]) :]
        screen = self._screens[-1] if self._screens else Screen()
        for time, value in zip(self.times[first:], self._values[first:], strict=True):
            last, screen = screen, self._screen(screen, time, value)
            outage = max(6 * last.interval, WEATHER) < screen.trusted - last.trusted < math.inf
            if outage and self.name == "temperature":
                self._returns.append(time)
            self._screens.append(screen)
            self._marks.append((screen.trusted, screen.interval, screen.failed, screen.leapt))
            if not screen.fault:
                self.load.append(time, value)
        self._settled = len(self.times)
        return self.load

    def _insert(self, reading: Reading) -> int | None:
        at = bisect_left(self.times, reading.time)
        if at < len(self.times) and self.times[at] == reading.time:
            return None  # the first value counts
        self.times.insert(at, reading.time)
        self._values.insert(at, reading.value)
        self._settled = min(self._settled, at)
        return at

    def _screen(self, last: Screen, time: float, value: float) -> Screen:
        gap = time - last.time
        # Quick to follow a shorter interval, slow to take a gap for the rule.
        interval = gap if gap < last.interval else min(gap, 1.1 * last.interval)
        if fault := self._implausible(last, time, value):
            refused = last._replace(time=time, interval=interval, leapt=False)
            return refused._replace(fault=fault, faults=last.faults + 1, sound=0)
        if value == last.value and self.name != "rainfall":
            return self._repeated(last._replace(time=time, interval=interval, leapt=False))
        pace, resolution, rest = last.pace, last.resolution, last.longest_rest
        cadence, leapt = last.cadence, False
        if (change := abs(value - last.value)) > 1e-9:
            cadence += 0.3 * (min(time - last.since, 4 * cadence or math.inf) - cadence)
            seasoned = self.name != "rainfall" and last.sound and time > self.times[0] + SPIN_UP
            leapt = (
                bool(seasoned) and change > 6 * pace * gap / interval + (last.high - last.low) / 10
            )
            resolution, step = min(resolution, change), change / (last.repeats + 1)
            if last.repeats and change <= 5 * max(pace, resolution):  # so the rest was real
                rest = max(rest, last.time - last.since)
            pace += (0.3 if step > pace else 0.6) * (step - pace)
        low, high = min(last.low, value), max(last.high, value)
        accepted = value, time, 0, low, high, pace, resolution, rest, cadence, leapt
        return Screen(time, time, interval, None, 0, last.sound + 1, *accepted)

    def _repeated(self, screen: Screen) -> Screen:
        """A reservoir that was moving fast does not stop dead. A slow one may rest, but not for
        much longer than it ever has."""
        repeats, steps = screen.repeats + 1, screen.pace / screen.resolution
        rest = screen.time - screen.since
        unusual = steps >= FAST or rest > max(1.5 * screen.longest_rest, DAY)
        # A logger may repeat a day's value every hour, which is one repeat and not twenty-four.
        due = min(repeats, rest / screen.cadence) if screen.cadence else repeats
        chance = (1 + steps) ** -due if unusual and due >= 0.99 else 1.0
        stuck = chance < STUCK and due >= 2.5 and rest >= 2 * HOUR
        return screen._replace(
            trusted=screen.since if chance < DOUBTED else screen.time,
            fault="is stuck" if stuck else None,
            faults=0,
            sound=0 if stuck else screen.sound + 1,
            repeats=repeats,
        )

    def _implausible(self, last: Screen, time: float, value: float) -> str | None:
        if not self._is_valid(value):
            return "gives no valid number"
        if self.name == "rainfall":
            return "reads below zero" if value < 0 else None
        if self._range and not self._range[0] <= value <= self._range[1]:
            return "is outside its range"
        change, span, leeway = value - last.value, last.high - last.low, 10 * last.pace
        if self.name == "level":
            if abs(value) < 0.1 < last.low and not abs(change) <= leeway + 0.5:
                return "reads zero"
            # A flood may pass any record: only a change that no reservoir can make is refused.
            leeway += max(10, span / 2) + 3 * (time - last.trusted) / DAY
            leeway *= 3 if change > 0 else 1
        else:
            beyond = max(value - last.high, last.low - value) > max(12, 0.3 * span)
            leeway = max(15, leeway / 2) if beyond else math.inf
        return "has leapt to an impossible value" if abs(change) > leeway else None


def gauges(dam: Dam, readings: Iterable[Reading]) -> dict[str, Gauge]:
    """A gauge for each of the dam's loads, with its share of `readings`."""
    by_channel: dict[str, list[Reading]] = {channel: [] for channel in dam.loads.channels.values()}
    for reading in readings:
        if reading.channel in by_channel:
            by_channel[reading.channel].append(reading)
    return {load: Gauge(load, dam, by_channel[name]) for load, name in dam.loads.channels.items()}
