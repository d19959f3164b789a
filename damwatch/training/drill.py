"""The smallest movements that an instrument's alarms would catch, tried on its own record."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from damwatch.config.training import Training
from damwatch.detect.across.departures import Detectable
from damwatch.model import Array
from damwatch.model.version import Model, Record
from damwatch.records import DAY, YEAR, iso
from damwatch.store import Store
from damwatch.training.fit import fit
from damwatch.training.history import History
from damwatch.training.replay import Injection, Replay

ONSETS, RELIABLY, STEP_READINGS = 10, 0.9, 3
SOON = 30 * DAY
SIZES = np.geomspace(0.05, 20, 45)  # in standard deviations of the residual


class Sensitivity(NamedTuple):
    size: float  # a step, or a drift a year
    days: float  # the median wait for its alarm


class Drill(NamedTuple):
    instrument: str
    start: float
    end: float
    step: Sensitivity | None  # caught within three readings
    drift: Sensitivity | None  # caught within `drift_days`
    drift_days: float
    false_alarms: int
    unshared: "Drill | None" = None  # if the instrument had its own upper limit of false alarms
    against_others: Detectable | None = None

    def told(self, unit: str) -> str:
        period = f"{iso(self.start)[:10]} to {iso(self.end)[:10]}"
        lines = [f"{self.instrument}, tried on {period} (its own alarms: {self.false_alarms})"]
        lines += self._lines(unit)
        if alone := self.unshared:
            own = f"its own alarms: {alone.false_alarms}"
            lines.append(f"  If it did not share the dam's allowance of false incidents ({own}):")
            lines += [f"  {line}" for line in alone._lines(unit)]
        if least := self.against_others:
            drift = f", or a drift of {least.drift:.2g} {unit} a year" * (least.drift < np.inf)
            step = f"a step of {least.step:.2g} {unit}"
            lines.append(f"  If it alone moved, the other stations would show {step}{drift}.")
        return "\n".join(lines)

    def _lines(self, unit: str) -> list[str]:
        def seen(found: Sensitivity | None, unit: str) -> str:
            if not found:
                return "not measured: too few trials were caught clear of the record's own alarms"
            return f"{found.size:.2g} {unit} is seen, typically after {round(found.days, 1):g} d"

        return [
            f"  a step, within {STEP_READINGS} readings: {seen(self.step, unit)}",
            f"  a drift, within {self.drift_days:.0f} days: {seen(self.drift, f'{unit} a year')}",
        ]


_DRILL = TypeAdapter(Drill, config=ConfigDict(ser_json_inf_nan="constants"))


def keep(store: Store, baseline: str, found: Drill) -> None:
    """For the model's page. It holds for as long as that baseline does."""
    store.set_cursor(f"drill {baseline}", _DRILL.dump_json(found).decode())


def kept(store: Store, baseline: str) -> Drill | None:
    saved = store.cursor(f"drill {baseline}")
    return _DRILL.validate_json(saved) if saved else None


def drill(
    history: History, training: Training, per_year: float, most: float, earlier: Record | None
) -> Drill:
    """A model never meets its own training data in service, so one is fitted for the drill on
    all but the last third of the record (two years at most), and tried on that. `per_year` is the
    instrument's share of false alarms, and `most` is its upper limit."""
    times = history.trainable().times
    later = times > times[-1] - min(history.span / 3, 2 * YEAR)
    model, tried = fit(history.only(~later), training, earlier), history.only(later)
    found = tried_on(model, tried, per_year)
    if most > per_year:
        alone = tried_on(model, tried, most)
        # More alarms of its own void more trials, but what higher limits catch, lower ones do too.
        pairs = (alone.step, found.step), (alone.drift, found.drift)
        step, drift = (min(filter(None, pair), default=None) for pair in pairs)
        found = found._replace(unshared=alone._replace(step=step, drift=drift))
    return found


def tried_on(model: Model, tried: History, per_year: float) -> Drill:
    """With readings that the model has not trained on."""
    accepted = sum(size * (tried.times < since) for since, size in model.record.shifts)
    replay = Replay(model, replace(tried, values=tried.values + accepted), per_year)
    times, window = tried.times, min(YEAR, tried.span / 2)
    sizes = SIZES * np.median([case.active.sigma for case in replay.cases])

    def ramp(start: int) -> Array:
        years = (times[start:] - times[start - 1]) / YEAR
        return years[years <= window / YEAR]

    last = int(times.searchsorted(times[-1] - window))
    step = _smallest(replay, sizes, len(times) - STEP_READINGS, lambda _: np.ones(STEP_READINGS))
    drift = _smallest(replay, sizes * YEAR / window, last, ramp)
    raised = int((np.diff(replay.in_alarm.astype(int)) == 1).sum())
    return Drill(tried.instrument, times[0], times[-1], step, drift, window / DAY, raised)


def _smallest(
    replay: Replay, sizes: Array, last: int, shape: Callable[[int], Array]
) -> Sensitivity | None:
    """The least size that nine trials in ten catch, at onsets all along the record, both ways."""
    quiet = np.nonzero(~replay.in_alarm[1 : last + 1])[0] + 1
    if not len(quiet):
        return None
    times = np.array([case.time for case in replay.cases])
    starts = quiet[np.linspace(0, len(quiet) - 1, ONSETS).astype(int)].tolist()

    def waits(size: float) -> list[float]:
        """Days to each trial's alarm. A trial is void if the record has an alarm of its own
        before that one or soon after it, which the movement would only have nudged."""
        found = []
        for trial in (Injection(at, sign * size * shape(at)) for at in starts for sign in (1, -1)):
            at, count = trial.start, replay.first_alarm(trial)
            last = at + (len(trial.added) - 1 if count is None else count)
            if not replay.in_alarm[at : times.searchsorted(times[last] + SOON, "right")].any():
                found.append(np.inf if count is None else (times[last] - times[at]) / DAY)
        return found

    def is_caught(size: float) -> bool:
        days = waits(size)
        return len(days) >= ONSETS // 2 and bool(np.isfinite(days).mean() >= RELIABLY)

    at = bisect_left(sizes.tolist(), True, key=is_caught)
    return Sensitivity(sizes[at], float(np.median(waits(sizes[at])))) if at < len(sizes) else None
