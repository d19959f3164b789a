"""The checks of one sample of a load: range, rate of change, spike and flat line (QARTOD)."""

import math
from enum import StrEnum
from typing import NamedTuple

from damwatch.loads import Load
from damwatch.quality.debounce import CHATTER, Debounce
from damwatch.quality.flatline import GaugeFlatLine
from damwatch.quality.gaps import usual_interval, with_gap
from damwatch.records import DAY

FLICKER = 2500  # a gauge's range over the span of its converter's noise
METRE = {"m": 1.0, "cm": 100.0, "mm": 1000.0, "ft": 3.28}


class Fault(StrEnum):
    INVALID = "gives no valid number"
    NEGATIVE = "reads below zero"
    OUT_OF_RANGE = "is outside its range"
    ZERO = "reads zero"
    IMPOSSIBLE = "has leapt to an impossible value"
    STUCK = "is stuck"
    CHATTERS = "chatters: it keeps failing and coming back"
    ABSENT = "has stopped reporting"


class Screen(NamedTuple):
    """What the samples up to one of them have shown."""

    value: float  # the last accepted
    low: float
    high: float
    trusted: float  # the time of the last sample beyond doubt
    time: float = -math.inf
    gaps: tuple[float, ...] = ()
    interval: float = math.inf
    fault: Fault | None = None  # of this sample
    faults: Debounce = Debounce()
    alarm: Fault | None = None  # what the gauge is in alarm for
    resolution: float = math.inf
    still: GaugeFlatLine = GaugeFlatLine()  # at exactly one value
    hover: GaugeFlatLine = GaugeFlatLine()  # within a digit of one
    change: float = 0.0  # the mean between samples, over the last twenty or so
    leap: bool = False  # only the next sample tells a flood from a glitch

    @property
    def failed(self) -> bool:
        return self.faults.run >= 2 or self.fault is Fault.STUCK

    def after(self, load: Load, time: float, value: float) -> "Screen":
        """`value` is NaN where the logger gave no valid number."""
        gaps = with_gap(self.gaps, time - self.time) if self.time > -math.inf else ()
        if fault := self._implausible(load, time, value):
            interval = usual_interval(gaps)
            found = self._replace(time=time, gaps=gaps, interval=interval, fault=fault, leap=False)
        else:
            found = self._accept(load, time, value, gaps)
        faults = self.faults.after(time, found.fault is not None)
        if faults is self.faults:  # no fault of late
            return found
        if faults.bursts == 1 and faults.clean == 1 and self.faults.run < CHATTER:
            faults = faults._replace(bursts=2)  # so brief a fault is likely to come back
        found = found._replace(faults=faults)
        alarm = Fault.CHATTERS if faults.chatters else found.fault if found.failed else self.alarm
        return found._replace(alarm=alarm if faults.active else None)

    def is_leap(self, time: float, value: float) -> bool:
        intervals = max((time - self.trusted) / self.interval, 1) if self.gaps else math.inf
        usual = max(self.still.pace, self.change)
        return abs(value - self.value) > 6 * usual * intervals + self._span / 10

    @property
    def _span(self) -> float:
        return self.high - self.low

    def _accept(self, load: Load, time: float, value: float, gaps: tuple[float, ...]) -> "Screen":
        change, low, high = abs(value - self.value), min(self.low, value), max(self.high, value)
        resolution = min(self.resolution, change) if change > 1e-9 else self.resolution
        trusted, fault, still, hover, leap = time, None, self.still, self.hover, False
        if not load.kind.amount:
            # A stuck float still has a live converter behind it, whose last digit may flicker.
            flicker = max(3 * resolution, (high - low) / FLICKER)
            still, hover = still.after(time, value, resolution), hover.after(time, value, flicker)
            for line, step in (still, resolution), (hover, flicker):
                doubted, stuck = line.judge(step) if line.repeats else (False, False)
                trusted = min(trusted, line.since) if doubted else trusted
                fault = Fault.STUCK if stuck else fault
            leap = 10 * change > self._span > 0 and self.is_leap(time, value)
        return Screen(
            value, low, high, trusted, time, gaps, usual_interval(gaps), fault, self.faults,
            self.alarm, resolution, still, hover, self.change + (change - self.change) / 20, leap,
        )  # fmt: skip

    def _implausible(self, load: Load, time: float, value: float) -> Fault | None:
        if math.isnan(value):
            return Fault.INVALID
        if load.range and not load.range[0] <= value <= load.range[1]:
            return Fault.OUT_OF_RANGE
        if load.kind.amount:
            return Fault.NEGATIVE if value < 0 else None
        if self.low <= value <= self.high:
            return None
        change, leeway = value - self.value, 10 * self.still.pace
        if load.kind.name == "level":
            metre = METRE.get(load.unit, 1.0)
            if abs(value) < 0.1 * metre < self.low and -change > leeway + 0.5 * metre:
                return Fault.ZERO
            leeway += max(10 * metre, self._span / 2) + 3 * metre * (time - self.trusted) / DAY
            # A flood may pass any record, so a rise must also more than double the reading.
            leeway = max(3 * leeway, abs(self.value)) if change > 0 else leeway
        elif load.kind.name == "temperature":
            beyond = max(value - self.high, self.low - value) > max(12, 0.3 * self._span)
            leeway = max(15, leeway / 2) if beyond else math.inf
        else:
            return None
        return Fault.IMPOSSIBLE if abs(change) > leeway else None
