"""All that the monitor needs of a model at a reading."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.model.batch import side_by_side
from damwatch.model.calibration import WIDEST
from damwatch.model.ensemble import combined
from damwatch.model.learners.hst import Hst

if TYPE_CHECKING:
    from damwatch.model.version import Model

# The column that says whether a load is beyond experience: a dam does not feel one hot day.
RANGED = {"level": "level_0d", "temperature": "temperature_8d"}


class Expectation(NamedTuple):
    expected: float
    sigma: float
    reversible: float  # the part of `expected` that the loads explain
    level_excess: float  # how far the load is beyond its range in training, as a share of it
    temperature_excess: float


def expectations(models: Sequence["Model"], x: Array) -> list[list[Expectation]]:
    """What each model expects of its own rows, `x[i]`. They have the same loads and members."""
    ensembles = [model.ensemble for model in models]
    regressed = side_by_side([each.regression for each in ensembles], x, _regressed)
    start, sigma, lasting, *beyond = np.moveaxis(regressed, -1, 0)
    value = combined(ensembles, x, start)
    shift = np.array([[model.shift] for model in models])
    scale = np.array([[model.calibration.scale] for model in models])
    table = np.stack([value + shift, scale * sigma, value - lasting, *beyond], axis=-1)
    return [list(map(Expectation._make, rows)) for rows in table.tolist()]


def _regressed(regression: Hst, x: Array) -> Array:
    w, columns = regression.weights, regression.columns
    value, variance = regression.estimate(x)
    sigma = np.sqrt(np.minimum(variance, WIDEST**2 * w["noise"]))
    beyond = (
        regression.beyond(x, columns.index(column)) if column in columns else 0 * value
        for column in RANGED.values()
    )
    return np.stack([value, sigma, w["intercept"] + regression.ageing(x), *beyond], axis=-1)
