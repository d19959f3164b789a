"""Bidirectional recurrent networks over the loads' past. Both directions stay within that past.

torch trains them. They predict from plain arrays, so the daemon does without it.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.scaled import Scaled, dense, logistic
from damwatch.model.learners.timeline import timeline
from damwatch.model.space import Choice, Log, Range

State = tuple[Array, Array]  # what a cell puts out, and what it keeps


class BiGru(Scaled):
    cell: ClassVar[str] = "GRU"
    defaults: ClassVar[Mapping[str, Any]] = {
        "units": 8,
        "dropout": 0.1,
        "batches": 32,  # in all, unless `epochs` is given
        "batch_size": 256,
        "learning_rate": 0.02,
        "weight_decay": 0.003,
        "cooling": 0.5,
    }
    space: ClassVar[Mapping[str, Range]] = {
        "units": Choice((4, 8, 16)),
        "learning_rate": Log(0.003, 0.05),
        "weight_decay": Log(0.0003, 0.03),
    }
    form = ("units",)

    def learn(self, x: Array, y: Array) -> dict[str, np.ndarray]:
        from damwatch.model.learners import networks

        shape = self.cell, self._steps, self.settings["units"], self.settings["dropout"]
        return networks.train(
            lambda: networks.Bidirectional(*shape), x, y, self.settings, self.seed
        )

    def recall(self, x: Array) -> Array:
        steps = [x[..., columns] for columns in self._steps]
        ends = [self._run(steps, "l0"), self._run(steps[::-1], "l0_reverse")]
        return dense(self.weights, "out.{}", np.concatenate(ends, axis=-1))[..., 0]

    def step(self, seen: Array, recalled: Array, state: State) -> State:
        """The gates lie side by side, in torch's order."""
        units, output = self.settings["units"], state[0]
        gates = logistic(seen[..., :-units] + recalled[..., :-units])
        new = np.tanh(seen[..., -units:] + gates[..., :units] * recalled[..., -units:])
        return new + gates[..., units:] * (output - new), state[1]

    def _run(self, steps: list[Array], direction: str) -> Array:
        nothing = np.zeros((*steps[0].shape[:-1], self.settings["units"]))
        w, state = self.weights, (nothing, nothing)
        for seen in dense(w, "recurrent.{}_ih_" + direction, np.array(steps)):
            state = self.step(seen, dense(w, "recurrent.{}_hh_" + direction, state[0]), state)
        return state[0]

    @cached_property
    def _steps(self) -> list[list[int]]:
        return timeline(self.columns)


class BiLstm(BiGru):
    cell: ClassVar[str] = "LSTM"

    def step(self, seen: Array, recalled: Array, state: State) -> State:
        admit, forget, new, output = np.split(seen + recalled, 4, axis=-1)
        kept = logistic(forget) * state[1] + logistic(admit) * np.tanh(new)
        return logistic(output) * np.tanh(kept), kept
