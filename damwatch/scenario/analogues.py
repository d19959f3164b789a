"""Past years of a load, as stand-ins for a period in which it is not known.

Each year is run through the model by itself, as in ensemble streamflow prediction. Their spread
is then what the unknown load can do to the instrument.
"""

from math import ceil

import numpy as np

from damwatch.loads.series import SPIN_UP, WEATHER, LoadSeries
from damwatch.model import Array
from damwatch.records import DAY, YEAR
from damwatch.scenario.past import Samples

MOST_YEARS, FEWEST_ANALOGUES = 15, 10
SLIP = 15  # days by which a year is moved either way, to get more analogues from a short record
LEVEL_MEMORY = 90 * DAY  # the time constant of a departure from another year's level


class Years:
    """The whole years of a load's record that end at `end`, joined in a ring."""

    def __init__(self, name: str, record: Samples, end: float) -> None:
        self._series, self._end = LoadSeries(name), end
        self._series.extend(*record)
        self._range = record.values.min(), record.values.max()
        self.count = int(np.clip((end - record.times[0] + YEAR - SPIN_UP) // YEAR, 1, MOST_YEARS))

    def between(self, ends: Samples, times: Array, step: float, shift: float) -> Array:
        """Values at `times` from `shift` earlier, bent to meet the one or two known `ends`."""
        kind = self._series.kind
        if kind.amount:
            then = self._earlier(times, shift)
            return self._series.total(then - step, then)
        values = self._series.at(self._earlier(times, shift))[:, 0]
        departures = ends.values - self._series.at(self._earlier(ends.times, shift))[:, 0]
        # The mean of an AR(1) process, given its values at the ends.
        memory = WEATHER if kind.seasonal else LEVEL_MEMORY
        among, alike = (np.exp(-abs(at[:, None] - ends.times) / memory) for at in (ends[0], times))
        values += alike @ np.linalg.solve(among, departures)
        possible = np.r_[self._range, ends.values]
        return np.clip(values, possible.min(), possible.max())

    def _earlier(self, times: Array, shift: float) -> Array:
        return self._end - (self._end - times + shift) % _whole_days(self.count)


def shifts(years: int) -> list[float]:
    """How far back each analogue lies, in whole days, so that the time of day is kept."""
    each = ceil(FEWEST_ANALOGUES / years)
    slips = np.linspace(-SLIP, SLIP, each).round() if each > 1 else [0]
    return [_whole_days(year) + slip * DAY for year in range(years) for slip in slips]


def widening(years: int) -> float:
    """The variance of a new year about the mean of so many, over their own variance about it."""
    return (years + 1) / (years - 1) if years > 1 else 3.0


def _whole_days(years: int) -> float:
    return round(years * YEAR / DAY) * DAY
