"""Forward validation: fit on the past, and predict what came next."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.records import YEAR


class Fold(NamedTuple):
    past: slice
    next: slice


class Forward(NamedTuple):
    """A record, and what was predicted of it from its past alone."""

    times: Array
    y: Array
    weights: Array  # of each row in the calibration
    folds: list[Fold]
    values: Array  # the ensemble's, of each fold's next rows
    variances: Array  # the regression's own, of the same rows


def forward(times: Array, count: int) -> list[Fold]:
    """The later part of a record in blocks. The first fit sees every season, if it can."""
    span = times[-1] - times[0]
    first = times.searchsorted(times[0] + max(0.4 * span, min(YEAR, 0.75 * span)))
    first = np.clip(first, 0.4 * len(times), 0.8 * len(times))
    edges = np.unique(np.linspace(first, len(times), count + 1).astype(int)).tolist()
    return [Fold(slice(0, a), slice(a, b)) for a, b in pairwise(edges)]


def out_of_fold(folds: list[Fold], predict: Callable[[Fold], Array]) -> Array:
    return np.concatenate([predict(fold) for fold in folds])


def scattered(count: int, wanted: int) -> np.ndarray:
    """Rows from all over a record. Steps of the golden ratio never fall in with the seasons."""
    return (np.arange(1, wanted + 1) * (5**0.5 - 1) / 2 % 1 * count).astype(int)


def rmse(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
