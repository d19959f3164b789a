"""Whether the neighbours that were read with a wild reading contradict it."""

from collections.abc import Callable, Iterator, Mapping
from math import inf
from typing import TYPE_CHECKING

from damwatch.dam import Dam
from damwatch.model.predictions import Predictions
from damwatch.quality.samples import Sample

if TYPE_CHECKING:
    from damwatch.monitor.instrument import InstrumentMonitor

MOVED = 6.0  # deviations of a neighbour's change from one reading to the next

# An instrument's samples from one time to another, with the one before those.
Record = Callable[[str, float, float], list[Sample]]


class Witnesses:
    def __init__(
        self, dam: Dam, instruments: Mapping[str, "InstrumentMonitor"], record: Record
    ) -> None:
        self._dam, self._instruments, self._record = dam, instruments, record
        self.uptime = inf  # the monotonic clock; if it is infinite, no neighbour is waited for
        self._due: dict[str, tuple[float, float]] = {}  # a reading's time, and the end of its wait
        self._awaited: dict[str, tuple[float, float]] = {}

    def contradict(self, sample: Sample, leap: float, predictions: Predictions) -> bool:
        """They do if none moved, and one is steady enough to have shown such a `leap`. A new
        reading counts as contradicted while neighbours that were read with its last may come."""
        name, time = sample.instrument, sample.time
        if changes := list(self._changes(name, time, predictions)):
            steady = all(abs(change) < limit for change, limit in changes)
            return steady and min(limit for _, limit in changes) < abs(leap)
        last = self._instruments[name].state.time
        if time > last and not sample.imported and any(self._changes(name, last, predictions)):
            self._due[name] = time, self.uptime + self._dam.loads.grace
        awaited, due = self._due.get(name, (-inf, -inf))
        if waits := awaited == time and self.uptime < due:
            self._awaited[name] = time, due
        return waits

    def awaited(self) -> dict[str, tuple[float, float]]:
        """The readings that have begun to wait: each must be judged again when it is due."""
        found, self._awaited = self._awaited, {}
        return found

    def _changes(
        self, name: str, time: float, predictions: Predictions
    ) -> Iterator[tuple[float, float]]:
        """Of each neighbour's residual since its reading before, with the most that is usual."""
        within = self._dam.instruments[name].tolerance
        for other in self._dam.neighbours(name):
            samples = self._record(other, time - within, time + within)
            at = min(range(len(samples)), key=lambda at: abs(samples[at].time - time), default=0)
            if not at or abs(samples[at].time - time) > within:
                continue
            before, now = samples[at - 1 : at + 1]
            model = self._instruments[other].baseline_at(now.time)
            working = before.is_sound and now.is_sound and before.value != now.value
            if working and model and predictions.knows(model, before.time):
                was, expected = (
                    predictions.expectation(other, model, s.time) for s in (before, now)
                )
                change, calibration = expected.expected - was.expected, model.calibration
                variance = calibration.noise.change_variance(now.time - before.time)
                limit = MOVED * calibration.innovation_sigma(variance, change)
                yield now.value - before.value - change, limit
