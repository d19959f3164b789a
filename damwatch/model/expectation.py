"""All that the monitor needs of a model at a reading."""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from damwatch.model import Array
from damwatch.model.batch import side_by_side
from damwatch.model.calibration import BAND, band_variance
from damwatch.model.ensemble import combined
from damwatch.model.learners.hst import Hst

if TYPE_CHECKING:
    from damwatch.model.version import Model

# The column that says whether a load is beyond its trained range. One hot day is no load.
RANGED = {"level": "level_0d", "temperature": "temperature_8d"}
LEAST = 0.2  # of the least flow that is ever expected: the lowest edge of its band


class Expectation(NamedTuple):
    expected: float
    sigma: float
    reversible: float  # the part of `expected` that the loads explain
    level_excess: float  # how far the load is beyond its range in training, as a share of it
    temperature_excess: float
    least: float = 0.0  # if above zero, the lowest that a flow's band may reach
    correction: float = 0.0  # what the other members add to the regression

    def facing(self, value: float) -> Self:
        """With the deviation of the band's side on which `value` lies."""
        if not self.least or value >= self.expected:
            return self
        return self._replace(sigma=min(self.sigma, (self.expected - self.least) / BAND))

    def lower(self, half: float) -> float:
        """The lower edge of a band that reaches `half` above the expected value."""
        return self.expected - half * (self.facing(-inf).sigma / self.sigma if self.least else 1)


def expectations(models: Sequence["Model"], x: Array) -> list[list[Expectation]]:
    """What each model expects of its own rows, `x[i]`. They have the same columns and members."""
    ensembles = [model.ensemble for model in models]
    regressed = side_by_side([each.regression for each in ensembles], x, _regressed)
    start, variance, noise, outside, from_end, lasting, *beyond = np.moveaxis(regressed, -1, 0)
    value = combined(ensembles, x, start)
    own = np.array([(m.shift, m.floor, *m.calibration.band) for m in models]).T[..., None]
    shift, floor = own[:2]
    sigma = np.sqrt(band_variance(own[2:], variance, noise, outside, from_end))
    expected, least = np.maximum(value + shift, floor), np.maximum(LEAST * floor, 0 * value)
    table = np.stack([expected, sigma, value - lasting, *beyond, least, value - start], axis=-1)
    return [list(map(partial(tuple.__new__, Expectation), rows)) for rows in table.tolist()]


def _regressed(regression: Hst, x: Array) -> Array:
    w, columns = regression.weights, regression.columns
    value, variance = regression.estimate(x)
    beyond = (
        regression.beyond(x, columns.index(column)) if column in columns else 0 * value
        for column in RANGED.values()
    )
    noise, lasting = w["noise"] + 0 * value, w["intercept"] + regression.irreversible(x)
    years = regression.outside(x, 0), regression.from_end(x)
    return np.stack([value, variance, noise, *years, lasting, *beyond], axis=-1)
