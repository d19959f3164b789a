"""The stored record, as each instrument's active model explains it.

A verdict holds what the model of its own day expected, and each version counts its parts from
other loads. So every analysis applies one model to the whole history.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from math import inf, isfinite
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from damwatch.analysis.drift import SHORTEST, Drift, drift
from damwatch.analysis.memory import Memory
from damwatch.dam import Dam
from damwatch.loads import is_redundant
from damwatch.loads.series import LoadSeries
from damwatch.model import Array
from damwatch.model.parts import Parts, parts
from damwatch.model.version import Model
from damwatch.quality import verdicts
from damwatch.quality.flags import Flag, flags_of
from damwatch.quality.flatline import flat_runs
from damwatch.quality.gauge import Gauge
from damwatch.records import YEAR, Offset, UserError, Verdict
from damwatch.store import Store, series
from damwatch.store.gauges import stored_gauges

SAMPLE = 1000  # readings that stand for a longer period
LASTING = YEAR / 2  # of an alarm, for its onset to be taken for a step

T = TypeVar("T")


class Unanswerable(UserError):
    """An instrument's record or model does not allow an analysis. The message completes "it"."""


def answer(question: Callable[..., T], *arguments: Any) -> T | str:
    """The answer, or why there is none."""
    try:
        return question(*arguments)
    except Unanswerable as reason:
        return str(reason)


class History(NamedTuple):
    """Readings that can be compared with a model, in time order."""

    time: Array
    observed: Array
    band: Array  # its half-width when the reading was judged
    extrapolating: np.ndarray
    level: Array  # of the reservoir; NaN if the model does without it
    parts: Parts

    @property
    def corrected(self) -> Array:
        return self.observed - self.parts.reversible

    def only(self, rows: np.ndarray | slice) -> "History":
        own = Parts(*(part[rows] for part in self.parts))
        return History._make([*(column[rows] for column in self[:-1]), own])


class Analyst:
    """It answers from the store as it stands, and is made anew for each command or request."""

    def __init__(
        self,
        dam: Dam,
        store: Store,
        load_model: Callable[[Path], Model] = Model.load,
        memory: Memory | None = None,
    ) -> None:
        self.dam, self.store, self._load_model = dam, store, load_model
        self._memory = memory or Memory()
        self._deployments, self._offsets = store.deployments(), store.offsets()
        self._model: Model | None = None

    @cached_property
    def gauges(self) -> dict[str, Gauge]:
        return stored_gauges(self.store, self.dam)

    @property
    def loads(self) -> dict[str, LoadSeries]:
        return {name: gauge.series for name, gauge in self.gauges.items()}

    def version(self, name: str) -> str:
        if name not in self._deployments:
            raise Unanswerable("has no model")
        return self._deployments[name].active

    def model(self, name: str) -> Model:
        """Only the last one is kept, since instruments are taken in turn."""
        if not self._model or self._model.version != self.version(name):
            path = self.store.model_path(self.version(name))
            try:
                self._model = self._load_model(path)
            except UserError as error:
                raise Unanswerable(f"has a model that cannot be used: {error}") from None
        return self._model

    def factors(self, name: str, times: Array) -> Array:
        model = self.model(name)
        for load in model.record.loads:
            if load not in self.loads or self.loads[load].start == inf:
                raise Unanswerable(f"has a model that needs the {load}, of which nothing is stored")
        return model.factors.at(self.loads, times)

    def parts(self, name: str, times: Array) -> Parts:
        return parts(self.model(name), self.factors(name, times))

    def offsets(self, name: str) -> list[Offset]:
        """Its own, and those of the instruments that it is worked out from."""
        names = {name, *self.dam.links(name)}
        return [offset for offset in self._offsets if offset.instrument in names]

    def history(
        self, name: str, start: float = -inf, end: float = inf, most: int = SAMPLE
    ) -> History:
        """Of a period with over `most` readings, an even sample."""
        self.version(name)
        table = _comparable(series.sample(self.store, name, start, end, most))
        return self.once(name, hash(table.tobytes()), lambda: self._history(name, table))

    def drift(self, name: str, end: float = inf) -> Drift:
        """Over the whole record up to `end`."""
        own = self.history(name, end=end)
        breaks = self._breaks(name, own)
        key = own.time.tobytes(), own.corrected.tobytes(), *breaks
        found = self.once(
            name, hash(key), lambda: drift(own.time, own.corrected, own.parts.reversible, breaks)
        )
        if not found:
            raise Unanswerable(
                f"has too short a record, or too long a gap in it: a drift needs"
                f" {SHORTEST / YEAR:.0f} years of readings, spread over both halves of the record"
            )
        return found

    def drifts(self, names: Iterable[str], end: float = inf) -> dict[str, Drift | str]:
        """Each instrument's drift, or why it has none."""
        return {name: answer(self.drift, name, end) for name in names}

    def once(self, name: str, key: Hashable, make: Callable[[], T]) -> T:
        """`key` stands for all that the answer rests on, beside the instrument's model."""
        return self._memory.recall((name, self.version(name), key), make)

    def _breaks(self, name: str, own: History) -> list[float]:
        """Where the record may step: at an offset, which is only an estimate; at an accepted
        movement; where training found a step; and where a lasting alarm began abruptly."""
        record, last = self.model(name).record, own.time.max(initial=-inf)
        found = [offset.since for offset in self.offsets(name)]
        found += [since for since, size in record.shifts if size]
        found += [since for kind, since, *_ in record.changes if kind == "step"]
        moves = np.abs(np.diff(own.corrected, prepend=own.corrected[:1]))
        for alarm in self.store.alarms(name, end=last):
            lasted = min(alarm.cleared_at or inf, last) - alarm.raised_at
            if alarm.kind in ("jump", "bound") and lasted > LASTING and not alarm.withdrawn:
                # The reading before may have waited for this one to confirm it.
                first = max(int(own.time.searchsorted(alarm.raised_at)) - 1, 0)
                found.append(float(own.time[first + moves[first : first + 2].argmax()]))
        return found

    def _history(self, name: str, table: Array) -> History:
        time, observed, *_, fitted = table.T
        sound = table[~self._unsound(name, time, observed, fitted > 0)]
        time, observed, expected, upper, extrapolating, _ = sound.T
        model, x = self.model(name), self.factors(name, time)
        level = x[:, model.ranges["level"][0]].copy() if "level" in model.ranges else time * np.nan
        return History(time, observed, upper - expected, extrapolating > 0, level, parts(model, x))

    def _unsound(self, name: str, time: Array, observed: Array, fitted: np.ndarray) -> np.ndarray:
        """The readings of the first training carry no flag for a stuck sensor or a failed gauge."""
        needed = [load for load in self.model(name).record.loads if not is_redundant(load)]
        own = [self.gauges[load] for load in needed if load in self.gauges]
        unsound = flat_runs(time, observed)
        unsound[fitted] |= np.array(
            [any(gauge.doubt(at).blind for gauge in own) for at in time[fitted].tolist()], bool
        )
        return unsound & fitted


def _comparable(rows: list[Verdict]) -> Array:
    """By time: it, the reading, the expected value, the band's top, and two flags."""
    table = [
        (*v[1:4], v.upper, Flag.EXTRAPOLATING in flags, Flag.FITTED in flags)
        for v in rows
        if verdicts.is_comparable(v.quality) and isfinite(v.expected)
        for flags in [flags_of(v.quality)]
    ]
    return np.array(sorted(table), float).reshape(-1, 6)
