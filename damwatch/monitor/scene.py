"""The loads behind a batch of samples, and what models expect of them, each worked out once."""

from collections.abc import Hashable, Mapping
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from damwatch.loads.series import SPIN_UP
from damwatch.model import Array
from damwatch.model.expectation import Expectation, expectations
from damwatch.model.factors import factors
from damwatch.model.version import Model
from damwatch.monitor.gauges import Gauge, Staleness

Asked = tuple[str, Model]  # an instrument, and a model of it


class Scene:
    def __init__(self, gauges: Mapping[str, Gauge], questions: Mapping[Asked, list[float]]) -> None:
        """`questions` has the times at which each model will be asked, so that all go together."""
        self.gauges = gauges
        self._loads = {load: gauge.settle() for load, gauge in gauges.items()}
        self._known_from: dict[Model, float] = {}
        self._times = {instrument: times for (instrument, _), times in questions.items()}
        self._expected: dict[Asked, dict[float, Expectation]] = {}
        self._stale: dict[float, dict[str, Staleness]] = {}
        alike: dict[Hashable, dict[Asked, list[float]]] = {}
        for (instrument, model), times in questions.items():
            if self.knows(model, max(times)):
                shape = model.columns, len(model.ensemble.members), len(times)
                alike.setdefault(shape, {})[instrument, model] = times
        for group in alike.values():
            self._work_out(group)

    def knows(self, model: Model, time: float) -> bool:
        """Whether the loads go back far enough for the model's lags."""
        if model not in self._known_from:
            loads = (self._loads.get(name) for name in model.record.loads)
            first = max(load.times[0] if load and load.times else inf for load in loads)
            self._known_from[model] = first + SPIN_UP
        return time >= self._known_from[model]

    def factors(self, model: Model, times: ArrayLike) -> Array:
        return factors({name: self._loads[name] for name in model.record.loads}, np.asarray(times))

    def expectation(self, instrument: str, model: Model, time: float) -> Expectation:
        try:
            return self._expected[instrument, model][time]
        except KeyError:  # the model took over within this batch
            self._work_out({(instrument, model): [time, *self._times[instrument]]})
            return self._expected[instrument, model][time]

    def stale(self, time: float) -> dict[str, Staleness]:
        """The loads that are overdue or in doubt at a time."""
        if time not in self._stale:
            found = {load: gauge.staleness(time) for load, gauge in self.gauges.items()}
            self._stale[time] = {load: state for load, state in found.items() if any(state)}
        return self._stale[time]

    def _work_out(self, questions: Mapping[Asked, list[float]]) -> None:
        models, times = [model for _, model in questions], list(questions.values())
        distinct, rows = np.unique(times, return_inverse=True)  # one logger, one time for many
        x = self.factors(models[0], distinct)[rows.reshape(len(times), -1)]
        for asked, own, expected in zip(questions, times, expectations(models, x), strict=True):
            self._expected[asked] = dict(zip(own, expected, strict=True))
