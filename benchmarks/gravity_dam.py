"""A simulated gravity dam of any number of blocks, known to be sound, and four faults for it.

Each block has a plumb line of three stations. The blocks differ in height and thickness, and
sunshine, the water's temperature and uplift move them without being measured.
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from damwatch.dam import Dam, Instrument, Loads
from damwatch.records import DAY, HOUR, YEAR, Reading

START = 1_420_070_400.0  # 2015-01-01
HEIGHTS = np.array([0.15, 0.6, 1.0])  # of the stations, as shares of their block
FAULTS = "slip", "crack", "slide", "swell"


@dataclass
class GravityDam:
    blocks: int
    years: float
    every: float = DAY  # a whole number of hours
    seed: int = 0

    def __post_init__(self):
        self._rng = rng = np.random.default_rng(self.seed)
        self._step = min(self.every, 6 * HOUR)
        self._time = time = np.arange(-2 * YEAR // self._step, self.years * YEAR // self._step)
        time *= self._step
        kept = (time >= 0) & (time % self.every == 0)
        season = np.cos(2 * np.pi * (time / YEAR - 0.55))
        air = 9 + 10 * season + 3 * self._noise(5) - 2 * np.cos(2 * np.pi * time / DAY)
        drawn = 9 + 7 * np.cos(2 * np.pi * (time / YEAR - 0.8)) + 4 * self._noise(120)
        level = 400 - np.logaddexp(0, self._lag(drawn, 10))
        head, water = (level - 320) / 80, self._lag(air, 50) / 2 + 0.5 * self._noise(90)
        sun = [1.5 * self._noise(3) + 0.5 * self._noise(60) for _ in range(2)]  # at each bank

        self.times = START + time[kept]
        self.channels = {"reservoir": level[kept].round(2), "air": air[kept].round(1)}
        instruments = {}
        for block, along in enumerate(np.linspace(0, 1, self.blocks + 2)[1:-1], start=1):
            tall, thick = 0.4 + 0.6 * np.sin(np.pi * along), rng.uniform(50, 110)
            faces = air + (1 - along) * sun[0] + along * sun[1] - water
            heat = 0.7 * self._lag(faces, thick) + 0.3 * self._lag(faces, thick / 9)
            uplift = 0.03 * self._noise(40)
            ageing = rng.uniform(0, 0.8) * np.log1p((time / YEAR + 2) / 3)
            for number, z in enumerate(HEIGHTS, start=1):
                moved = 9 * head**3 * (0.15 + z**1.5) + self._lag(head, 60) - 0.45 * heat * z**2
                moved = tall * (moved + ageing * z) + uplift * (1 + z) + 0.02 * self._noise(15)
                read = moved[kept] + 0.03 * rng.standard_t(4, kept.sum())
                wild = rng.random(len(read)) < 0.3 * self.every / YEAR
                name = f"B{block}-{number}"
                self.channels[name] = (read + wild * rng.normal(0, 2, len(read))).round(2)
                elevation = round(400 - 80 * tall * (1 - z), 1)
                instruments[name] = Instrument(line=f"B{block}", axis="radial", elevation=elevation)
        loads = Loads(level="reservoir", temperature="air")
        self.dam = Dam(name="Simulated gravity dam", loads=loads, instruments=instruments)

    def readings(self, added=None):
        """In time order. `added` is a `fault`."""
        added = added or {}
        columns = {n: (own + added.get(n, 0)).tolist() for n, own in self.channels.items()}
        times = enumerate(self.times.tolist())
        return [Reading(n, time, own[row]) for row, time in times for n, own in columns.items()]

    def fault(self, kind, onset, block):
        """What it adds to each station, in mm."""
        begun, years = self.times >= onset, np.maximum(self.times - onset, 0) / YEAR
        own = [f"B{block}-{number}" for number in (1, 2, 3)]
        if kind == "swell":  # of all the concrete, by 1 mm a year at the crest
            heights = zip(self.dam.instruments, np.tile(HEIGHTS, self.blocks), strict=True)
            return {name: -years * z for name, z in heights}
        return {
            "slip": {own[1]: 0.4 * begun},  # one sensor, on its bracket
            "crack": {own[1]: 0.3 * begun, own[2]: 0.8 * begun},  # a lift joint opens
            "slide": dict.fromkeys(own, years),  # the block, by 1 mm a year
        }[kind]

    def _lag(self, values, days):
        kept = np.exp(-self._step / DAY / days)
        return lfilter([1 - kept], [1, -kept], values - values[0]) + values[0]

    def _noise(self, days):
        """Of unit variance, and with that correlation time."""
        kept = np.exp(-self._step / DAY / days)
        white = self._rng.standard_normal(len(self._time))
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], white)
