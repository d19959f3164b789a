"""Bidirectional recurrent networks over the loads' past. Both directions stay within that past."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import nn

from damwatch.model.learners.network import Network
from damwatch.model.learners.timeline import timeline
from damwatch.model.space import Choice, Log, Range


class _Bidirectional(nn.Module):
    def __init__(self, cell: type, steps: list[list[int]], units: int, dropout: float) -> None:
        super().__init__()
        self.steps, self.units = torch.tensor(steps), units
        self.recurrent = cell(len(steps[0]), units, batch_first=True, bidirectional=True)
        self.dropout, self.out = nn.Dropout(dropout), nn.Linear(2 * units, 1)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        states, _ = self.recurrent(rows[:, self.steps])
        ends = torch.cat([states[:, -1, : self.units], states[:, 0, self.units :]], dim=1)
        return self.out(self.dropout(ends))


class BiGru(Network):
    cell: ClassVar[type] = nn.GRU
    defaults: ClassVar[Mapping[str, Any]] = {
        "units": 8,
        "dropout": 0.1,
        "epochs": 15,
        "batch_size": 256,
        "learning_rate": 0.02,
        "weight_decay": 0.003,
    }
    space: ClassVar[Mapping[str, Range]] = {
        "units": Choice((4, 8, 16)),
        "learning_rate": Log(0.003, 0.05),
        "weight_decay": Log(0.0003, 0.03),
    }

    def build(self) -> nn.Module:
        units, dropout = self.settings["units"], self.settings["dropout"]
        return _Bidirectional(self.cell, timeline(self.columns), units, dropout)


class BiLstm(BiGru):
    cell: ClassVar[type] = nn.LSTM
