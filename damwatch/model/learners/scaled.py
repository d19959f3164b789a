"""Learners that work on standard scores, with the scales taken from their training rows alone."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Self

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.base import Learner, spread

AT_ONCE = 512  # rows, since some learners compare each with every row of training


class Scaled(Learner):
    @abstractmethod
    def learn(self, x: Array, y: Array) -> dict[str, np.ndarray]:
        """The weights, from standard scores."""

    @abstractmethod
    def recall(self, x: Array) -> Array:
        """Each row's value, both in standard scores."""

    def fit(self, x: Array, y: Array) -> Self:
        self.weights = {"x_mean": x.mean(0), "x_spread": spread(x)}
        self.weights |= {"y_mean": np.array(y.mean()), "y_spread": spread(y)}
        self.weights |= self.learn(self.scores(x), (y - y.mean()) / spread(y))
        return self

    def predict(self, x: Array) -> Array:
        scores, firsts = self.scores(x), range(0, x.shape[-2], AT_ONCE)
        parts = [self.recall(scores[..., first : first + AT_ONCE, :]) for first in firsts]
        return np.concatenate(parts, axis=-1) * self.weights["y_spread"] + self.weights["y_mean"]

    def scores(self, x: Array) -> Array:
        return (x - self.weights["x_mean"]) / self.weights["x_spread"]


def dense(weights: Mapping[str, np.ndarray], name: str, x: Array) -> Array:
    """A layer that torch has trained. In its name, `{}` stands for `weight` or `bias`."""
    return x @ weights["net." + name.format("weight")].mT + weights["net." + name.format("bias")]


def logistic(u: Array) -> Array:
    """By way of tanh, which cannot overflow."""
    return (1 + np.tanh(u / 2)) / 2
