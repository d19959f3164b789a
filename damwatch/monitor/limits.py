"""An engineer's fixed and rate limits. They need no model and no loads."""

from dataclasses import dataclass, field

from damwatch.dam import Instrument, Limit
from damwatch.monitor.ledger import Finding
from damwatch.records import DAY, HOUR, Severity

CALM_READINGS = 3


@dataclass
class Limits:
    hours: list[list[float]] = field(default_factory=list)  # of the last day: time, low, high
    last: float | None = None
    jitter: float = 0.0  # the usual change between readings, which sets the margin for clearing
    calm: int = 0

    def check(self, name: str, instrument: Instrument, time: float, value: float) -> Finding | None:
        warning, critical, unit = instrument.warning, instrument.critical, instrument.unit
        rate = self._rate(time, value) if warning.rate or critical.rate else 0.0
        if self.last is not None:  # a leap must not leave a margin too wide to come back inside
            change = abs(value - self.last)
            self.jitter = 0.9 * self.jitter + 0.1 * min(change, 3 * self.jitter) or change
        self.last = value
        margin = self.jitter / 2
        near = any(_breach(limit, value, rate / 0.8, margin) for limit in (warning, critical))
        self.calm = 0 if near else self.calm + 1
        severity: Severity = "critical" if _breach(critical, value, rate) else "warning"
        limit = getattr(instrument, severity)
        match _breach(limit, value, rate):
            case "high":
                how = f"reads {value:g} {unit}, above its {severity} limit of {limit.high:g}"
            case "low":
                how = f"reads {value:g} {unit}, below its {severity} limit of {limit.low:g}"
            case "rate":
                how = f"moved {rate:.3g} {unit} a day, past its {severity} limit of {limit.rate:g}"
            case _:
                return None
        return Finding("limit", severity, f"{name} {how}")

    @property
    def returned(self) -> bool:
        return self.calm >= CALM_READINGS

    def _rate(self, time: float, value: float) -> float:
        """The movement within the last day, or a day's share of that since an older reading.
        Scaling a short interval up to a day would turn scatter into speed."""
        earlier = [hour for hour in self.hours if hour[0] <= time]
        recent = [hour for hour in earlier if hour[0] >= time - DAY] or earlier[-1:]
        rates = [
            max(value - low, high - value) / max((time - at) / DAY, 1) for at, low, high in recent
        ]
        if recent and recent[-1][0] // HOUR == time // HOUR:
            _, low, high = recent[-1]
            recent[-1] = [time, min(low, value), max(high, value)]
        else:
            recent.append([time, value, value])
        self.hours = recent + self.hours[len(earlier) :][-25:]
        return max(rates, default=0.0)


def _breach(limit: Limit, value: float, rate: float, margin: float = 0.0) -> str | None:
    if limit.high is not None and value > limit.high - margin:
        return "high"
    if limit.low is not None and value < limit.low + margin:
        return "low"
    return "rate" if limit.rate and rate > limit.rate else None
