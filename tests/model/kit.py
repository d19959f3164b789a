"""A made-up site with every kind of load, whose readings follow known rules."""

from functools import cache

import numpy as np
from scipy.signal import lfilter

from damwatch.loads.series import LoadSeries
from damwatch.records import DAY, YEAR
from damwatch.training.history import History

TIMES = np.arange(6 * 365) * DAY
TRAINING, LATER = slice(0, 5 * 365, 3), slice(5 * 365, None)


def series(name, values, kept=slice(None)):
    made = LoadSeries(name)
    for time, value in zip(TIMES[kept].tolist(), values[kept].tolist(), strict=True):
        made.append(time, value)
    return made


def lagged(values, days):
    kept = np.exp(-1 / days)
    return lfilter([1 - kept], [1, -kept], values - values[0]) + values[0]


def wander(seed, days):
    return (
        lagged(np.r_[0, np.random.default_rng(seed).normal(size=len(TIMES) - 1)], days)
        * (2 * days) ** 0.5
    )


def scatter(seed, size):
    return np.random.default_rng(seed).normal(0, size, len(TIMES))


SEASON = np.sin(2 * np.pi * TIMES / YEAR)
LEVEL = 100 + 5 * np.cos(2 * np.pi * TIMES / YEAR) + 3 * lagged(wander(1, 60), 10)
AIR = 8 + 10 * SEASON + 3 * wander(2, 4)
RAIN = np.random.default_rng(3).exponential(9, len(TIMES)) * (scatter(4, 1) > 0.5)


@cache
def concrete(count):
    """Thermometers at many depths, warmed by a sun that no channel measures; and the movement."""
    surface = AIR + 3 * wander(5, 30)
    true = [lagged(surface, days) for days in np.geomspace(3, 60, count)]
    measured = [each + scatter(10 + at, 0.1) for at, each in enumerate(true)]
    mean = np.mean([lagged(surface, days) for days in (5, 15, 40)], axis=0)
    return measured, LEVEL / 2 - mean + scatter(6, 0.05)


def heated(count, **changed):
    """`changed` gives some thermometers, as T0, T1..., another series."""
    measured, moved = concrete(count)
    loads = {"level": series("level", LEVEL), "temperature": series("temperature", AIR)}
    for at, values in enumerate(measured):
        name = f"temperature:T{at}"
        loads[name] = changed.get(f"T{at}") or series(name, values)
    return History("PL1", TIMES, moved, loads)
