"""The combiner that is a multi-layer perceptron."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from torch import nn

from damwatch.model import Array
from damwatch.model.learners.network import Network


class MlpStack(Network):
    """It corrects the first member by how the others differ from it. A network that saw the
    displacements themselves would flatten out at the largest one in training."""

    defaults: ClassVar[Mapping[str, Any]] = {
        "units": 8,
        "epochs": 30,
        "batch_size": 512,
        "learning_rate": 0.02,
        "weight_decay": 0.01,
    }

    def build(self) -> nn.Module:
        units = self.settings["units"]
        return nn.Sequential(nn.Linear(len(self.columns), units), nn.Tanh(), nn.Linear(units, 1))

    def fit(self, x: Array, y: Array) -> Self:
        return super().fit(x - x[:, :1], y - x[:, 0])

    def predict(self, x: Array) -> Array:
        return x[:, 0] + super().predict(x - x[:, :1])
