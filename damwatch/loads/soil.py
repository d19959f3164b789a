"""How much of the rain reaches the groundwater: a snow pack above a soil store.

Snow melts by degree-days, and the share of water that passes the soil grows as a power of the
soil's wetness, as in conceptual runoff models. Amounts are in mm and temperatures in °C.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from damwatch.loads.series import LoadSeries, accumulate
from damwatch.records import DAY

Array = NDArray[np.float64]

RECHARGE_DAYS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
DRYNESS_DAYS = (1, 8, 32)
SPANS = np.array(RECHARGE_DAYS + DRYNESS_DAYS, float)
SIGNAL = np.repeat([0, 1], [len(RECHARGE_DAYS), len(DRYNESS_DAYS)])
KINDS_USED = "rainfall", "evaporation", "temperature"
SLEET = 2.0  # °C either side of freezing, within which rain and snow fall together
MILD = 10.0  # °C, where there is no thermometer
LATE = 8  # days; a sample that comes later than this makes the store run again from its start


class Soil(NamedTuple):
    capacity: float = 120.0  # mm
    crop: float = 1.0  # the plants' evaporation, over the measured or estimated one
    shape: float = 4.0  # the power of the wetness
    melt: float = 3.0  # mm a day, for each degree
    freezing: float = 0.0  # °C at the thermometer

    def run(self, weather: Array, snow: float, water: float) -> Array:
        """For each step of `weather`: the recharge in it, and then the dryness, snow and water."""
        days, rain, evaporation, air = weather.T
        snowfall = rain * np.clip((self.freezing + SLEET - air) / (2 * SLEET), 0, 1)
        thaw = self.melt * days * np.maximum(air - self.freezing + SLEET / 2, 0)
        steps = np.c_[rain - snowfall, snowfall, thaw, self.crop * evaporation].tolist()
        capacity, shape = self.capacity, self.shape
        found: list[float] = []
        for liquid, frozen, melting, demand in steps:
            snow += frozen
            melted = snow if snow < melting else melting
            snow -= melted
            passed = (liquid + melted) * (water / capacity) ** shape
            water += liquid + melted - passed
            if water > capacity:
                passed, water = passed + water - capacity, capacity
            # Plants take less once the soil is half dry.
            water -= demand if 2 * water > capacity else 2 * demand * water / capacity
            water = water if water > 0 else 0.0
            found += passed, 1 - water / capacity, snow, water
        return np.array(found).reshape(-1, 4)


class Weather(NamedTuple):
    """Steps of days, rain, evaporation and temperature: whole days, and then up to each time."""

    daily: Array
    day: np.ndarray  # how many whole days come before each time
    rest: Array


def weather(loads: Mapping[str, LoadSeries], times: Array) -> Weather:
    """From the first load of each kind. Days are counted from the first sample of rain."""
    rain, evaporation, air = (
        next((load for load in loads.values() if load.kind.name == kind), None)
        for kind in KINDS_USED
    )
    assert rain
    origin, ends = rain.start, np.maximum(times, rain.start)
    day = ((ends - origin) // DAY).astype(int)
    whole, starts = int(day.max(initial=0)), origin + DAY * day

    def totals(load: LoadSeries) -> Array:
        return np.r_[np.diff(load.daily(origin, whole)[0]), load.total(starts, ends)]

    days = np.r_[np.ones(whole), (ends - starts) / DAY]
    warmth = np.full(len(days), MILD)
    if air:
        warmth = np.r_[air.daily(origin, whole)[1, 1:], air.day_lag(ends)]
    demand = days * 0.12 * np.maximum(warmth + 5, 0)  # a rough estimate, which `crop` scales
    if evaporation:
        demand = np.maximum(totals(evaporation), 0)
    steps = np.c_[days, totals(rain), demand, warmth]
    return Weather(steps[:whole], day, steps[whole:])


class SoilStore:
    """It resumes from a recent day, if the weather before that day is still the same."""

    def __init__(self, soil: Soil) -> None:
        self.soil = soil
        self._start = np.zeros((0, 4)), np.r_[0, soil.capacity, np.zeros(len(SPANS))]
        self._resume = self._start  # the weather so far; and the snow, the water and the lags

    def at(self, weather: Weather) -> Array:
        """For each time, the lags of the recharge and then those of the dryness."""
        seen, state = self._resume
        first = int(weather.day.min(initial=len(weather.daily)))
        if len(seen) > first or not np.array_equal(seen, weather.daily[: len(seen)]):
            seen, state = self._start
        run = self.soil.run(weather.daily[len(seen) :], *state[:2].tolist())
        kept = np.tile(np.exp(-1 / SPANS), (len(run), 1))
        kept, gained = accumulate(kept, (1 - kept) * run[:, SIGNAL])
        states = np.vstack([state, np.c_[run[:, 2:], kept * state[2:] + gained]])
        resume = max(len(weather.daily) - LATE, len(seen))
        self._resume = weather.daily[:resume], states[resume - len(seen)].copy()

        found = states[weather.day - len(seen)]
        for row in np.flatnonzero(weather.rest[:, 0] > 0).tolist():
            days = weather.rest[row, 0]
            (step,) = self.soil.run(weather.rest[row : row + 1], *found[row, :2].tolist())
            signal = (step[:2] / [days, 1])[SIGNAL]
            found[row, 2:] += -np.expm1(-days / SPANS) * (signal - found[row, 2:])
        return found[:, 2:]
