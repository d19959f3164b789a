"""The combiner that is LightGBM's boosted trees."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import lightgbm
import numpy as np

from damwatch.model import Array
from damwatch.model.learners.base import Learner

REPEATABLE = {"deterministic": True, "force_col_wise": True, "num_threads": 1, "verbosity": -1}


class BoostedStack(Learner):
    """It corrects the first member by how the others differ from it, since trees that saw the
    displacements themselves could never pass the largest one in training."""

    defaults: ClassVar[Mapping[str, Any]] = {
        "num_iterations": 80,
        "num_leaves": 6,
        "learning_rate": 0.05,
    }

    def fit(self, x: Array, y: Array) -> Self:
        leaf = {"min_data_in_leaf": max(3, len(y) // 20), "min_data_in_bin": 1}
        settings = self.settings | leaf | REPEATABLE | {"seed": self.seed}
        booster = lightgbm.train(settings, lightgbm.Dataset(x - x[:, :1], y - x[:, 0]))
        # LightGBM's own format is text that lists the trees, and holds no code.
        self.weights = {"trees": np.frombuffer(booster.model_to_string().encode(), np.uint8)}
        self.weights["agreed"] = np.zeros(1)
        self.weights["agreed"] = self.predict(0 * x[:1])  # where the members agree, add nothing
        return self

    def predict(self, x: Array) -> Array:
        added = np.asarray(self._booster.predict(x - x[:, :1], num_threads=1))
        return x[:, 0] + added - self.weights["agreed"]

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.weights["trees"].tobytes().decode())
