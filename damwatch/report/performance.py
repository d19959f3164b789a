"""How an instrument's models have done on readings that they had not trained on."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf, nan
from typing import NamedTuple, Self

import numpy as np

from damwatch.model import Array
from damwatch.model.classic import ClassicHst
from damwatch.model.record import Record
from damwatch.quality.flags import UNJUDGED, Flag, flags_of
from damwatch.records import BEHAVIOUR, Alarm, Verdict
from damwatch.training.folds import rmse


class Errors(NamedTuple):
    """A value for each reading, by time."""

    time: Array
    own: Array  # measured less expected
    classic: Array  # the same of classic HST; NaN where it has no sound level, or was not kept
    half: Array  # of the band's width
    inside: np.ndarray
    level: Array

    @classmethod
    def of(cls, verdicts: Sequence[Verdict], level: Array, records: Mapping[str, Record]) -> Self:
        """Of those that a model of `records` predicted. `level` is given for each verdict."""
        rows = [at for at, verdict in enumerate(verdicts) if _is_evidence(verdict, records)]
        chosen, level = [verdicts[at] for at in rows], level[rows]
        time, observed, expected, lower, upper = np.array([v[1:6] for v in chosen]).reshape(-1, 5).T
        classic, versions = np.full(len(time), nan), np.array([v.model for v in chosen], str)
        for version in set(versions.tolist()):
            record, own = records[version], versions == version
            if record.classic:
                accepted = sum(size for _, size in record.shifts)
                yardstick = ClassicHst(**record.classic["fit"])
                classic[own] = observed[own] - accepted - yardstick.predict(time[own], level[own])
        # A faulty gauge would spoil a polynomial of the level, and flatter the model beside it.
        classic[[Flag.STALE_LOADS in flags_of(v.quality) for v in chosen]] = nan
        inside = (lower <= observed) & (observed <= upper)
        return cls(time, observed - expected, classic, upper - expected, inside, level)

    def before(self, time: float) -> "Errors":
        return Errors._make(column[self.time < time] for column in self)


class Performance(NamedTuple):
    start: float
    end: float
    readings: int
    error: float  # RMSE
    compared: tuple[float, float] | None  # the model's and classic HST's, on the same readings
    inside: float  # the share of the readings that were in the band
    half: float  # the band's usual half-width
    alarms: list[Alarm]  # of behaviour
    in_alarm: float  # the share of the time

    @property
    def span(self) -> float:
        return self.end - self.start


def performance(errors: Errors, alarms: Iterable[Alarm]) -> Performance | None:
    if not len(errors.time):
        return None
    (start, end), both = errors.time[[0, -1]].tolist(), np.isfinite(errors.classic)
    raised = [alarm for alarm in movements(alarms) if start <= alarm.raised_at <= end]
    lasted = sum(min(alarm.cleared_at or inf, end) - alarm.raised_at for alarm in raised)
    return Performance(
        start,
        end,
        len(errors.time),
        rmse(errors.own),
        (rmse(errors.own[both]), rmse(errors.classic[both])) if both.any() else None,
        float(errors.inside.mean()),
        float(np.median(errors.half)),
        raised,
        lasted / (end - start) if end > start else 0.0,
    )


def movements(alarms: Iterable[Alarm]) -> list[Alarm]:
    """Those that a model raised, and that the record still shows."""
    return [alarm for alarm in alarms if alarm.kind in BEHAVIOUR and not alarm.withdrawn]


def _is_evidence(verdict: Verdict, records: Mapping[str, Record]) -> bool:
    """A fit to the readings of training is none."""
    record = records.get(verdict.model or "")
    is_judged = UNJUDGED.isdisjoint(flags_of(verdict.quality))
    return bool(record and verdict.time > record.trained_until and is_judged)
