"""How fast an instrument drifts, once the reversible effect of the loads is taken out."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from damwatch.quality.flags import Flag, flags_of
from damwatch.records import DAY, YEAR, Verdict

SHORTEST, FEWEST, MOST_STRETCHES = 60 * DAY, 6, 60
UNSOUND = frozenset({Flag.INVALID, Flag.CONFLICT, Flag.STUCK, Flag.UNWATCHED})


class Trend(NamedTuple):
    per_year: float  # in the instrument's unit
    start: float
    end: float
    at_start: float  # the line's value there

    def at(self, time: float) -> float:
        return self.at_start + self.per_year * (time - self.start) / YEAR


def trend(verdicts: Iterable[Verdict]) -> Trend | None:
    """The Theil-Sen line through `corrected`; None for under 60 days or too few readings.

    It goes through the medians of equal stretches of time, so that neither a spike nor a spell
    of dense readings pulls it.
    """
    sound = (v for v in verdicts if UNSOUND.isdisjoint(flags_of(v.quality)))
    table = np.array([(v.time, v.corrected) for v in sound], float).reshape(-1, 2)
    table = table[np.isfinite(table[:, 1])]
    if len(table) < FEWEST or np.ptp(table[:, 0]) < SHORTEST:
        return None
    table = table[table[:, 0].argsort()]
    start, end = float(table[0, 0]), float(table[-1, 0])
    cuts = table[:, 0].searchsorted(np.linspace(start, end, MOST_STRETCHES + 1)[1:-1])
    time, value = np.array([np.median(part, 0) for part in np.split(table, cuts) if len(part)]).T
    if len(time) < FEWEST:
        return None
    first, second = np.triu_indices(len(time), 1)
    slope = np.median((value[second] - value[first]) / (time[second] - time[first]))
    return Trend(float(slope * YEAR), start, end, float(np.median(value - slope * (time - start))))
