"""Support vector regression with a radial kernel, solved by scikit-learn."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.spatial.distance import cdist

from damwatch.model import Array
from damwatch.model.learners.scaled import Scaled
from damwatch.model.space import Log, Range


class Svr(Scaled):
    """`gamma` weighs the mean squared difference, so one value suits any number of factors."""

    defaults: ClassVar[Mapping[str, Any]] = {"C": 1.0, "gamma": 0.1, "epsilon": 0.05}
    space: ClassVar[Mapping[str, Range]] = {
        "C": Log(0.1, 100),
        "gamma": Log(0.003, 1),
        "epsilon": Log(0.01, 0.3),
    }

    def learn(self, x: Array, y: Array) -> dict[str, np.ndarray]:
        from sklearn.svm import SVR

        found = SVR(**self.settings | {"gamma": self._gamma}).fit(x, y)
        return {"support": x[found.support_], "dual": found.dual_coef_[0], "bias": found.intercept_}

    def recall(self, x: Array) -> Array:
        w = self.weights
        return np.exp(-self._gamma * cdist(x, w["support"], "sqeuclidean")) @ w["dual"] + w["bias"]

    @property
    def _gamma(self) -> float:
        return self.settings["gamma"] / len(self.columns)
