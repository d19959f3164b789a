"""How wide the band is, and how it grows with the model's age."""

from typing import NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.records import YEAR
from damwatch.training.folds import Forward

HALF_LIFE = 0.3  # of the validated period: later folds had more to learn from, as the model has


class Evidence(NamedTuple):
    """What one record shows. The first two are multiples of the regression's own deviation."""

    inside: float  # the errors in the fit
    outside: float  # those in the forward folds
    noise: float  # the regression's own variance
    years: float


class Constants(NamedTuple):
    """The last two are multiples of the band's least variance."""

    scale: float
    forward_share: float  # forward errors overstate the model's, and those in the fit understate
    short: float  # years; a record as short as this has twice the scale
    settling: float  # what is added as the residual forgets where it stood
    growth: float  # and in each stretch as long as the record, for a drift that it does not show


CONSTANTS = Constants(0.76, 0.88, 1.53, 1.43, 3.06)  # `python -m benchmarks.band` fits these


def band(seen: Evidence, constants: Constants = CONSTANTS) -> tuple[float, float, float]:
    """The scale, the settling and the growth of `calibration.band_variance`."""
    blended = seen.outside**constants.forward_share * seen.inside ** (1 - constants.forward_share)
    scale = constants.scale * blended * (1 + min(constants.short / seen.years, 1) ** 2)
    least = scale**2 * seen.noise
    return scale, constants.settling * least, constants.growth * least / seen.years


def evidence(forward: Forward, fitted: Array, noise: float) -> Evidence:
    """`fitted` has the final model's values."""
    times, y, usual, first = forward.times, forward.y, forward.weights, forward.folds[0].next.start
    inside = _typical((y - fitted) / np.sqrt(noise), np.gradient(times) * usual)
    scores = (y[first:] - forward.values) / np.sqrt(forward.variances)
    outside = _typical(scores, np.gradient(times[first:]) * recency(times[first:]) * usual[first:])
    return Evidence(inside, outside, noise, float(np.ptp(times)) / YEAR)


def recency(times: Array) -> Array:
    return 0.5 ** ((times[-1] - times) / (HALF_LIFE * np.ptp(times)))


def _typical(errors: Array, weights: Array) -> float:
    """A weighted RMS in which a wild reading counts for no more than a large one."""
    limit = 2 * np.quantile(np.abs(errors), 0.95)
    return float(np.sqrt(np.average(np.clip(errors, -limit, limit) ** 2, weights=weights)))
