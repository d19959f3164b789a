"""The gauge of a load: which of its values to believe, and how old the last good one is."""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from damwatch.dam import Dam
from damwatch.loads.series import SPIN_UP, LoadSeries
from damwatch.model.calibration import WEATHER
from damwatch.monitor.rest import Rest
from damwatch.records import DAY, Reading

REWIND = 100  # samples that can be screened again at once, when a late one comes before them
HANGOVER = 30 * DAY
FLICKER = 2500  # its range over the span of a converter's noise


class Screen(NamedTuple):
    """What the samples up to one of them have shown."""

    time: float = -math.inf
    trusted: float = -math.inf  # the time of the last sample beyond doubt
    interval: float = math.inf
    fault: str | None = None
    faults: int = 0  # in a row
    sound: int = 0
    value: float = math.nan  # the last accepted
    low: float = math.inf
    high: float = -math.inf
    resolution: float = math.inf
    still: Rest = Rest()  # at exactly one value
    hover: Rest = Rest()  # within a digit of one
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
        self.name, self.channel, self.load = load, dam.loads.channels[load], LoadSeries(load)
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

    def settle(self) -> LoadSeries:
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
            return last._replace(
                time=time,
                interval=interval,
                fault=fault,
                faults=last.faults + 1,
                sound=0,
                leapt=False,
            )
        low, high, change = min(last.low, value), max(last.high, value), abs(value - last.value)
        resolution = min(last.resolution, change) if change > 1e-9 else last.resolution
        leapt = False
        if self.name != "rainfall" and last.sound and time > self.times[0] + SPIN_UP:
            leapt = change > 6 * last.still.pace * gap / interval + (last.high - last.low) / 10
        # A stuck float still has a live converter behind it, whose last digit may flicker.
        grains = resolution, max(3 * resolution, (high - low) / FLICKER)
        rests = last.still.after(time, value, grains[0]), last.hover.after(time, value, grains[1])
        trusted, stuck = time, False
        for rest, grain in zip(rests, grains, strict=True):
            if rest.repeats and self.name != "rainfall":
                doubted, certain = rest.judge(grain)
                trusted, stuck = min(trusted, rest.since if doubted else time), stuck or certain
        fault, sound = ("is stuck", 0) if stuck else (None, last.sound + 1)
        accepted = value, low, high, resolution, *rests, leapt
        return Screen(time, trusted, interval, fault, 0, sound, *accepted)

    def _implausible(self, last: Screen, time: float, value: float) -> str | None:
        if not self._is_valid(value):
            return "gives no valid number"
        if self.name == "rainfall":
            return "reads below zero" if value < 0 else None
        if self._range and not self._range[0] <= value <= self._range[1]:
            return "is outside its range"
        change, span, leeway = value - last.value, last.high - last.low, 10 * last.still.pace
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
