"""How wide the band is, and how it grows with the model's age.

sigma^2 = scale^2 * the regression's variance + growth * the years since training
"""

from typing import NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.records import YEAR
from damwatch.training.folds import Forward

HALF_LIFE = 0.3  # of the validated period: later folds had more to learn from, as the model has
HORIZON, WINDOW = 3 * YEAR, YEAR / 2  # over which forward errors are followed, and are averaged


class Evidence(NamedTuple):
    """What one record shows. The first two are multiples of the regression's own deviation."""

    inside: float  # the errors in the fit
    outside: float  # those in the forward folds
    drift: float  # the variance a year, of half-yearly mean errors after a fit
    noise: float  # the regression's own variance
    years: float


class Constants(NamedTuple):
    scale: float
    forward_share: float  # forward errors overstate the model's, and those in the fit understate
    short: float  # years; a record as short as this has twice the scale
    drift: float  # of the drift that was seen
    unseen: float  # of the band's variance, for a drift that the record is too short to show


# `benchmarks.band` fits these. `unseen` is kept at three times its best value for the band alone,
# with which false alarms would pass 0.3 a year.
CONSTANTS = Constants(0.83, 0.8, 1.55, 0.08, 3.5)


def band(seen: Evidence, constants: Constants = CONSTANTS) -> tuple[float, float]:
    """The scale and the growth."""
    blended = seen.outside**constants.forward_share * seen.inside ** (1 - constants.forward_share)
    scale = constants.scale * blended * (1 + min(constants.short / seen.years, 1) ** 2)
    return (
        scale,
        constants.drift * seen.drift + constants.unseen * scale**2 * seen.noise / seen.years,
    )


def evidence(forward: Forward, fitted: Array, noise: float) -> Evidence:
    """`fitted` has the final model's values."""
    times, y, usual, first = forward.times, forward.y, forward.weights, forward.folds[0].next.start
    inside = _typical((y - fitted) / np.sqrt(noise), np.gradient(times) * usual)
    variances, means, ages = [], [], []
    for fold, (values, variance) in zip(forward.folds, forward.later, strict=True):
        start = fold.next.start
        variances.append(variance[: fold.next.stop - start])
        age = times[start:] - times[start - 1]
        for window in np.unique(age[age < HORIZON] // WINDOW):
            rows = age // WINDOW == window
            means.append(np.median((y[start:] - values)[rows]))
            ages.append(age[rows].mean() / YEAR)
    scores = (y[first:] - forward.values) / np.sqrt(np.concatenate(variances))
    outside = _typical(scores, np.gradient(times[first:]) * recency(times[first:]) * usual[first:])
    drift = float(np.sum(np.square(means)) / np.sum(np.maximum(ages, WINDOW / YEAR))) if ages else 0
    return Evidence(inside, outside, drift, noise, float(np.ptp(times)) / YEAR)


def recency(times: Array) -> Array:
    return 0.5 ** ((times[-1] - times) / (HALF_LIFE * np.ptp(times)))


def _typical(errors: Array, weights: Array) -> float:
    """A weighted RMS in which a wild reading counts for no more than a large one."""
    limit = 2 * np.quantile(np.abs(errors), 0.95)
    return float(np.sqrt(np.average(np.clip(errors, -limit, limit) ** 2, weights=weights)))
