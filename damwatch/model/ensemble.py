"""The stacked ensemble: the regression, the members that start from it, and their combiner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from damwatch.model import Array
from damwatch.model.batch import side_by_side
from damwatch.model.learners import named
from damwatch.model.learners.base import Learner
from damwatch.model.learners.hst import Hst


def member(name: str, columns: Sequence[str], settings: Mapping[str, Any], seed: int) -> Learner:
    """A learner for `inputs`, which learns what the regression leaves."""
    return named(name)(("regression", *columns[1:]), settings, seed)


def inputs(x: Array, regression: Array) -> Array:
    """The factors with the regression's value in place of the date, which only it may use."""
    rows = x.copy()
    rows[..., 0] = regression
    return rows


class Start(NamedTuple):
    """A fitted regression, and the task that it leaves to the other members."""

    regression: Hst
    rows: Array
    left: Array

    @classmethod
    def fit(cls, columns: Sequence[str], settings: Mapping[str, Any], x: Array, y: Array) -> Self:
        regression = Hst(columns, settings).fit(x, y)
        fitted = regression.predict(x)
        limit = 5 * np.median(np.abs(y - fitted))  # so that no member learns a spike
        left = np.clip(y - fitted, -limit, limit)
        # Nor an episode of years, which it would recognise by that time's loads, and expect again.
        first, last = (x[:, 0].searchsorted(x[:, 0] + years) for years in (-1, 1))
        sums = np.r_[0, left.cumsum()]
        return cls(
            regression, inputs(x, fitted), left - (sums[last] - sums[first]) / (last - first)
        )


@dataclass(frozen=True)
class Ensemble:
    regression: Hst
    members: dict[str, Learner]
    combiner: Learner

    def predict(self, x: Array) -> Array:
        return combined([self], x[None], self.regression.predict(x)[None])[0]

    @cached_property
    def active(self) -> dict[int, Learner]:
        """The members that can change the result, by their column. The rest cost no time."""
        shares = self.combiner.weights.get("shares")
        numbered = enumerate(self.members.values(), start=1)
        return {at: learner for at, learner in numbered if shares is None or shares[at]}


def combined(ensembles: Sequence[Ensemble], x: Array, start: Array) -> Array:
    """The values of ensembles of one size, each from its own rows and its regression's values."""
    active = [(at, *one) for at, each in enumerate(ensembles) for one in each.active.items()]
    if not active:
        return start
    places, columns, learners = map(list, zip(*active, strict=True))
    opinions = np.repeat(start[..., None], 1 + len(ensembles[0].members), axis=-1)
    opinions[places, :, columns] += side_by_side(learners, inputs(x, start)[places])
    return side_by_side([each.combiner for each in ensembles], opinions)
