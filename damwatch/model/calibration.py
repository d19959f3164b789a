"""How far a model's errors go when nothing is wrong. Bands and alarm limits come from this."""

from typing import NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.model.noise import Noise
from damwatch.records import DAY, HOUR

BAND = 2.576  # standard deviations that hold 99%
WIDEST = 3.0  # a band never grows past this many times its narrowest
SETTLING = 0.4  # years: the time constant with which a residual forgets where it stood
WEATHER = 8 * DAY
HORIZONS = (0.0, HOUR, DAY, 4 * DAY, 16 * DAY, 64 * DAY, 182 * DAY)


class Calibration(NamedTuple):
    scale: float  # from the regression's own standard deviation to that seen out of sample
    noise: Noise
    # A reading's innovation has the variance: calm * the filter's + stirred * (expected change)^2.
    calm: float
    stirred: float
    least_innovation: float  # the least deviation: denser readings are not taken to be more alike
    swings: dict[str, list[float]]  # by load: the most that it moved the value in each horizon
    longest_run: int  # of equal readings
    growth: float = 0.0  # the variance that each year after training adds
    floor: float | None = None  # the least value to expect of a flow, whose band stays above zero
    settling: float = 0.0  # the variance that the first months after training add

    @property
    def band(self) -> tuple[float, float, float]:
        return self.scale, self.settling, self.growth

    def innovation_sigma(self, variance: float, expected_change: float) -> float:
        """The standard deviation of a reading about its forecast."""
        spread = self.calm * variance + self.stirred * expected_change * expected_change
        return max(spread**0.5, self.least_innovation)

    def swing(self, load: str, seconds: float) -> float:
        """How far a load could have moved the instrument while nobody saw that load."""
        if load == "temperature":  # the normals stand in, so only the weather is unknown
            seconds = min(seconds, WEATHER)
        return float(np.interp(seconds, HORIZONS, self.swings[load]))


def band_variance(
    band: Array, own: Array, least: Array | float, outside: Array, from_end: Array
) -> Array:
    """`band` has the scale, the settling and the growth. `own` is the regression's variance, and
    `least` the least of that. The years are those outside training, and those from its end either
    way: the offset is where the dam stood then, and says as little of earlier times as of later."""
    scale, settling, growth = band
    aged = scale**2 * own - settling * np.expm1(-from_end / SETTLING) + growth * outside
    return np.minimum(aged, (WIDEST * scale) ** 2 * least)
