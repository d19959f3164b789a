"""The loads behind a batch of samples, and what models expect of them, each worked out once."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from damwatch.model import Array
from damwatch.model.expectation import Expectation, expectations
from damwatch.model.factors import factors
from damwatch.model.loads import SPIN_UP
from damwatch.model.version import Model
from damwatch.monitor.gauges import Gauge, Staleness
from damwatch.monitor.samples import Sample

Asked = tuple[str, Model]  # an instrument, and a model of it


class Scene:
    def __init__(
        self,
        gauges: Mapping[str, Gauge],
        samples: Iterable[Sample],
        models: Callable[[str], Iterable[Model]],
    ) -> None:
        """`models` names those of an instrument that will be asked, so they can go side by side."""
        self.gauges = gauges
        self._loads = {load: gauge.settle() for load, gauge in gauges.items()}
        self._spun_up = {
            k: load.times[0] + SPIN_UP for k, load in self._loads.items() if load.times
        }
        self._times: dict[str, list[float]] = {}
        for sample in samples:
            self._times.setdefault(sample.instrument, []).append(sample.time)
        self._expected: dict[Asked, dict[float, Expectation]] = {}
        self._stale: dict[float, dict[str, Staleness]] = {}
        alike: dict[Hashable, list[Asked]] = {}
        for name, times in self._times.items():
            for model in models(name):
                if self.knows(model, max(times)):
                    shape = model.columns, len(model.ensemble.members), len(times)
                    alike.setdefault(shape, []).append((name, model))
        for asked in alike.values():
            self._work_out(asked)

    def knows(self, model: Model, time: float) -> bool:
        """Whether the loads go back far enough for the model's lags."""
        return all(time >= self._spun_up.get(name, inf) for name in model.record.loads)

    def factors(self, model: Model, times: ArrayLike) -> Array:
        return factors({name: self._loads[name] for name in model.record.loads}, np.asarray(times))

    def expectation(self, model: Model, sample: Sample) -> Expectation:
        asked = sample.instrument, model
        if asked not in self._expected:  # it took over within this batch
            self._work_out([asked])
        return self._expected[asked][sample.time]

    def stale(self, time: float) -> dict[str, Staleness]:
        """The loads that are overdue or in doubt at a time."""
        if time not in self._stale:
            found = {load: gauge.staleness(time) for load, gauge in self.gauges.items()}
            self._stale[time] = {load: state for load, state in found.items() if any(state)}
        return self._stale[time]

    def _work_out(self, asked: Sequence[Asked]) -> None:
        models, times = [model for _, model in asked], [self._times[name] for name, _ in asked]
        distinct, rows = np.unique(times, return_inverse=True)  # one logger, one time for many
        x = self.factors(models[0], distinct)[rows.reshape(len(asked), -1)]
        for key, own, expected in zip(asked, times, expectations(models, x), strict=True):
            self._expected[key] = dict(zip(own, expected, strict=True))
