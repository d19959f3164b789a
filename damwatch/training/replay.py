"""Run a record past a model, with a movement added: would it be seen, and how soon?"""

from pickle import dumps, loads  # the quickest deep copy
from typing import NamedTuple

import numpy as np

from damwatch.detect.behaviour import Behaviour
from damwatch.detect.signals import DetectorInput
from damwatch.model import Array
from damwatch.model.version import Model
from damwatch.training.history import History


def rows(model: Model, history: History) -> Array:
    return model.factors.at(history.loads, history.times)


def residuals(model: Model, history: History) -> Array:
    return history.values - model.predict(rows(model, history))


class Injection(NamedTuple):
    start: int  # the first reading that is moved
    added: Array  # to each reading from there on


class Replay:
    """The monitor's own detectors, on one instrument with no neighbours to help."""

    def __init__(self, model: Model, history: History, per_year: float) -> None:
        self.model, self.per_year = model, per_year
        expected = model.expect(rows(model, history))
        readings = zip(history.times.tolist(), history.values.tolist(), expected, strict=True)
        self.cases = [DetectorInput(time, value, each, each) for time, value, each in readings]
        behaviour, first = Behaviour(), self.cases[0]
        behaviour.anchor(model, first.time, first.value, first.active.expected)
        # The detectors before each reading of the unchanged record, so a trial can start there.
        self._before, alarmed = [dumps(behaviour)], [False]
        for case in self.cases[1:]:
            self._before.append(dumps(behaviour))
            alarmed.append(self._step(behaviour, case))
        self.in_alarm = np.array(alarmed)

    def first_alarm(self, trial: Injection) -> int | None:
        """How many readings pass before an alarm that the unchanged record does not have."""
        behaviour = loads(self._before[trial.start])
        moved = zip(self.cases[trial.start :], trial.added.tolist(), strict=False)
        for count, (case, added) in enumerate(moved):
            alarmed = self._step(behaviour, case._replace(value=case.value + added))
            if alarmed and not self.in_alarm[trial.start + count]:
                return count
        return None

    def _step(self, behaviour: Behaviour, case: DetectorInput) -> bool:
        found = behaviour.assess(case, self.model, self.model, self.per_year)
        return behaviour.follow(case, found) is not None
