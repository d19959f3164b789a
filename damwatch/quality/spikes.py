"""Spikes in a whole record: lone readings whose residual stands far from its neighbours'."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from damwatch.model import Array

SPIKE = 8.0  # times the usual change from one residual to the next
LEAST = 0.005  # of the readings' range: the smallest change that counts as usual


def spikes(values: Array, residuals: Array, split: int | None = None) -> np.ndarray:
    """Whether each reading is one. A lasting step is not. The rows from `split` on have no say
    in the limit, nor in the verdict on earlier rows."""
    past = residuals[:split]
    departures = np.r_[_departures(past), _departures(residuals)[len(past) :]]
    # The mean, since the median is nil for a gauge that reads in coarse steps.
    changes = np.abs(np.diff(past))
    usual = np.minimum(changes, np.quantile(changes, 0.95)).mean()
    return departures > SPIKE * max(usual, LEAST * np.ptp(values[:split]), 1e-12)


def _departures(residuals: Array) -> Array:
    windows = sliding_window_view(np.pad(residuals, 2, mode="reflect"), 5)
    return np.abs(residuals - np.median(windows, axis=1))
