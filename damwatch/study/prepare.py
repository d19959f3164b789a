"""From raw readings to a record fit for study: gaps filled, outliers flagged, split by time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from damwatch.config import Settings
from damwatch.loads import is_redundant
from damwatch.loads.series import LoadSeries
from damwatch.model import Array
from damwatch.model.factors import Factors
from damwatch.model.learners.hst import Hst
from damwatch.quality.gauge import gauges
from damwatch.quality.spikes import spikes
from damwatch.records import DAY, Alarm, Reading, UserError
from damwatch.store import Store
from damwatch.training.history import ENOUGH_OF_A_LOAD, Archive, History

FEWEST_TO_TRAIN, FEWEST_TO_TEST, MOST_READINGS = 10, 2, 2500
LONGEST_GAP = 30 * DAY  # or three usual intervals; a load is not guessed across more


@dataclass(frozen=True)
class Prepared:
    history: History
    split: int  # the first row of the test period
    outliers: np.ndarray
    notes: list[str]  # what was done to the record
    measured: dict[str, LoadSeries]  # the loads with their gaps, as the daemon has them

    @property
    def training(self) -> np.ndarray:
        """The rows that may be fitted."""
        return np.flatnonzero(~self.outliers[: self.split])


def stored(settings: Settings, store: Store, name: str, share: float) -> Prepared:
    """An instrument as training sees it: with its offsets, exclusions and accepted movements."""
    dam = settings.dam
    loads = [r for channel in dam.loads.channels.values() for r in store.readings(channel)]
    archive = Archive(dam, (), store.offsets(), store.exclusions())
    readings = [r for channel in archive.channels(name) for r in store.readings(channel)]
    alarms = [a for own in (name, *dam.links(name)) for a in store.alarms(instrument=own)]
    deployment = store.deployments().get(name)
    active = [m for m in store.models(name) if deployment and m.version == deployment.active]
    shifts = active[0].record["shifts"] if active else []
    return prepare(archive, name, [*loads, *readings], share, alarms, shifts)


def prepare(
    archive: Archive,
    name: str,
    readings: Sequence[Reading],
    share: float,
    alarms: Sequence[Alarm] = (),
    shifts: Sequence[tuple[float, float]] = (),
) -> Prepared:
    """`readings` are the instrument's and the loads'. `share` of the usable ones will train."""
    valid, invalid = _valid(archive, name, readings)
    sound = archive.sound(valid, alarms).less(shifts)
    known = sound.only(np.all([_known(load, sound.times) for load in sound.loads.values()], axis=0))
    count = min(len(known.times), MOST_READINGS)
    history = known.only(np.linspace(0, len(known.times) - 1, count).round().astype(int))
    split = _split(history, share)
    until = history.times[split - 1]
    loads = {key: _filled(load, history.times, until) for key, load in history.loads.items()}
    outliers = _outliers(replace(history, loads=loads), split)
    counts = {
        "Readings left out as invalid": invalid,
        "Readings left out as excluded or in alarm": len(valid.times) - len(sound.times),
        "Readings left out for want of a load": len(sound.times) - len(known.times),
        f"Readings skipped evenly, to keep {MOST_READINGS:,}": len(known.times) - count,
        "Accepted movements taken off the readings": sum(by != 0 for _, by in shifts),
        "Outliers in training, not fitted": outliers[:split].sum(),
        "Outliers in the test period, scored all the same": outliers[split:].sum(),
    }
    notes = [f"{what}: {number:,}." for what, number in counts.items() if number]
    notes += _load_notes(archive, readings, history)
    return Prepared(replace(history, loads=loads), split, outliers, notes, history.loads)


def _valid(archive: Archive, name: str, readings: Sequence[Reading]) -> tuple[History, int]:
    """Unlike the daemon's record, it keeps the readings that fell in a load's gap."""
    samples = archive.sampler.samples(name, readings)
    first = {s.time: s.value for s in reversed(samples) if s.is_sound}
    times, values = np.array(sorted(first.items())).reshape(-1, 2).T
    measured = gauges(archive.dam, readings)
    loads = {key: measured[key].series for key in archive.dam.loads_of(name)}
    level = _known(loads["level"], times) if "level" in loads else np.ones(len(times), bool)
    for key in set(loads) - {"level"}:
        if (level & _known(loads[key], times)).sum() < ENOUGH_OF_A_LOAD * level.sum():
            del loads[key]
    if not loads:
        raise UserError(f"no load is known at enough of the readings of {name}")
    return archive.history(name, times, values, loads), sum(not s.is_sound for s in samples)


def _split(history: History, share: float) -> int:
    count, name = len(history.times), history.instrument
    split = int(count * share + 1e-9)
    if split < FEWEST_TO_TRAIN or count - split < FEWEST_TO_TEST:
        raise UserError(
            f"{name} has {count} usable readings with loads beside them, {split} of them to train"
            f" on; a study needs {FEWEST_TO_TRAIN} to train on and {FEWEST_TO_TEST} to test on"
        )
    if not np.ptp(history.values[:split]):
        raise UserError(f"{name} reads the same all through training: there is nothing to model")
    return split


def _around(load: LoadSeries, times: Array) -> tuple[Array, Array, float]:
    """The samples at or before each time and after it, and the usual time between samples."""
    known = np.r_[-np.inf, load.times, np.inf]
    after = known.searchsorted(times, side="right")
    usual = float(np.median(np.diff(load.times))) if load.times[1:] else DAY
    return known[after - 1], known[after], usual


def _known(load: LoadSeries, times: Array) -> np.ndarray:
    if is_redundant(load.name):
        return np.ones(len(times), bool)
    if load.kind.amount:  # many rain gauges speak only when it rains
        return times >= min(load.times, default=np.inf)
    before, _, usual = _around(load, times)
    return times - before <= max(LONGEST_GAP, 3 * usual)


def _gaps(load: LoadSeries, times: Array) -> np.ndarray:
    before, after, usual = _around(load, times)
    missed = (after - before > 1.5 * usual) & (times - before > 0.25 * usual)
    if np.mean(times == before) > 0.5:  # it is read with the instrument, at whatever intervals
        missed = times > before
    return missed & (not (load.kind.amount or is_redundant(load.name)))


def _filled(load: LoadSeries, times: Array, until: float) -> LoadSeries:
    """A gap that closes within training is bridged by a line. In a later one the last value
    holds, as it does in the daemon, which cannot know the next."""
    if not load.times:
        return load
    wanted = times[_gaps(load, times) & (_around(load, times)[1] <= until)]
    filled, moments = LoadSeries(load.name), np.union1d(load.times, wanted)
    for time, value in zip(moments, np.interp(moments, load.times, load.values), strict=True):
        filled.append(float(time), float(value))
    return filled


def _load_notes(archive: Archive, readings: Sequence[Reading], history: History) -> list[str]:
    notes = []
    for key in archive.dam.loads_of(history.instrument):
        channel = archive.dam.loads.channels[key]
        if key not in history.loads:
            notes.append(f"The {key} is known at too few readings, and is not used.")
            continue
        load = history.loads[key]
        if refused := len({r.time for r in readings if r.channel == channel}) - len(load.times):
            notes.append(f"Values of the {key} refused as invalid, stuck or wild: {refused:,}.")
        if gaps := _gaps(load, history.times).sum():
            notes.append(f"Readings whose {key} was filled in: {gaps:,}.")
    return notes


def _outliers(history: History, split: int) -> np.ndarray:
    factors = Factors.fit(history.loads, history.times[:split])
    x, y = factors.at(history.loads, history.times), history.values
    residuals = y - Hst(factors.columns).fit(x[:split], y[:split]).predict(x)
    return spikes(y, residuals, split)
