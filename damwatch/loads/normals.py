"""A thermometer's normals: its yearly and daily cycles, fitted as harmonics to its own record."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from damwatch.records import DAY, HOUR, YEAR

Array = NDArray[np.float64]

DENSE = 6 * HOUR  # samples no further apart than this show the daily cycle
YEARLY = 2 * np.pi * np.array([0, 1, 2]) / YEAR
# The last two let the daily cycle change with the season.
DAILY = 2 * np.pi * (np.array([1, 2, 1, 1]) / DAY + np.array([0, 0, 1, -1]) / YEAR)
FREQUENCIES = np.r_[YEARLY, DAILY]
# Ridge penalties, in days of samples. Weeks of dense samples say nothing of the other seasons.
PRIOR_DAYS = np.array([1e-6, 0.01, 1, 0.1, 0.1, 10, 10])
IS_DAILY = np.isin(FREQUENCIES, DAILY)


class Normals(NamedTuple):
    amplitudes: NDArray[np.complex128]  # at FREQUENCIES

    @classmethod
    def fit(cls, sums: Array) -> Self:
        """From the `normal_sums` of its samples. The daily cycle comes from the dense ones alone,
        and the yearly one from all."""
        dense, every = sums
        is_daily, ridge = np.tile(IS_DAILY, 2), np.diag(np.tile(PRIOR_DAYS, 2))
        daily = is_daily * np.linalg.solve(dense[:, :-1] + ridge, dense[:, -1])
        left = ~is_daily * (every[:, -1] - every[:, :-1] @ daily)
        yearly = np.linalg.solve(every[:, :-1] * np.outer(~is_daily, ~is_daily) + ridge, left)
        real, imaginary = np.split(daily + yearly, 2)
        return cls(real + 1j * imaginary)

    @property
    def daily(self) -> Self:
        return self._replace(amplitudes=IS_DAILY * self.amplitudes)

    def at(self, times: Array, spans: Array) -> Array:
        """For each time, the normal value and then its steady lags of `spans` seconds."""
        gains = 1 / (1 + 1j * FREQUENCIES[:, None] * np.r_[0, spans])
        return ((np.exp(1j * times[:, None] * FREQUENCIES) * self.amplitudes) @ gains).real


def normal_sums(times: Array, values: Array, gaps: Array) -> Array:
    """The normal equations of the dense samples, and of all. Those of two periods add up.
    A sample's weight is the gap before it, in days."""
    angles, days = times[:, None] * FREQUENCIES, np.minimum(gaps / DAY, 30)
    rows = np.column_stack([np.cos(angles), -np.sin(angles), values])
    return np.array([(rows[:, :-1].T * each) @ rows for each in (days * (gaps <= DENSE), days)])
