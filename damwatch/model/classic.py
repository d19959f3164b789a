"""The classic hydrostatic-season-time regression, the yardstick that engineers know.

    y = a0 + a1 h + ... + a4 h⁴ + b1 sin s + b2 cos s + b3 sin 2s + b4 cos 2s + c1 t + c2 ln t

h is the level as a share of its range, s the angle of the year, and t the age in hundreds of days.
It is fitted by least squares, and judges nothing.
"""

from typing import NamedTuple, Self

import numpy as np

from damwatch.model import Array
from damwatch.records import DAY, YEAR


class ClassicHst(NamedTuple):
    start: float
    levels: list[float] | None  # the lowest, and the range; None if there is no level
    coefficients: list[float]

    @classmethod
    def fit(cls, times: Array, level: Array | None, y: Array) -> Self:
        levels = None if level is None else [float(level.min()), float(np.ptp(level)) or 1.0]
        unfitted = cls(float(times[0]), levels, [])
        solution = np.linalg.lstsq(unfitted._terms(times, level), y, rcond=None)[0]
        return unfitted._replace(coefficients=solution.tolist())

    def predict(self, times: Array, level: Array | None) -> Array:
        return self._terms(times, level) @ self.coefficients

    def _terms(self, times: Array, level: Array | None) -> Array:
        angle, age = 2 * np.pi * times / YEAR, ((times - self.start) / DAY + 1) / 100
        terms = [np.ones_like(age), age, np.log(age)]
        terms += [wave(k * angle) for k in (1, 2) for wave in (np.sin, np.cos)]
        if self.levels and level is not None:
            terms += [((level - self.levels[0]) / self.levels[1]) ** k for k in range(1, 5)]
        return np.column_stack(terms)
