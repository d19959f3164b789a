"""The stacked ensemble: the regression, the members that start from it, and their combiner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from damwatch.model import Array
from damwatch.model.learners import named
from damwatch.model.learners.base import Learner
from damwatch.model.learners.hst import Hst


def member(name: str, columns: Sequence[str], settings: Mapping[str, Any], seed: int) -> Learner:
    """A learner for `inputs`, which learns what the regression leaves."""
    return named(name)(("regression", *columns[1:]), settings, seed)


def inputs(x: Array, regression: Array) -> Array:
    """The factors with the regression's value in place of the date, which only it may use."""
    rows = x.copy()
    rows[:, 0] = regression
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

    def estimate(self, x: Array) -> tuple[Array, Array]:
        """Each row's value, and the regression's variance there."""
        start, variance = self.regression.estimate(x)
        if not self._heard:
            return start, variance
        rows = inputs(x, start)
        opinions = np.repeat(start[:, None], 1 + len(self.members), axis=1)
        for column, learner in self._heard.items():
            opinions[:, column] += learner.predict(rows)
        return self.combiner.predict(opinions), variance

    @cached_property
    def _heard(self) -> dict[int, Learner]:
        """The members that can change the result, by their column. The rest cost no time."""
        shares = self.combiner.weights.get("shares")
        numbered = enumerate(self.members.values(), start=1)
        return {at: learner for at, learner in numbered if shares is None or shares[at]}
