"""An engineer's fixed and rate limits. They need no model and no loads."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from damwatch.dam import Instrument
from damwatch.detect.movement import Movement, Rate, Size
from damwatch.quality.debounce import Debounce
from damwatch.records import DAY, HOUR, Severity

MEMORY = 3 * DAY  # a limit that is passed again within this stays in alarm for longer


class Breach(NamedTuple):
    severity: Severity
    side: str  # high, low or rate
    limit: float
    excess: float  # below zero where the reading is back within the limit

    @property
    def name(self) -> str:
        return f"{self.severity} {self.side}"


class Breaches(NamedTuple):
    severity: Severity
    worst: Breach
    sizes: dict[str, Size]  # the excess over each limit that has been passed in this alarm
    rate: Rate | None
    chatters: bool


@dataclass
class Limits:
    hours: list[tuple[float, float, float]] = field(default_factory=list)  # time, low, high
    last: float | None = None
    jitter: float = 0.0  # the usual change between readings, which sets the deadband
    warning: Debounce = field(default_factory=Debounce)  # active while any limit is in alarm
    critical: Debounce = field(default_factory=Debounce)
    passed: dict[str, Movement] = field(default_factory=dict)

    def update(
        self, instrument: Instrument, time: float, value: float, dated: bool = True
    ) -> Breaches | None:
        """What is in alarm. A reading whose date cannot be trusted has no rate."""
        has_rate = dated and (instrument.warning.rate or instrument.critical.rate)
        rate, jitter = self._rate(time, value) if has_rate else 0.0, self.jitter
        if self.last is not None:  # one leap must not leave a deadband too wide to come back in
            change = abs(value - self.last)
            self.jitter = 0.9 * jitter + 0.1 * min(change, 3 * jitter) or change
        self.last = value
        breaches = _breaches(instrument, value, rate)
        out = [each for each in breaches if each.excess > 0 or self._is_near(each, jitter)]
        self.warning = self.warning.after(time, bool(out), memory=MEMORY)
        critical = any(each.severity == "critical" for each in out)
        self.critical = self.critical.after(time, critical, memory=MEMORY)
        if not (self.warning.active or self.critical.active):
            self.passed = {}
            return None
        for each in out:
            scale = min(3 * jitter or each.excess, _tenth(each))
            self.passed.setdefault(each.name, Movement(scale))
        breaches = [each for each in breaches if each.name in self.passed]
        if not breaches:  # those limits have left the settings
            self.warning, self.critical, self.passed = Debounce(), Debounce(), {}
            return None
        sizes = {b.name: self.passed[b.name].update(time, max(b.excess, 0)) for b in breaches}
        worst = next((each for each in breaches if each.excess > 0), breaches[-1])
        growth = None if worst.side == "rate" else self.passed[worst.name].rate
        severity: Severity = "critical" if self.critical.active else "warning"
        return Breaches(severity, worst, sizes, growth, self.warning.chatters)

    def _is_near(self, breach: Breach, jitter: float) -> bool:
        """Within the deadband of a limit that is in alarm."""
        deadband = breach.limit / 5 if breach.side == "rate" else min(jitter / 2, _tenth(breach))
        alarm = self.critical if breach.severity == "critical" else self.warning
        return alarm.active and breach.name in self.passed and breach.excess > -deadband

    def _rate(self, time: float, value: float) -> float:
        """The movement within the last day, or a day's share of that since an older reading.
        Scaling a short interval up to a day would turn scatter into speed."""
        recent = [hour for hour in self.hours if hour[0] >= time - DAY] or self.hours[-1:]
        rates = [
            max(value - low, high - value) / max((time - at) / DAY, 1) for at, low, high in recent
        ]
        low = high = value
        if recent and recent[-1][0] // HOUR == time // HOUR:
            _, low, high = recent.pop()
        self.hours = [*recent, (time, min(low, value), max(high, value))]
        return max(rates, default=0.0)


def _tenth(breach: Breach) -> float:
    """Of the limit: what is more than that is no scatter, however restless the readings."""
    return abs(breach.limit) / 10 or inf


def _breaches(instrument: Instrument, value: float, rate: float) -> list[Breach]:
    """How a reading stands to each limit that is set, the gravest first."""
    found = []
    for severity in "critical", "warning":
        limit = getattr(instrument, severity)
        if limit.high is not None:
            found.append(Breach(severity, "high", limit.high, value - limit.high))
        if limit.low is not None:
            found.append(Breach(severity, "low", limit.low, limit.low - value))
        if limit.rate:
            found.append(Breach(severity, "rate", limit.rate, rate - limit.rate))
    return found
