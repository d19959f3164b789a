"""The combiner that takes a weighted mean of the members."""

from typing import Self

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.base import Learner

SMALLEST_SHARE = 0.05


class LinearStack(Learner):
    """Shares are never negative and add up to one, so the stack extrapolates as its members do."""

    form = ()

    def fit(self, x: Array, y: Array) -> Self:
        from scipy.optimize import nnls

        # Least squares on the simplex: a row that asks for a sum of one fixes only the scale.
        errors = x - y[:, None]
        errors /= np.linalg.norm(errors) + 1e-12
        shares, _ = nnls(np.vstack([errors, np.ones(x.shape[1])]), np.r_[np.zeros(len(y)), 1])
        shares[shares < SMALLEST_SHARE * shares.sum()] = 0  # not worth the time to compute
        self.weights = {"shares": shares / shares.sum()}
        return self

    def predict(self, x: Array) -> Array:
        return np.vecdot(x, self.weights["shares"])
