"""The loads behind a batch of samples, and what models expect of them, each worked out once."""

from collections.abc import Iterable, Mapping

import numpy as np

from damwatch.model import Array
from damwatch.model.factors import factors
from damwatch.model.loads import SPIN_UP
from damwatch.model.version import Expectation, Model
from damwatch.monitor.gauges import Gauge, Staleness
from damwatch.monitor.samples import Sample


class Scene:
    def __init__(self, gauges: Mapping[str, Gauge], samples: Iterable[Sample]) -> None:
        self.gauges = gauges
        self._loads = {load: gauge.settle() for load, gauge in gauges.items()}
        self._times: dict[str, list[float]] = {}
        for sample in samples:
            self._times.setdefault(sample.instrument, []).append(sample.time)
        self._factors: dict[tuple, Array] = {}
        self._expected: dict[tuple[str, Model], dict[float, Expectation]] = {}
        self._stale: dict[float, dict[str, Staleness]] = {}

    def knows(self, model: Model, time: float) -> bool:
        """Whether the loads go back far enough for the model's lags."""
        for name in model.record.loads:
            load = self._loads.get(name)
            if not (load and load.times and load.times[0] + SPIN_UP <= time):
                return False
        return True

    def factors(self, model: Model, times: Iterable[float]) -> Array:
        key = tuple(model.record.loads), tuple(times)
        if key not in self._factors:  # instruments on one logger share their times
            loads = {name: self._loads[name] for name in model.record.loads}
            self._factors[key] = factors(loads, np.array(key[1]))
        return self._factors[key]

    def expectation(self, model: Model, sample: Sample) -> Expectation:
        key = sample.instrument, model
        if key not in self._expected:
            times = self._times[sample.instrument]
            expected = model.expect(self.factors(model, times))
            self._expected[key] = dict(zip(times, expected, strict=True))
        return self._expected[key][sample.time]

    def stale(self, time: float) -> dict[str, Staleness]:
        """The loads that are overdue or in doubt at a time."""
        if time not in self._stale:
            found = {load: gauge.staleness(time) for load, gauge in self.gauges.items()}
            self._stale[time] = {load: state for load, state in found.items() if any(state)}
        return self._stale[time]
