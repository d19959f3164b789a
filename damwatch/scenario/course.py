"""One load through a scenario: as recorded, then as planned, and from past years where neither."""

from typing import NamedTuple

import numpy as np

from damwatch.loads import is_redundant, kind_of
from damwatch.loads.normals import DENSE
from damwatch.loads.series import LoadSeries
from damwatch.model import Array
from damwatch.records import DAY
from damwatch.scenario.analogues import Years
from damwatch.scenario.past import NO_SAMPLES, LoadRecord, Past, Samples, end_of, joined
from damwatch.scenario.plan import Plan

SHORT_GAP = 2 * DAY  # or three usual intervals: a straight line crosses it


class Gap(NamedTuple):
    """A period in which the load is not known."""

    start: float
    end: float  # inf, if nothing is known later
    ends: Samples  # the known samples on either side


class Course:
    def __init__(self, name: str, past: Past, plan: Plan, times: Array) -> None:
        """`times` are those, in order, at which the load will be asked for."""
        self.name, self.kind, self._until = name, kind_of(name), times[-1]
        record, planned = past[name].believed, plan.loads.get(name, NO_SAMPLES)
        since = _departure(past[name], planned)
        known = joined(record.only(record.times < since), planned.only(planned.times >= since))
        self.replaces_from = since if (record.times >= since).any() else None
        self.start = known.times.min(initial=np.inf)
        self._interval = np.median(np.diff(record.times[-100:])) if record.times[1:].size else DAY
        self._step = DENSE if self._interval <= DENSE else DAY
        self.gaps: list[Gap] = []
        # A model estimates a missing thermometer from the air, and widens its band for that.
        if len(record.times) and not is_redundant(name):
            # A rain gauge may send nothing while it is dry.
            end = end_of(past) if self.kind.amount else record.times[-1]
            self.gaps = self._gaps(known, planned, plan.times, since, end)
            known = joined(known, self._lines(known, since, times))
            if self.gaps:
                self.years = Years(name, record, end)
        self._varies_from = self.gaps[0].start if self.gaps else np.inf
        self._later = known.only(known.times > self._varies_from)
        self._series = LoadSeries(name)
        self._series.extend(*known.only(known.times <= self._varies_from))

    def series(self, shift: float) -> LoadSeries:
        """With its gaps filled from `shift` earlier. It holds until the next call."""
        if self.gaps:
            filled = [self._filled(gap, shift) for gap in self.gaps]
            self._series.forget_from(np.nextafter(self._varies_from, np.inf))
            self._series.extend(*joined(self._later, *filled))
        return self._series

    def is_assumed(self, times: Array) -> np.ndarray:
        return _within(times, self.gaps)

    def _gaps(
        self, known: Samples, planned: Samples, rows: Array, since: float, end: float
    ) -> list[Gap]:
        starts, ends = known.times, np.r_[known.times[1:], np.inf]
        in_plan = np.isin(starts, planned.times) & np.isin(ends, planned.times)
        last, handover = ends == np.inf, (starts < since) & (since <= ends) & ~in_plan
        if self.kind.amount:
            starts = np.where(starts < since, np.maximum(starts, end), starts)
            unknown = handover
        else:
            has_row = rows.searchsorted(ends) > rows.searchsorted(starts, "right")
            # A plan may give a level at its turning points alone.
            unknown = handover | has_row & (self.kind.seasonal | ~in_plan)
        unknown &= ends - starts > max(SHORT_GAP, 3 * self._interval)
        overdue = self._until - starts >= 0.9 * min(
            self._interval, DAY if self.kind.amount else 1e9
        )
        found = np.flatnonzero(np.where(last, overdue, unknown & (starts < self._until)))
        return [Gap(starts[at], ends[at], known.only(slice(at, at + 2))) for at in found.tolist()]

    def _lines(self, known: Samples, since: float, times: Array) -> Samples:
        """Samples on the straight lines between planned values. Without them a level would hold
        until its next value, and a temperature would return to the normal for the season."""
        line = known.only(slice(max(known.times.searchsorted(since) - 1, 0), None))
        if self.kind.amount or len(line.times) < 2:
            return NO_SAMPLES
        if self.kind.seasonal:
            long = np.flatnonzero(np.diff(line.times) > SHORT_GAP)
            days = [np.arange(line.times[at], line.times[at + 1] - DAY / 2, DAY) for at in long]
            times = np.concatenate([np.empty(0), *days])
        times = np.setdiff1d(times[(line.times[0] < times) & (times < line.times[-1])], line.times)
        times = times[~self.is_assumed(times)]
        return Samples(times, np.interp(times, *line))

    def _filled(self, gap: Gap, shift: float) -> Samples:
        step = self._step
        times = np.arange(gap.start + step, min(gap.end - step / 2, self._until + step), step)
        return Samples(times, self.years.between(gap.ends, times, step, shift))


def _departure(record: LoadRecord, planned: Samples) -> float:
    """The time from which the plan replaces the record: where it stops repeating it."""
    raw = record.raw
    raw = raw.only(slice(raw.times.searchsorted(planned.times.min(initial=np.inf)), None))
    repeats = np.isin(planned.times + 1j * planned.values, raw.times + 1j * raw.values)
    if repeats.all():
        return np.inf
    first = int(repeats.argmin())
    if first and planned.times[first] <= raw.times[-1]:
        return np.nextafter(planned.times[first - 1], np.inf)
    return planned.times[first]


def _within(times: Array, gaps: list[Gap]) -> np.ndarray:
    starts, ends = [gap.start for gap in gaps], [gap.end for gap in gaps]
    return np.searchsorted(starts, times) > np.searchsorted(ends, times, "right")
