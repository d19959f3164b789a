"""A simulated 305 m arch dam, with known true displacements.

Its physics is independent of the models' factors, and includes weather that no channel
measures. So, as on a real dam, no model can be exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from damwatch.dam import Dam, Instrument, Loads
from damwatch.records import DAY, HOUR, YEAR, Reading

Array = NDArray[np.float64]
CREST, HEIGHT = 1885.0, 305.0
START = 1_262_304_000.0  # 2010-01-01


@dataclass
class Simulation:
    dam: Dam
    times: Array
    channels: dict[str, Array]  # as measured
    truth: dict[str, Array]  # each station's displacement, without the sensor's noise
    ageing: dict[str, Array]  # the irreversible part of that

    def readings(self, start: float = -np.inf, end: float = np.inf) -> list[Reading]:
        """Every channel's readings in the period (start, end], in time order."""
        (rows,) = np.nonzero((self.times > start) & (self.times <= end))
        columns = {name: values[rows].tolist() for name, values in self.channels.items()}
        return [
            Reading(name, time, values[row])
            for row, time in enumerate(self.times[rows].tolist())
            for name, values in columns.items()
        ]


def simulate(
    years: float,
    every: float = DAY,
    stations: int = 3,
    seed: int = 0,
    start: float = START,
    lines: Sequence[str] = ("PL13",),
) -> Simulation:
    """The record of some plumb lines, each from the crest down. The first is at the crown, and the
    others move less. `every` is a whole number of hours."""
    rng = np.random.default_rng(seed)
    hours = np.arange(-2 * YEAR // HOUR, years * YEAR // HOUR)  # two years to warm the concrete
    kept = (hours >= 0) & (hours % round(every / HOUR) == 0)
    times = hours * HOUR  # its year begins at `start`, so any start gives the same record
    level, air = _level(times, rng), _air(times, rng)

    head = (level - CREST + HEIGHT) / HEIGHT
    elastic = 95 * head**4
    creep = 0.12 * _lag(elastic, rng.uniform(20, 90))
    sun = 2 * _ar1_noise(len(times), 4, rng) + 0.6 * _ar1_noise(len(times), 60, rng)
    thermal = _conduct(air + sun, rng.uniform(80, 160)) * (1.6 - head)
    ageing = rng.uniform(0, 3) * (1 - np.exp(-(times / YEAR + 2) / 8))

    truth, aged, instruments = {}, {}, {}
    channels = {"reservoir": level[kept].round(2), "air": air[kept].round(1)}
    heights = enumerate(np.linspace(1, 0.35, stations), start=1)
    for (place, line), (number, share) in product(enumerate(lines), heights):
        name = f"{line}-{number}"
        moved = share**0.8 * (elastic + creep + ageing - 40) - 2.2 * share**2 * thermal
        truth[name] = (0.8**place * moved + 0.08 * _ar1_noise(len(times), 30, rng))[kept]
        aged[name] = 0.8**place * share**0.8 * ageing[kept]
        channels[name] = (truth[name] + 0.06 * rng.standard_t(5, kept.sum())).round(2)
        elevation = round(CREST - (1 - share) * HEIGHT, 1)
        instruments[name] = Instrument(line=line, axis="radial", elevation=elevation)
    loads = Loads(level="reservoir", temperature="air")
    dam = Dam(name="Simulated arch dam", loads=loads, instruments=instruments)
    return Simulation(dam, start + times[kept], channels, truth, aged)


def _level(times: Array, rng: np.random.Generator) -> Array:
    """Drawn down each spring and filled each summer, with random differences between years."""
    cycle = 1845 + 30 * np.sin(2 * np.pi * (times / YEAR - 0.6))
    wanted = cycle + 7 * _lag(_ar1_noise(len(times), 90, rng), 8) + _ar1_noise(len(times), 5, rng)
    return CREST - 5 - np.logaddexp(0, CREST - 5 - wanted)  # the spillway caps it


def _air(times: Array, rng: np.random.Generator) -> Array:
    seasons = 15 - 9 * np.cos(2 * np.pi * (times / YEAR - 0.05))
    return seasons - 3 * np.cos(2 * np.pi * times / DAY) + 3 * _ar1_noise(len(times), 4, rng)


def _conduct(surface: Array, slowest: float) -> Array:
    """The mean temperature of a slab, as the sum of its modes of conduction."""
    modes = [_lag(surface - 15, slowest / n**2) / n**2 for n in range(1, 16, 2)]
    return 8 / np.pi**2 * np.sum(modes, axis=0)


def _lag(hourly: Array, days: float) -> Array:
    kept = np.exp(-1 / (24 * days))
    return lfilter([1 - kept], [1, -kept], hourly - hourly[0]) + hourly[0]


def _ar1_noise(hours: int, days: float, rng: np.random.Generator) -> Array:
    """Hourly AR(1) noise of unit variance, with a correlation time of `days`."""
    kept = np.exp(-1 / (24 * days))
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(hours))
