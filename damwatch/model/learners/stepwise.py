"""Stepwise regression: the classical way to fit the hydrostatic-season-time model."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.scaled import Scaled
from damwatch.model.space import Choice, Range

TOLERANCE = 1e-6  # of a factor's variance, that those already in must leave unexplained
ROWS_A_TERM = 3


class Stepwise(Scaled):
    """A factor enters when its partial F test passes at `alpha`, and leaves at twice that."""

    defaults: ClassVar[Mapping[str, Any]] = {"alpha": 0.05}
    space: ClassVar[Mapping[str, Range]] = {
        "alpha": Choice((1e-12, 1e-8, 1e-5, 0.001, 0.01, 0.05, 0.1, 0.2))
    }

    def learn(self, x: Array, y: Array) -> dict[str, np.ndarray]:
        both = np.c_[x, y]
        table, inside = both.T @ both / len(y), np.zeros(x.shape[1], bool)
        for _ in range(10 * len(inside)):
            factor = self._next(table, inside, len(y))
            if factor is None:
                break
            table, inside[factor] = _sweep(table, factor), not inside[factor]
        return {"slopes": np.where(inside, table[:-1, -1], 0)}

    def recall(self, x: Array) -> Array:
        return x @ self.weights["slopes"]

    @property
    def kept(self) -> list[str]:
        return [self.columns[at] for at in np.flatnonzero(self.weights["slopes"])]

    def _next(self, table: Array, inside: np.ndarray, rows: int) -> int | None:
        """The factor that should leave, or else the one that should enter."""
        from scipy.special import fdtrc

        alpha, free = self.settings["alpha"], rows - inside.sum() - 1
        left, pivots = max(table[-1, -1], 1e-12), table.diagonal()[:-1]
        worth = table[:-1, -1] ** 2 / np.maximum(pivots, TOLERANCE)  # in variance explained
        weakest = int(np.where(inside, worth, np.inf).argmin())
        if inside.any() and fdtrc(1, free, free * worth[weakest] / left) > 2 * alpha:
            return weakest
        gains = np.where(inside | (pivots < TOLERANCE), 0, worth)
        ratio = (free - 1) * gains.max() / max(left - gains.max(), 1e-12)
        has_room = ROWS_A_TERM * (inside.sum() + 1) <= rows
        return int(gains.argmax()) if has_room and fdtrc(1, free - 1, ratio) < alpha else None


def _sweep(table: Array, k: int) -> Array:
    """Goodnight's sweep, which takes a factor into the regression, or out again."""
    row, column = table[k] / table[k, k], table[:, k]
    swept = table - np.outer(column, row)
    swept[k], swept[:, k] = row, -column / table[k, k]
    swept[k, k] = 1 / table[k, k]
    return swept
