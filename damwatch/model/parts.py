"""An expected value as the sum of its parts, as in the hydrostatic-season-time (HST) method.

    expected = base + hydrostatic + thermal + other + irreversible

The loads of the whole ensemble are moved from a reference state to their actual values, one part
after another. So the parts include every member's share, and all are in the instrument's unit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.model.factors import group
from damwatch.model.version import Model
from damwatch.records import YEAR

ROWS = 512  # at a time, so that the work stays in the processor's cache
PART_OF = {  # by physical group. Every other group belongs to `other`
    "level": "hydrostatic",
    "level_history": "hydrostatic",
    "temperature": "thermal",
    "season": "thermal",
    "ageing": "irreversible",
}


class Parts(NamedTuple):
    base: Array  # a constant: the value in the reference state, at the start of training
    hydrostatic: Array  # of all levels, with their creep and hysteresis, at the mean temperature
    thermal: Array  # of the temperatures and the season, at the actual level
    other: Array  # of rain, evaporation and loads of the kind `other`
    irreversible: Array  # of the date alone: the trend, and each accepted shift from its date

    @property
    def expected(self) -> Array:
        return self.base + self.reversible + self.irreversible

    @property
    def reversible(self) -> Array:
        """What the loads explain. A reading less this is the corrected reading."""
        return self.hydrostatic + self.thermal + self.other


def parts(
    model: Model, x: Array, *, whole: Array | None = None, hydrostatic: Array | None = None
) -> Parts:
    """For rows of `model.factors`. They add up to `model.predict(x)`, except that a row from
    before an accepted shift lacks that shift. A caller that already has that prediction, or the
    hydrostatic part of the same levels, saves a pass through the ensemble with each."""
    part_of = np.array([PART_OF.get(group(column), "other") for column in model.columns])
    rest, trend = reference(model), model.ensemble.regression.irreversible
    first = np.r_[model.record.trained_from / YEAR, rest[1:]]
    shifts = model.record.shifts
    shifted = sum((size * (x[:, 0] >= since / YEAR) for since, size in shifts), np.zeros(len(x)))

    at_rest = model.predict(rest[None])
    base = at_rest - model.shift - (trend(rest[None]) - trend(first[None]))
    irreversible = by_rows(trend, x) - trend(first[None]) + shifted
    if hydrostatic is None:
        hydrostatic = by_rows(model.predict, np.where(part_of == "hydrostatic", x, rest)) - at_rest
    whole = without_other = by_rows(model.predict, x) if whole is None else whole
    if "other" in part_of:
        without_other = by_rows(model.predict, np.where(part_of == "other", rest, x))
    expected, other = np.maximum(whole - model.shift + shifted, model.floor), whole - without_other
    thermal = expected - base - hydrostatic - other - irreversible
    return Parts(np.repeat(base, len(x)), hydrostatic, thermal, other, irreversible)


def reference(model: Model) -> Array:
    """The factors at which the loads' parts are zero, dated at the end of training. Each level is
    steady at its lowest in training, there is no season, and every other load is at its mean."""
    weights = model.ensemble.regression.weights
    groups = np.array([group(column) for column in model.columns])
    row = np.where(groups == "level", weights["low"], weights["mean"])
    row[np.isin(groups, ["level_history", "season"])] = 0
    row[0] = model.record.trained_until / YEAR
    return row


def by_rows(function: Callable[[Array], Array], x: Array) -> Array:
    batches = [function(x[at : at + ROWS]) for at in range(0, len(x), ROWS)]
    return np.concatenate(batches) if batches else np.empty(0)
