"""A thermometer's normals: its yearly and daily cycles, fitted as harmonics to its own record."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from damwatch.records import DAY, HOUR, YEAR

Array = NDArray[np.float64]

DENSE = 6 * HOUR  # samples no further apart than this show the daily cycle
MOST_SAMPLES = 20_000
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
    def fit(cls, times: Array, values: Array) -> Self:
        """The daily cycle comes from the dense samples alone, and the yearly one from all."""
        gaps = np.diff(times, prepend=-np.inf)
        rows = np.arange(len(times))
        if len(rows) > MOST_SAMPLES:  # at random, since a fixed stride could keep to one hour
            rows = np.random.default_rng(0).choice(rows, MOST_SAMPLES, replace=False)
        days = np.minimum(gaps[rows] / DAY, 30) * len(times) / max(len(rows), 1)
        waves, values = np.exp(1j * times[rows, None] * FREQUENCIES), values[rows]
        daily = IS_DAILY * _amplitudes(waves, values, days * (gaps[rows] <= DENSE))
        return cls(daily + _amplitudes(waves * ~IS_DAILY, values - (waves @ daily).real, days))

    @property
    def daily(self) -> Self:
        return self._replace(amplitudes=IS_DAILY * self.amplitudes)

    def at(self, times: Array, spans: Array) -> Array:
        """For each time, the normal value and then its steady lags of `spans` seconds."""
        gains = 1 / (1 + 1j * FREQUENCIES[:, None] * np.r_[0, spans])
        return ((np.exp(1j * times[:, None] * FREQUENCIES) * self.amplitudes) @ gains).real


def _amplitudes(
    waves: NDArray[np.complex128], values: Array, days: Array
) -> NDArray[np.complex128]:
    terms = np.hstack([waves.real, -waves.imag])
    weighted = terms.T * days
    slopes = np.linalg.solve(weighted @ terms + np.diag(np.tile(PRIOR_DAYS, 2)), weighted @ values)
    real, imaginary = np.split(slopes, 2)
    return real + 1j * imaginary
