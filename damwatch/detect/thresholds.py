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
DRIFT_DAYS = 10.0  # a longer memory sees no drift sooner, and holds false alarms open longer


class Thresholds(NamedTuple):
    bound: float  # in standard deviations of the residual, as are `gross` and `drift`
    gross: float
    jump: float  # in standard deviations of the innovation
    drift: float
    drift_days: float  # the memory of the smoothed residual


def thresholds(noise: Noise, interval: float, per_year: float) -> Thresholds:
    days = 2 ** (round(4 * math.log2(max(interval, 1) / DAY)) / 4)  # few enough to remember
    return _thresholds(noise, days, per_year)


@lru_cache(maxsize=4096)
def _thresholds(noise: Noise, days: float, per_year: float) -> Thresholds:
    _, autocorrelation = _smoothed(noise, days, memory=days / 2)  # of two readings in a row
    bound = max(BAND, _level(BOUND_SHARE * per_year, days, autocorrelation))
    jump = HEAVY_TAILS * _level(JUMP_SHARE * per_year, days, autocorrelation=0)
    memory = max(DRIFT_DAYS, 2 * days)
    spread, autocorrelation = _smoothed(noise, days, memory)
    drift = spread * _level(DRIFT_SHARE * per_year, days, autocorrelation)
    return Thresholds(bound, max(2 * BAND, bound + 1.5), jump, drift, memory)


def _level(per_year: float, days: float, autocorrelation: float) -> float:
    """The level that a normal series crosses so often, either way, by Rice's formula.
    `autocorrelation` is that of each value with the next."""
    crossings_of_zero = YEAR / DAY / days * math.acos(min(autocorrelation, 1)) / math.pi
    # A very slow series crosses rarely but stays long, so the level has a floor, of 1.8.
    return math.sqrt(2 * math.log(max(crossings_of_zero / per_year, 5)))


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
