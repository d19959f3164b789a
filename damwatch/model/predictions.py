"""What models expect of a batch of readings. Each answer is worked out once, many at a time."""

from bisect import bisect_left
from collections.abc import Hashable, Mapping
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from damwatch.loads.series import SPIN_UP, LoadSeries
from damwatch.model import Array
from damwatch.model.expectation import Expectation, expectations
from damwatch.model.factors import Loading
from damwatch.model.version import Model

AHEAD = 200  # readings worked out at once for a model that takes over within a batch

Asked = tuple[str, Model]  # an instrument, and a model of it


class Predictions:
    def __init__(
        self, loads: Mapping[str, LoadSeries], questions: Mapping[Asked, list[float]]
    ) -> None:
        """`questions` has the times, in order, at which each model will be asked."""
        self._loads = loads
        self._begun: dict[Model, float] = {}
        self._times = {instrument: times for (instrument, _), times in questions.items()}
        self._expected: dict[Asked, dict[float, Expectation]] = {}
        alike: dict[Hashable, dict[Asked, list[float]]] = {}
        for (instrument, model), times in questions.items():
            if self.knows(model, times[-1], fitted=True):
                shape = model.columns, len(model.ensemble.members), len(times)
                alike.setdefault(shape, {})[instrument, model] = times
        for group in alike.values():
            self._work_out(group)

    def knows(self, model: Model, time: float, fitted: bool = False) -> bool:
        """Whether the loads go back far enough: for the model's lags, or in training at all."""
        if model not in self._begun:
            loads = (self._loads.get(name) for name in model.record.loads)
            self._begun[model] = max((load.start if load else inf for load in loads), default=-inf)
        return time >= self._begun[model] + (0 if fitted else SPIN_UP)

    def factors(self, model: Model, times: ArrayLike) -> Array:
        return model.factors.at(self._loads, np.asarray(times))

    def of(self, instrument: str, model: Model) -> Mapping[float, Expectation]:
        """By time, as far as they are worked out."""
        return self._expected.get((instrument, model), {})

    def expectation(self, instrument: str, model: Model, time: float) -> Expectation:
        try:
            return self._expected[instrument, model][time]
        except KeyError:
            times = self._times.get(instrument, [])
            at = bisect_left(times, time)
            self._work_out({(instrument, model): [time, *times[at : at + AHEAD]]})
            return self._expected[instrument, model][time]

    def _work_out(self, questions: Mapping[Asked, list[float]]) -> None:
        models, times = [model for _, model in questions], list(questions.values())
        distinct, rows = np.unique(times, return_inverse=True)  # one logger, one time for many
        loading, rows = Loading(self._loads, distinct), rows.reshape(len(times), -1)
        x = np.array(
            [each.factors.of(loading)[own] for each, own in zip(models, rows, strict=True)]
        )
        for asked, own, expected in zip(questions, times, expectations(models, x), strict=True):
            self._expected.setdefault(asked, {}).update(zip(own, expected, strict=True))
