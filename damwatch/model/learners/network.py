"""What every torch learner shares: scaling, seeded training, and weights as plain arrays."""

from abc import abstractmethod
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import nn

from damwatch.model import Array
from damwatch.model.learners.base import Learner, spread

# These networks are too small to gain from threads, and one thread gives one result.
torch.set_num_threads(1)


class Network(Learner):
    """Its settings include `epochs`, `batch_size`, `learning_rate` and `weight_decay`."""

    @abstractmethod
    def build(self) -> nn.Module:
        """A module from scaled rows to a column of scaled values."""

    def fit(self, x: Array, y: Array) -> Self:
        self.weights = {"x_mean": x.mean(0), "x_spread": spread(x)}
        self.weights |= {"y_mean": np.array(y.mean()), "y_spread": spread(y)}
        rows = self._scaled(x).float()
        targets = torch.from_numpy((y - y.mean()) / spread(y)).float()[:, None]
        with torch.random.fork_rng():
            torch.manual_seed(self.seed)
            module = self.build()
            self._train(module, rows, targets)
        self.weights |= {f"net.{key}": value.numpy() for key, value in module.state_dict().items()}
        return self

    def predict(self, x: Array) -> Array:
        module = self._module
        with torch.inference_mode():
            scaled = module(self._scaled(x)).numpy()[:, 0]
        return scaled * self.weights["y_spread"] + self.weights["y_mean"]

    def _train(self, module: nn.Module, rows: torch.Tensor, targets: torch.Tensor) -> None:
        rate, decay = self.settings["learning_rate"], self.settings["weight_decay"]
        optimizer = torch.optim.Adam(module.parameters(), rate, weight_decay=decay, fused=True)
        for _ in range(self.settings["epochs"]):
            for batch in torch.randperm(len(rows)).split(self.settings["batch_size"]):
                optimizer.zero_grad()
                nn.functional.huber_loss(module(rows[batch]), targets[batch]).backward()
                optimizer.step()

    def _scaled(self, x: Array) -> torch.Tensor:
        return torch.from_numpy((x - self.weights["x_mean"]) / self.weights["x_spread"])

    @cached_property
    def _module(self) -> nn.Module:
        # In double precision, a row's value does not depend on the batch that it came in.
        module = self.build().double().eval()
        saved = {key: torch.tensor(self.weights[f"net.{key}"]) for key in module.state_dict()}
        module.load_state_dict(saved)
        return module
