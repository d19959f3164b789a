"""The networks as torch trains them. Predicting needs none of this."""

from collections.abc import Callable, Mapping
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import nn

from damwatch.model import Array


class Bidirectional(nn.Module):
    def __init__(self, cell: str, steps: list[list[int]], units: int, dropout: float) -> None:
        super().__init__()
        self.steps, self.units = torch.tensor(steps), units
        self.recurrent = getattr(nn, cell)(
            len(steps[0]), units, batch_first=True, bidirectional=True
        )
        self.dropout, self.out = nn.Dropout(dropout), nn.Linear(2 * units, 1)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        states, _ = self.recurrent(rows[:, self.steps])
        ends = torch.cat([states[:, -1, : self.units], states[:, 0, self.units :]], dim=1)
        return self.out(self.dropout(ends))


def perceptron(inputs: int, units: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, units), nn.Tanh(), nn.Linear(units, 1))


def train(
    build: Callable[[], nn.Module], x: Array, y: Array, settings: Mapping[str, Any], seed: int
) -> dict[str, np.ndarray]:
    """The weights. With `cooling`, the learning rate falls by that share over the epochs."""
    rows, targets = torch.from_numpy(x).float(), torch.from_numpy(y).float()[:, None]
    rate, decay = settings["learning_rate"], settings["weight_decay"]
    size, cooling = settings["batch_size"], settings.get("cooling", 0)
    epochs = settings.get("epochs") or max(round(settings["batches"] / ceil(len(rows) / size)), 1)
    # These networks are too small to gain from threads, and one thread gives one result.
    torch.set_num_threads(1)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        module = build()
        optimizer = torch.optim.Adam(module.parameters(), rate, weight_decay=decay, fused=True)
        for epoch in range(epochs):
            optimizer.param_groups[0]["lr"] = rate * (1 - cooling * epoch / epochs)
            for batch in torch.randperm(len(rows)).split(size):
                optimizer.zero_grad()
                nn.functional.huber_loss(module(rows[batch]), targets[batch]).backward()
                optimizer.step()
    return {f"net.{key}": value.numpy() for key, value in module.state_dict().items()}
