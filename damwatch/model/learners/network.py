"""What every torch learner shares: seeded training, and weights as plain arrays."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
import torch
from torch import nn

from damwatch.model import Array
from damwatch.model.learners.scaled import Scaled

# These networks are too small to gain from threads, and one thread gives one result.
torch.set_num_threads(1)


class Network(Scaled):
    """Its settings include `epochs`, `batch_size`, `learning_rate` and `weight_decay`.

    With `cooling`, the learning rate falls by that share of itself over the epochs.
    """

    @abstractmethod
    def build(self) -> nn.Module:
        """A module from scaled rows to a column of scaled values."""

    def learn(self, x: Array, y: Array) -> dict[str, np.ndarray]:
        with torch.random.fork_rng():
            torch.manual_seed(self.seed)
            module = self.build()
            self._train(module, torch.from_numpy(x).float(), torch.from_numpy(y).float()[:, None])
        return {f"net.{key}": value.numpy() for key, value in module.state_dict().items()}

    def recall(self, x: Array) -> Array:
        module = self._module
        with torch.inference_mode():
            return module(torch.from_numpy(x)).numpy()[:, 0]

    def _train(self, module: nn.Module, rows: torch.Tensor, targets: torch.Tensor) -> None:
        rate, decay = self.settings["learning_rate"], self.settings["weight_decay"]
        optimizer = torch.optim.Adam(module.parameters(), rate, weight_decay=decay, fused=True)
        epochs, cooling = self.settings["epochs"], self.settings.get("cooling", 0)
        for epoch in range(epochs):
            optimizer.param_groups[0]["lr"] = rate * (1 - cooling * epoch / epochs)
            for batch in torch.randperm(len(rows)).split(self.settings["batch_size"]):
                optimizer.zero_grad()
                nn.functional.huber_loss(module(rows[batch]), targets[batch]).backward()
                optimizer.step()

    @cached_property
    def _module(self) -> nn.Module:
        # In double precision, a row's value does not depend on the batch that it came in.
        module = self.build().double().eval()
        saved = {key: torch.tensor(self.weights[f"net.{key}"]) for key in module.state_dict()}
        module.load_state_dict(saved)
        return module
