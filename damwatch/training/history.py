"""An instrument's history, screened by the monitor's own checks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from damwatch.dam import Dam
from damwatch.loads.series import SPIN_UP, LoadSeries
from damwatch.model import Array
from damwatch.monitor.gauges import Gauge, gauges
from damwatch.monitor.samples import Sampler
from damwatch.records import BEHAVIOUR, DAY, Alarm, Exclusion, Offset, Reading, UserError

FEWEST_READINGS = 20
ENOUGH_OF_A_LOAD = 0.6  # of the readings, or the model does without that load
FROZEN = 7 * DAY
DRIFT_LEAD = 90 * DAY  # a drift has begun long before its alarm


class TooLittleHistory(UserError):
    pass


@dataclass(frozen=True)
class History:
    instrument: str
    times: Array
    values: Array
    loads: dict[str, LoadSeries]

    def only(self, rows: np.ndarray | slice) -> Self:
        return replace(self, times=self.times[rows], values=self.values[rows])

    def less(self, shifts: Iterable[tuple[float, float]]) -> Self:
        """Without the movements that an engineer has accepted."""
        moved = sum(size * (self.times >= since) for since, size in shifts)
        return replace(self, values=self.values - moved)

    @property
    def span(self) -> float:
        return float(np.ptp(self.times)) if len(self.times) else 0.0

    @property
    def is_enough(self) -> bool:
        """A model must have seen every season."""
        return len(self.times) >= FEWEST_READINGS and self.span >= SPIN_UP

    def trainable(self) -> Self:
        if not self.is_enough:
            raise TooLittleHistory(
                f"{self.instrument} has {len(self.times)} usable readings over"
                f" {self.span / DAY:.0f} days; a model needs {FEWEST_READINGS} over"
                f" {SPIN_UP / DAY:.0f} days, with the level beside them"
            )
        return self


class Archive:
    """A dam's loads and its engineer's records, from which each instrument's history is drawn."""

    def __init__(
        self,
        dam: Dam,
        loads: Iterable[Reading],
        offsets: Sequence[Offset] = (),
        exclusions: Sequence[Exclusion] = (),
    ) -> None:
        self.dam, self.offsets, self.exclusions = dam, offsets, exclusions
        self._gauges = gauges(dam, loads)
        self._loads = {name: gauge.settle() for name, gauge in self._gauges.items()}

    def channels(self, instrument: str) -> set[str]:
        links = self.dam.instruments[instrument].sum or (instrument,)
        return {self.dam.instruments[link].channel or link for link in links}

    def record(self, instrument: str, readings: Iterable[Reading]) -> History:
        """Every valid reading whose loads are known."""
        sampler, ordered = Sampler(self.dam, self.offsets), sorted(readings, key=lambda r: r.time)
        samples = (sample for reading in ordered for sample in sampler.samples(reading))
        pairs = {s.time: s.value for s in samples if s.instrument == instrument and not s.flags}
        times, values = np.array(list(pairs), float), np.array(list(pairs.values()), float)
        history = History(instrument, times, values, self._loads)
        known = {load: _known(gauge, times) for load, gauge in self._gauges.items()}
        loads, rows = {"level": self._loads["level"]}, known.pop("level")
        for load, has in known.items():
            both = rows & has
            if both.sum() >= ENOUGH_OF_A_LOAD * rows.sum() and history.only(both).is_enough:
                loads[load], rows = self._loads[load], both
        return replace(history.only(rows), loads=loads)

    def sound(self, record: History, alarms: Iterable[Alarm]) -> History:
        """What may train: nothing frozen, in alarm, or excluded by an engineer."""
        name = record.instrument
        own = {name, *self.dam.instruments[name].sum}
        named = own | self.channels(name) | {self.dam.loads.channels[load] for load in record.loads}
        periods = [(e.start, e.end) for e in self.exclusions if e.name in named]
        for alarm in alarms:
            if alarm.instrument in own and alarm.kind in (*BEHAVIOUR, "limit", "sensor"):
                periods.append(_period(alarm, record.times))
        kept = ~_frozen(record)
        for start, end in periods:
            kept[record.times.searchsorted(start) : record.times.searchsorted(end, "right")] = False
        return record.only(kept)


def onset(alarm: Alarm, times: Array) -> float:
    """When the movement behind an alarm may have begun."""
    if alarm.kind == "drift":
        return alarm.raised_at - DRIFT_LEAD
    before = times[times < alarm.raised_at]  # the reading that waited for confirmation
    return float(before[-1]) if len(before) else alarm.raised_at


def _frozen(record: History) -> np.ndarray:
    """Runs of one value far longer than the sensor's others, from before any alarm could tell."""
    if not len(record.times):
        return np.zeros(0, bool)
    starts = np.flatnonzero(np.diff(record.values, prepend=np.nan))
    lengths = np.diff(starts, append=len(record.times))
    lasted = record.times[starts + lengths - 1] - record.times[starts]
    stuck = (lengths > max(10, 5 * np.quantile(lengths, 0.9))) & (lasted > FROZEN)
    return np.repeat(stuck, lengths)


def _period(alarm: Alarm, times: Array) -> tuple[float, float]:
    return onset(alarm, times), np.inf if alarm.cleared_at is None else alarm.cleared_at


def _known(gauge: Gauge, times: Array) -> np.ndarray:
    """Whether a load was measured at each time: not before its gauge began, nor in an outage."""
    if not gauge.load.times:
        return np.zeros(len(times), bool)
    seen = [not gauge.staleness(time).blind for time in times.tolist()]
    return np.array(seen, bool) & (times >= gauge.load.times[0])
