"""From the false alarms tolerated a year to each detector's limit, at any reading rate."""

import math
from functools import lru_cache
from typing import NamedTuple

from damwatch.model.calibration import BAND
from damwatch.model.noise import Noise
from damwatch.records import DAY, YEAR

# Slow movement is the hardest to see, so it gets most of the allowance.
BOUND_SHARE, JUMP_SHARE, DRIFT_SHARE = 0.1, 0.15, 0.75
HEAVY_TAILS = 1.15  # real innovations are large more often than normal ones
# A few years tell little of how far a residual strays: its deviation is known as if from so many
# values, which gives it Student's tails. The band allows for that, and so the usual deviation is
# only this share of the band's.
FREEDOM, USUAL = 7, 0.8
LOWEST = 1.8  # a very slow series crosses a lower level rarely, but stays past it for long
DRIFT_DAYS = 10.0  # a longer memory sees no drift sooner, and holds false alarms open longer


class Thresholds(NamedTuple):
    bound: float  # in standard deviations of the residual, as are `gross` and `drift`
    gross: float
    jump: float  # in standard deviations of the innovation
    drift: float
    drift_days: float  # the memory of the smoothed residual


def thresholds(noise: Noise, interval: float, per_year: float) -> Thresholds:
    return _thresholds(noise, _rounded(interval), per_year)


def same_for(interval: float) -> tuple[float, float]:
    """The intervals that have the same thresholds as this one lie between these."""
    middle = _rounded(interval) * DAY
    return middle * 2**-0.124, middle * 2**0.124  # just under half a step of `_rounded` each way


def _rounded(interval: float) -> float:
    """In days, and to few enough values to remember."""
    return 2 ** (round(4 * math.log2(max(interval, 1) / DAY)) / 4)


@lru_cache(maxsize=4096)
def _thresholds(noise: Noise, days: float, per_year: float) -> Thresholds:
    memory, daily = max(DRIFT_DAYS, 2 * days), max(days, 1)  # crossings within a day are one alarm
    normal = _level(DRIFT_SHARE * per_year, daily, _smoothed(noise, daily, memory)[1])
    student = max(USUAL * math.sqrt(FREEDOM * math.expm1(normal**2 / FREEDOM)), LOWEST)
    drift = student * _smoothed(noise, days, memory)[0]
    _, autocorrelation = _smoothed(noise, days, memory=days / 2)  # of two readings in a row
    bound = max(BAND, _level(BOUND_SHARE * per_year, days, autocorrelation))
    stretch = max(student / max(normal, LOWEST), 1)  # the same doubt holds for the bound
    jump = HEAVY_TAILS * max(_level(JUMP_SHARE * per_year, days, autocorrelation=0), LOWEST)
    return Thresholds(stretch * bound, max(2 * BAND, bound + 1.5), jump, drift, memory)


def _level(per_year: float, days: float, autocorrelation: float) -> float:
    """The level that a normal series crosses so often, either way, by Rice's formula.
    `autocorrelation` is that of each value with the next."""
    crossings_of_zero = YEAR / DAY / days * math.acos(min(autocorrelation, 1)) / math.pi
    return math.sqrt(2 * math.log(max(crossings_of_zero / per_year, 1)))


def _smoothed(noise: Noise, days: float, memory: float) -> tuple[float, float]:
    """The deviation of the noise's moving mean, as a share of its own, and its autocorrelation."""
    kept, variance, covariance = math.exp(-days / memory), 0.0, 0.0
    parts = (noise.scatter, 1e-9), (noise.fast, noise.fast_days), (noise.slow, noise.slow_days)
    for size, lasting in parts:
        alike = math.exp(-days / lasting)
        own = size * (1 - kept) / (1 + kept) * (1 + kept * alike) / (1 - kept * alike)
        variance += own
        covariance += kept * own + size * (1 - kept) ** 2 * alike / (1 - kept * alike)
    return math.sqrt(variance / noise.variance), covariance / variance
