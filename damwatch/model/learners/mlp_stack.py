"""The combiner that is a multi-layer perceptron."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.scaled import Scaled, dense


class MlpStack(Scaled):
    """It corrects the first member by how the others differ from it. A network that saw the
    displacements themselves would flatten out at the largest one in training."""

    defaults: ClassVar[Mapping[str, Any]] = {
        "units": 8,
        "epochs": 30,
        "batch_size": 512,
        "learning_rate": 0.02,
        "weight_decay": 0.01,
    }
    form = ("units",)

    def learn(self, x: Array, y: Array) -> dict[str, np.ndarray]:
        from damwatch.model.learners import networks

        shape = len(self.columns), self.settings["units"]
        return networks.train(lambda: networks.perceptron(*shape), x, y, self.settings, self.seed)

    def recall(self, x: Array) -> Array:
        return dense(self.weights, "2.{}", np.tanh(dense(self.weights, "0.{}", x)))[..., 0]

    def fit(self, x: Array, y: Array) -> Self:
        super().fit(x - x[:, :1], y - x[:, 0])
        # Where the members agree it adds nothing, whatever the mean of the past errors.
        self.weights["y_mean"] = self.weights["y_mean"] - self.predict(0 * x[:1])[0]
        return self

    def predict(self, x: Array) -> Array:
        return x[..., 0] + super().predict(x - x[..., :1])
