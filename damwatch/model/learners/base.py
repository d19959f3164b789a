"""The protocol that every learner and combiner follows."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from damwatch.model import Array
from damwatch.model.space import Range


class Learner(ABC):
    """Its settings are JSON and its weights are plain arrays, so a saved model holds no code."""

    defaults: ClassVar[Mapping[str, Any]] = {}
    space: ClassVar[Mapping[str, Range]] = {}  # where the optimizer looks
    # The settings that `predict` depends on, if it also works in a batch: see `batch`.
    form: ClassVar[Sequence[str] | None] = None

    def __init__(
        self, columns: Sequence[str], settings: Mapping[str, Any] | None = None, seed: int = 0
    ) -> None:
        self.columns, self.seed = tuple(columns), seed
        self.settings = {**self.defaults, **(settings or {})}
        self.weights: dict[str, np.ndarray] = {}

    @abstractmethod
    def fit(self, x: Array, y: Array) -> Self:
        """Fill in `weights`, once, from rows in time order."""

    @abstractmethod
    def predict(self, x: Array) -> Array:
        """Each row's value, from that row and `weights` alone."""

    @cached_property
    def kind(self) -> Hashable:
        """Learners of one kind can form a batch. None is for one that cannot."""
        if self.form is None:
            return None
        return type(self), self.columns, *(self.settings[key] for key in self.form)

    @classmethod
    def batch(cls, learners: Sequence[Self]) -> Self:
        """One learner that predicts for all: its rows and weights lead with an axis of learners."""
        batch = copy(learners[0])
        batch.weights = {
            key: stacked([learner.weights[key] for learner in learners]) for key in batch.weights
        }
        return batch


def stacked(weights: Sequence[np.ndarray]) -> np.ndarray:
    """Numbers and vectors gain an axis for the rows, so that they broadcast as they do alone."""
    together = np.array(weights)
    return together[:, None] if together.ndim < 3 else together


def spread(values: Array) -> Array:
    """The standard deviation of each column, and 1 for a constant: safe to divide by."""
    deviation = values.std(axis=0)
    return np.where(deviation > 1e-12, deviation, 1.0)


def mean_deviation(errors: Array) -> float:
    """A standard deviation from absolute errors, which a few wild ones move little. Never nil."""
    return 1.25 * float(np.abs(errors - np.median(errors)).mean()) + 1e-12
