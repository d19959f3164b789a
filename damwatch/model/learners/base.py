"""The protocol that every learner and combiner follows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from damwatch.model import Array
from damwatch.model.space import Range


class Learner(ABC):
    """Its settings are JSON and its weights are plain arrays, so a saved model holds no code."""

    defaults: ClassVar[Mapping[str, Any]] = {}
    space: ClassVar[Mapping[str, Range]] = {}  # where the optimizer looks
    rivals: ClassVar[
        Sequence[Mapping[str, Any]]
    ] = ()  # changes to the defaults that it tries first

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


def spread(values: Array) -> Array:
    """The standard deviation of each column, and 1 for a constant: safe to divide by."""
    deviation = values.std(axis=0)
    return np.where(deviation > 1e-12, deviation, 1.0)
