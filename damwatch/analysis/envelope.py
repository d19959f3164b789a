"""An instrument's response to the reservoir's level, and how far the seasons move it."""

from math import inf
from typing import NamedTuple

import numpy as np

from damwatch.analysis.analyst import Analyst, Unanswerable
from damwatch.model import Array
from damwatch.model.parts import parts
from damwatch.records import YEAR

LEVELS, DAYS = 13, 120
SHARES = 0.025, 0.5, 0.975


class Envelope(NamedTuple):
    """At each level, what the model expects at the date `time`: the median over the record's days,
    and the range that holds 95% of them. Each day keeps its weather and the recent rise or fall of
    its level, since a reservoir is seldom steady, and its creep can outweigh the heat."""

    time: float
    level: Array
    lower: Array
    median: Array
    upper: Array


def envelope(analyst: Analyst, name: str, end: float = inf) -> Envelope:
    """Over the levels that the model trained on, at the last reading up to `end`."""
    model, times = analyst.model(name), analyst.history(name, end=end).time
    if "level" not in model.ranges:
        raise Unanswerable("has a model that does not use the reservoir's level")
    if not len(times) or times[-1] - times[0] < 0.95 * YEAR:
        raise Unanswerable("has too short a record: an envelope needs a year of readings")
    # Steps of the golden ratio fall evenly on the seasons, whatever the record's length.
    days = times[0] + (times[-1] - times[0]) * (np.arange(DAYS) * (5**0.5 - 1) / 2 % 1)
    days = np.sort(times[times.searchsorted(days)])
    return analyst.once(name, hash(days.tobytes()), lambda: _over(analyst, name, days, times[-1]))


def _over(analyst: Analyst, name: str, days: Array, time: float) -> Envelope:
    model = analyst.model(name)
    column, low, high = model.ranges["level"]
    levels, x = np.linspace(low, high, LEVELS), np.tile(analyst.factors(name, days), (LEVELS, 1))
    x[:, 0], x[:, column] = time / YEAR, levels.repeat(len(days))
    expected = parts(model, x).expected.reshape(LEVELS, -1)
    return Envelope(float(time), levels, *np.quantile(expected, SHARES, axis=1))
