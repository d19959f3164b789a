"""Combiners that weigh each member by its own errors: soft voting and Bayesian model averaging."""

from typing import Self

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.linear_stack import LinearStack

ROUNDS = 200


class SoftVote(LinearStack):
    """Each member's share is inverse to its mean squared error."""

    def fit(self, x: Array, y: Array) -> Self:
        precision = 1 / _squared_errors(x, y).mean(0)
        self.weights = {"shares": precision / precision.sum()}
        return self


class Bma(LinearStack):
    """A reading is taken to come from a normal law about one of the members. A share is the chance
    that it is that member, found with the common variance by expectation-maximization."""

    def fit(self, x: Array, y: Array) -> Self:
        squares = _squared_errors(x, y)
        beyond_best = squares - squares.min(1, keepdims=True)  # so that no row underflows whole
        shares, variance = np.full(x.shape[1], 1 / x.shape[1]), squares.mean()
        for _ in range(ROUNDS):
            chances = shares * np.exp(-beyond_best / (2 * variance))
            chances /= chances.sum(1, keepdims=True)
            shares, variance = chances.mean(0), (chances * squares).sum(1).mean()
        self.weights = {"shares": shares}
        return self


def _squared_errors(x: Array, y: Array) -> Array:
    return (x - y[:, None]) ** 2 + 1e-24
