"""What a period's readings of one channel come to: availability, extremes and drift."""

from typing import NamedTuple

import numpy as np

from damwatch.dam import Dam
from damwatch.quality.flags import Flag, flags_of
from damwatch.records import YEAR
from damwatch.report.trend import Trend, trend
from damwatch.store import Store

MISSED = 1.5  # usual intervals, beyond which a gap has lost a reading
MIN_FOR_INTERVAL = 10  # with fewer readings in the period, earlier ones give the usual interval


class Extreme(NamedTuple):
    value: float
    time: float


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
    predicted: int  # readings that a model had not trained on
    outside: int  # of the predicted, those outside their band
    band: float | None  # its usual width; None if no reading has an expected value
    residual: Extreme | None  # the largest, either way
    drift: Trend | None  # over the period, or its last year if that is longer


def series(time: np.ndarray, value: np.ndarray, start: float, end: float) -> Series:
    """Readings by time, with NaN for the invalid. Those before `start` only give the interval."""
    within = time >= start
    gaps = np.diff(np.unique(time[within] if within.sum() >= MIN_FOR_INTERVAL else time))
    interval = float(np.median(gaps)) if len(gaps) else None
    valid = within & np.isfinite(value)
    time, value = time[valid], value[valid]
    gaps = np.diff(np.r_[start, time, end])
    availability = None if len(time) else 0.0
    if interval and (len(time) or end - start <= MISSED * interval):
        availability = float(1 - (gaps[gaps > MISSED * interval] - interval).sum() / (end - start))
    extremes = _extreme(time, value, -value), _extreme(time, value, value)
    invalid = int(within.sum()) - len(time)
    return Series(len(time), invalid, interval, availability, float(gaps.max()), *extremes)


def of_load(store: Store, dam: Dam, channel: str, start: float, end: float) -> Series:
    time, value = load_values(store, dam, channel, min(start, end - YEAR), end)
    return series(time, value, start, end)


def load_values(store: Store, dam: Dam, channel: str, start: float, end: float) -> np.ndarray:
    """Times and credible values."""
    time, value = np.array([r[1:3] for r in store.readings(channel, start, end)]).reshape(-1, 2).T
    return np.array([time, credible(dam, channel, value)])


def credible(dam: Dam, channel: str | None, values: np.ndarray) -> np.ndarray:
    """A load's values, with NaN for error codes and for levels that the gauge cannot read."""
    low, high = (channel == dam.loads.level and dam.loads.level_range) or (-np.inf, np.inf)
    valid = np.array([dam.alarms.is_valid(value) for value in values.tolist()], bool)
    return np.where(valid & (low <= values) & (values <= high), values, np.nan)


def of_instrument(store: Store, name: str, start: float, end: float) -> Figures:
    verdicts = store.verdicts(name, min(start, end - YEAR), end)
    rows = [
        (*v[1:6], Flag.INVALID in flags, Flag.FITTED in flags)
        for v in verdicts
        if Flag.CONFLICT not in (flags := flags_of(v.quality))
    ]
    table = np.array(rows, float).reshape(-1, 7)
    time, observed, expected, lower, upper, invalid, fitted = table.T
    observed[invalid > 0] = np.nan
    own, residual = series(time, observed, start, end), observed - expected
    judged = (time >= start) & np.isfinite(residual)
    predicted = judged & (fitted == 0)
    least, most = store.extremes(name, before=start)
    return Figures(
        own,
        records=(
            bool(own.low and least is not None and own.low.value < least),
            bool(own.high and most is not None and own.high.value > most),
        ),
        predicted=int(predicted.sum()),
        outside=int((predicted & ((observed < lower) | (observed > upper))).sum()),
        band=float(np.median((upper - lower)[judged])) if judged.any() else None,
        residual=_extreme(time[judged], residual[judged], abs(residual[judged])),
        drift=trend(verdicts),
    )


def _extreme(time: np.ndarray, value: np.ndarray, score: np.ndarray) -> Extreme | None:
    if not len(time):
        return None
    at = score.argmax()
    return Extreme(float(value[at]), float(time[at]))
