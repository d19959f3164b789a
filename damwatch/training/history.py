"""An instrument's history, screened by the monitor's own checks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from damwatch.dam import Dam
from damwatch.loads import is_redundant
from damwatch.loads.series import SPIN_UP, LoadSeries
from damwatch.model import Array
from damwatch.quality.flatline import flat_runs
from damwatch.quality.gauge import Gauge, Loads, gauges
from damwatch.quality.samples import Sampler
from damwatch.records import BEHAVIOUR, DAY, Alarm, Exclusion, Offset, Reading, UserError

FEWEST_READINGS = 20
ENOUGH_OF_A_LOAD = 0.6  # of the readings, or the model does without that load
FLOW = re.compile(r"(?i)(l|m3|m³|ft3|ft³|gal) ?/ ?(s|sec|min|h|hr|d|day)|lps|lpm|gpm|cfs")  # units
DRIFT_LEAD = 90 * DAY  # a drift has begun long before its alarm


class TooLittleHistory(UserError):
    pass


@dataclass(frozen=True)
class History:
    instrument: str
    times: Array
    values: Array
    loads: dict[str, LoadSeries]
    flow: bool = False  # whether the instrument measures one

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
                f" {SPIN_UP / DAY:.0f} days, with loads for the same period"
            )
        return self


class Archive:
    """A dam's loads and its engineer's records, from which each instrument's history is drawn."""

    def __init__(
        self,
        dam: Dam,
        loads: Loads,
        offsets: Sequence[Offset] = (),
        exclusions: Sequence[Exclusion] = (),
    ) -> None:
        self.dam, self.offsets, self.exclusions = dam, offsets, exclusions
        self.sampler, self._gauges = Sampler(dam, offsets), gauges(dam, loads)
        self._loads = {name: gauge.series for name, gauge in self._gauges.items()}

    def channels(self, instrument: str) -> set[str]:
        return set(self.sampler.channels(instrument))

    def record(self, instrument: str, readings: Iterable[Reading]) -> History:
        """Every valid reading whose loads are known."""
        samples = [each for each in self.sampler.samples(instrument, readings) if each.is_sound]
        times, values = np.array([(s.time, s.value) for s in samples], float).reshape(-1, 2).T
        history, rows = self.history(instrument, times, values, {}), np.ones(len(times), bool)
        for load in self.dam.loads_of(instrument):
            if not is_redundant(load):
                both = rows & _known(self._gauges[load], times)
                enough = (
                    both.sum() >= ENOUGH_OF_A_LOAD * rows.sum() and history.only(both).is_enough
                )
                # The reservoir's level, or else the first load, is never done without.
                if history.loads and not enough:
                    continue
                rows = both
            history.loads[load] = self._loads[load]
        return history.only(rows)

    def history(
        self, instrument: str, times: Array, values: Array, loads: dict[str, LoadSeries]
    ) -> History:
        flow = FLOW.fullmatch(self.dam.instruments[instrument].unit.strip())
        return History(instrument, times, values, loads, bool(flow))

    def sound(self, record: History, alarms: Iterable[Alarm]) -> History:
        """What may train: nothing frozen, in alarm, or excluded by an engineer."""
        name = record.instrument
        own = {name, *self.dam.links(name)}
        needed = {self.dam.loads.channels[load] for load in record.loads if not is_redundant(load)}
        named = own | self.channels(name) | needed
        periods = [(e.start, e.end) for e in self.exclusions if e.name in named]
        for alarm in alarms:
            if alarm.instrument in own and _bars_training(alarm):
                periods.append(_period(alarm, record.times))
        kept = ~flat_runs(record.times, record.values)
        for start, end in periods:
            kept[record.times.searchsorted(start) : record.times.searchsorted(end, "right")] = False
        loads = {load: self._without_exclusions(own) for load, own in record.loads.items()}
        return replace(record.only(kept), loads=loads)

    def _without_exclusions(self, load: LoadSeries) -> LoadSeries:
        """An exclusion of a redundant thermometer bars its own samples, and no reading."""
        own = [e for e in self.exclusions if e.name == self.dam.loads.channels[load.name]]
        if not (own and is_redundant(load.name)):
            return load
        kept, times = LoadSeries(load.name), np.array(load.times)
        rows = ~np.any([(each.start <= times) & (times <= each.end) for each in own], axis=0)
        kept.extend(times[rows], np.array(load.values)[rows])
        return kept


def onset(alarm: Alarm, times: Array) -> float:
    """When the movement behind an alarm may have begun."""
    if alarm.kind == "drift":
        return alarm.raised_at - DRIFT_LEAD
    before = times[times < alarm.raised_at]  # the reading that waited for confirmation
    return float(before[-1]) if len(before) else alarm.raised_at


def _bars_training(alarm: Alarm) -> bool:
    """A jump that was seen with no model, and is over, is left for training to make sense of."""
    if alarm.withdrawn or alarm.family not in ("behaviour", "limit", "sensor"):
        return False
    return not (alarm.kind in BEHAVIOUR and alarm.model is None and alarm.cleared_at is not None)


def _period(alarm: Alarm, times: Array) -> tuple[float, float]:
    return onset(alarm, times), np.inf if alarm.cleared_at is None else alarm.cleared_at


def _known(gauge: Gauge, times: Array) -> np.ndarray:
    """Whether a load was measured at each time: not before its gauge began, nor in an outage."""
    seen = [not gauge.doubt(time).blind for time in times.tolist()]
    return np.array(seen, bool) & (times >= gauge.series.start)
