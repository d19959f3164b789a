"""What the loads leave unexplained: white scatter, and a fast and a slow AR(1) process."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.records import DAY


class Noise(NamedTuple):
    """Three variances, and the time constants of the two processes. Those are in days, so they hold
    at any reading rate."""

    scatter: float
    fast: float
    slow: float
    fast_days: float
    slow_days: float

    @property
    def variance(self) -> float:
        return self.scatter + self.fast + self.slow

    def change_variance(self, seconds: float) -> float:
        """Of the difference between two residuals so far apart."""
        fast, slow = (
            math.expm1(-seconds / DAY / days) for days in (self.fast_days, self.slow_days)
        )
        return 2 * (self.scatter - fast * self.fast - slow * self.slow)


@dataclass
class KalmanFilter:
    """A Kalman filter that estimates the two processes."""

    time: float = -1e15
    fast: float = 0.0
    slow: float = 0.0
    fast_variance: float = 0.0
    slow_variance: float = 0.0
    covariance: float = 0.0

    def advance(self, noise: Noise, time: float) -> tuple[float, float]:
        """Move on to `time`: the residual to expect then, and the variance of the innovation."""
        days = abs(time - self.time) / DAY
        fast, slow = math.exp(-days / noise.fast_days), math.exp(-days / noise.slow_days)
        self.time, self.fast, self.slow = time, self.fast * fast, self.slow * slow
        self.fast_variance = noise.fast + fast * fast * (self.fast_variance - noise.fast)
        self.slow_variance = noise.slow + slow * slow * (self.slow_variance - noise.slow)
        self.covariance *= fast * slow
        variance = self.fast_variance + self.slow_variance + 2 * self.covariance
        return self.fast + self.slow, variance + noise.scatter

    def learn(self, innovation: float, variance: float) -> None:
        fast = self.fast_variance + self.covariance
        slow = self.slow_variance + self.covariance
        self.fast = self.fast + innovation * (fast / variance)
        self.slow = self.slow + innovation * (slow / variance)
        self.fast_variance -= fast * fast / variance
        self.slow_variance -= slow * slow / variance
        self.covariance -= fast * slow / variance

    def hand_over(self, share: float) -> float:
        """Remove a share of the estimate and return it, for a caller that treats it as lasting."""
        given = share * (self.fast + self.slow)
        self.fast, self.slow = (1 - share) * self.fast, (1 - share) * self.slow
        return given


class Whitened(NamedTuple):
    rows: Array  # each innovation, over its standard deviation
    variances: Array  # of each row's innovation
    slow: Array  # the slow process of each column, as estimated after each row
    slow_variance: float  # of the last of those estimates


def whiten(noise: Noise, times: Array, rows: Array) -> Whitened:
    """The Kalman filter on many columns at once. Its recursion is a banded triangular system."""
    from scipy.linalg.lapack import dtbtrs

    steps = np.abs(np.diff(times, prepend=-np.inf))[:, None] / DAY
    kept = np.exp(-steps / [noise.fast_days, noise.slow_days])
    variances, gains, slow_variance = _gains(noise, kept)
    # The unknowns are the fast and the slow state after each row, in turn.
    band = np.zeros((4, 2 * len(times)), order="F")
    for old, new in np.ndindex(2, 2):
        band[2 + new - old, old:-2:2] = (gains[1:, new] - (old == new)) * kept[1:, old]
    driven = np.empty((2 * len(times), rows.shape[1]), order="F")
    new = np.array(rows, order="F")
    for state in 0, 1:
        np.multiply(new, gains[:, state, None], out=driven[state::2])
    solved, _ = dtbtrs(band, driven, uplo="L", diag="U", overwrite_b=True)
    for state in 0, 1:
        new[1:] -= kept[1:, state, None] * solved[state:-2:2]
    new /= np.sqrt(variances)[:, None]
    return Whitened(new, variances, solved[1::2], slow_variance)


def _gains(noise: Noise, kept: Array) -> tuple[Array, Array, float]:
    """The filter's innovation variances and gains, and the slow state's last variance.

    The precision of all the states given all the rows is a banded matrix. Its Cholesky
    factorization, in time order, is the information filter, and needs no loop in Python.
    """
    from scipy.linalg import cholesky_banded

    added = np.maximum(1 - kept**2, 1e-9) * [noise.fast, noise.slow]
    ahead = np.vstack([kept[1:] / added[1:], [0, 0]])
    owed = ahead * np.roll(kept, -1, axis=0)  # what a state's precision has from the next state
    band = np.zeros((3, 2 * len(kept)), order="F")
    band[0], band[2] = (1 / added + owed + 1 / noise.scatter).ravel(), -ahead.ravel()
    band[1, ::2] = 1 / noise.scatter
    root = cholesky_banded(band, lower=True, check_finite=False)
    first, lower, second = root[0, ::2], root[1, ::2], root[0, 1::2]
    fast, slow, both = first**2 - owed[:, 0], lower**2 + second**2 - owed[:, 1], first * lower
    after = np.c_[slow, fast, -both] / (fast * slow - both**2)[:, None]  # variances, covariance
    before = np.roll(after, 1, axis=0)
    shared = kept**2 * before[:, :2] + added + (kept.prod(1) * before[:, 2])[:, None]
    variances = shared.sum(1) + noise.scatter
    return variances, shared / variances[:, None], float(after[-1, 1])
