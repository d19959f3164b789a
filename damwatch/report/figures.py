"""What a period's readings of one channel come to: availability and extremes."""

from functools import cache
from typing import NamedTuple

import numpy as np

from damwatch.quality import verdicts
from damwatch.quality.flags import Flag, flags_of
from damwatch.quality.gauge import Gauge
from damwatch.records import YEAR
from damwatch.store import Store

MISSED = 1.5  # usual intervals, beyond which a gap has lost a reading
STRETCHES = 12
MIN_FOR_INTERVAL = 10  # with fewer readings in the period, earlier ones give the usual interval


class Extreme(NamedTuple):
    value: float
    time: float


class Compared(NamedTuple):
    """A reading that has an expected value."""

    time: float
    observed: float
    residual: float


class Series(NamedTuple):
    valid: int
    invalid: int
    interval: float | None  # the usual one
    availability: float | None  # the share of the period that is not lost to gaps
    longest_gap: float
    low: Extreme | None
    high: Extreme | None


class Figures(NamedTuple):
    """Of an instrument."""

    series: Series
    records: tuple[bool, bool]  # whether its low and its high go beyond all earlier readings
    judged: int  # readings that could have raised a behaviour alarm
    watched: float  # the share of the period that those cover
    fitted: int  # readings that its first model trained on
    outside: int  # of the judged, those outside their band
    band: float | None  # its usual width; None if no reading has an expected value
    residual: Extreme | None  # the largest, either way
    last: Compared | None


def series(time: np.ndarray, value: np.ndarray, start: float, end: float) -> Series:
    """Readings by time, with NaN for the invalid. Those before `start` only give the interval."""
    within = time >= start
    interval = _usual_interval(np.unique(time[within]), np.unique(time[~within]))
    valid = within & np.isfinite(value)
    time, value = time[valid], value[valid]
    gaps = np.diff(np.r_[start, time, end])
    availability = None if len(time) else 0.0
    if interval and (len(time) or end - start <= MISSED * interval):
        availability = float(1 - (gaps[gaps > MISSED * interval] - interval).sum() / (end - start))
    extremes = _extreme(time, value, -value), _extreme(time, value, value)
    invalid = int(within.sum()) - len(time)
    return Series(len(time), invalid, interval, availability, float(gaps.max()), *extremes)


def _usual_interval(own: np.ndarray, earlier: np.ndarray) -> float | None:
    """The median gap. Extra readings in a flood would shorten that until routine ones looked like
    losses, so a longer interval counts if it held for most of this period and of the one before."""
    if len(own) < MIN_FOR_INTERVAL:
        own = np.r_[earlier, own]
    if len(own) < 2:
        return None
    return max(float(np.median(np.diff(own))), min(_routine(own), _routine(earlier)))


def _routine(times: np.ndarray) -> float:
    """The median of the median gaps of equal stretches. An outage counts in just one of them."""
    if len(times) < MIN_FOR_INTERVAL:
        return 0.0
    edges = times.searchsorted(np.linspace(times[0], times[-1], STRETCHES + 1)[1:-1])
    stretches = np.split(np.diff(times), edges)
    return float(np.median([np.median(gaps) for gaps in stretches if len(gaps)]))


def of_load(store: Store, gauge: Gauge, start: float, end: float) -> Series:
    time, value = load_values(store, gauge, start - YEAR, end)
    return series(time, value, start, end)


def load_values(store: Store, gauge: Gauge, start: float, end: float) -> np.ndarray:
    """Times and values, with NaN for the samples that the gauge's checks refused."""
    readings = store.readings(gauge.load.channel, start, end)
    time, value = np.array([r[1:3] for r in readings]).reshape(-1, 2).T
    accepted = gauge.series.last(time)[0] == 0 if gauge.series.start < np.inf else False
    return np.array([time, np.where(accepted, value, np.nan)])


def of_instrument(store: Store, name: str, start: float, end: float) -> Figures:
    rows = [
        (*v[1:6], *_standing(v.quality))
        for v in store.verdicts(name, start - YEAR, end)
        if verdicts.counts(v.quality)
    ]
    table = np.array(rows, float).reshape(-1, 9)
    (time, observed, expected, lower, upper), marks = table.T[:5], table.T[5:] > 0
    valid, compared, judged, fitted = marks
    observed[~valid] = np.nan
    own, residual = series(time, observed, start, end), observed - expected
    compared &= (time >= start) & np.isfinite(residual)
    judged &= compared
    watched = series(time, np.where(judged, observed, np.nan), start, end).availability
    least, most = store.extremes(name, before=start)
    return Figures(
        own,
        records=(
            bool(own.low and least is not None and own.low.value < least),
            bool(own.high and most is not None and own.high.value > most),
        ),
        judged=int(judged.sum()),
        watched=(watched or 0.0) if judged.any() else 0.0,
        fitted=int((fitted & compared).sum()),
        outside=int((judged & ((observed < lower) | (observed > upper))).sum()),
        band=float(np.median((upper - lower)[compared])) if compared.any() else None,
        residual=_extreme(time[compared], residual[compared], abs(residual[compared])),
        last=Compared._make(np.c_[time, observed, residual][compared][-1].tolist())
        if compared.any()
        else None,
    )


@cache
def _standing(quality: str) -> tuple[bool, ...]:
    tests = verdicts.is_valid, verdicts.is_comparable, verdicts.is_judged
    return *(test(quality) for test in tests), Flag.FITTED in flags_of(quality)


def _extreme(time: np.ndarray, value: np.ndarray, score: np.ndarray) -> Extreme | None:
    if not len(time):
        return None
    at = score.argmax()
    return Extreme(float(value[at]), float(time[at]))
