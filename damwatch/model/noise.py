"""What the loads leave unexplained: white scatter, and a fast and a slow AR(1) process."""

import math
from collections.abc import Iterable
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


def innovations(noise: Noise, times: Array, rows: Iterable[float]) -> tuple[Array, Array]:
    """What each row adds to those before it, and the variance of that."""
    tracker, found, variances = KalmanFilter(), [], []
    for time, row in zip(times.tolist(), rows, strict=True):
        expected, variance = tracker.advance(noise, time)
        found.append(row - expected)
        variances.append(variance)
        tracker.learn(found[-1], variance)
    return np.array(found), np.array(variances)


class Whitened(NamedTuple):
    rows: Array  # each innovation, over its standard deviation
    slow: Array  # the slow process of each column, as estimated after each row
    slow_variance: float  # of the last of those estimates


def whiten(noise: Noise, times: Array, rows: Array) -> Whitened:
    """The Kalman filter on many columns at once. Its recursion is a banded triangular system."""
    from scipy.linalg.lapack import dtbtrs

    tracker = KalmanFilter()
    steps: list[float] = []
    for time in times.tolist():
        _, variance = tracker.advance(noise, time)
        steps += variance, tracker.fast_variance, tracker.slow_variance, tracker.covariance
        tracker.learn(0.0, variance)
    variances, *states = np.reshape(steps, (-1, 4)).T
    gains = (np.c_[states[0], states[1]] + states[2][:, None]) / variances[:, None]
    kept = np.exp(-np.abs(np.diff(times))[:, None] / DAY / [noise.fast_days, noise.slow_days])
    # The unknowns are the fast and the slow state after each row, in turn.
    band = np.zeros((4, 2 * len(times)))
    for old, new in np.ndindex(2, 2):
        band[2 + new - old, old:-2:2] = (gains[1:, new] - (old == new)) * kept[:, old]
    driven = (rows.T[:, :, None] * gains).reshape(rows.shape[1], -1).T
    solved, _ = dtbtrs(band, driven, uplo="L", diag="U", overwrite_b=True)
    fast, slow, new = solved[::2], solved[1::2], rows.copy()
    new[1:] -= kept[:, :1] * fast[:-1] + kept[:, 1:] * slow[:-1]
    return Whitened(new / np.sqrt(variances)[:, None], slow, tracker.slow_variance)
