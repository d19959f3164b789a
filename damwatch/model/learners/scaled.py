"""Learners that work on standard scores, with the scales taken from their training rows alone."""

from abc import abstractmethod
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
        parts = np.split(self.scores(x), range(AT_ONCE, len(x), AT_ONCE))
        scores = np.concatenate([self.recall(part) for part in parts])
        return scores * self.weights["y_spread"] + self.weights["y_mean"]

    def scores(self, x: Array) -> Array:
        return (x - self.weights["x_mean"]) / self.weights["x_spread"]
