"""The factor sets of the two papers and of damwatch, side by side in one table."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from damwatch.loads.series import LoadSeries
from damwatch.model import Array
from damwatch.model.factors import Factors
from damwatch.records import DAY
from damwatch.study.prepare import Prepared
from damwatch.training.history import History

Columns = dict[str, Array]
LAGS = range(5, 31, 5)  # days


@dataclass(frozen=True)
class FactorTable:
    """A row for each reading. Sets share no column, though they may share a factor."""

    x: Array
    names: list[str]
    sets: dict[str, list[int]]

    def columns(self, factor_set: str) -> list[str]:
        return [self.names[at] for at in self.sets[factor_set]]

    def label(self, at: int) -> str:
        """The same for a factor in whichever set."""
        return self.names[at].removesuffix("_0d")

    def wavelet(self, names: list[str]) -> list[int]:
        return [at for at in self.sets["wavelet"] if self.names[at] in names]


def table(record: Prepared, factors: Factors) -> FactorTable:
    history, times = record.history, record.history.times
    powers, past = _water(record)
    sets = {
        "wavelet": powers | _wavelet(history),
        "ensemble": _ensemble(history, dict(islice(powers.items(), 4)) | past),
        "damwatch": dict(zip(factors.columns, factors.at(record.measured, times).T, strict=True)),
    }
    names = [(key, name) for key, columns in sets.items() for name in columns]
    return FactorTable(
        np.column_stack([sets[key][name] for key, name in names]),
        [name for _, name in names],
        {key: [at for at, (own, _) in enumerate(names) if own == key] for key in sets},
    )


def _water(record: Prepared) -> tuple[Columns, Columns]:
    """The level's first five powers, and its past. A record with no level has neither."""
    if "level" not in record.history.loads:
        return {}, {}
    gauge, times = record.history.loads["level"], record.history.times
    level = gauge.at(times)[:, 0]
    # The dam's foot is not known. Powers of an elevation would be as good as collinear.
    trained = level[: record.split]
    span = np.ptp(trained) or 1.0
    earlier = _earlier(gauge, times) / span
    past = {f"level_{lag}d": earlier[:, lag - 1] for lag in LAGS}
    past |= {f"mean_level_{lag}d": earlier[:, :lag].mean(1) for lag in LAGS}
    return _powers("level", 1 + (level - trained.min()) / span, 5), past


def _wavelet(history: History) -> Columns:
    days = _days(history)
    columns, angle = {}, 2 * np.pi * days / 365
    if "temperature" in history.loads:
        columns["temperature"] = history.loads["temperature"].at(history.times)[:, 0]
    columns |= {"sin_T": np.sin(angle), "cos_T": np.cos(angle), "sin^2_T": np.sin(angle) ** 2}
    return columns | _powers("theta", days / 100, 5) | {"ln_theta": _ln_theta(days)}


def _ensemble(history: History, water: Columns) -> Columns:
    days = _days(history)
    angle = 2 * np.pi * days / 365
    columns = water | {"sin_T": np.sin(angle), "cos_T": np.cos(angle)}
    columns |= {"sin_2T": np.sin(2 * angle), "cos_2T": np.cos(2 * angle)}
    columns |= {"theta": days / 100, "ln_theta": _ln_theta(days)}
    return {name: values - values[0] for name, values in columns.items()}


def _days(history: History) -> Array:
    return (history.times - history.times[0]) / DAY


def _powers(name: str, values: Array, highest: int) -> Columns:
    return {name: values} | {f"{name}^{power}": values**power for power in range(2, highest + 1)}


def _ln_theta(days: Array) -> Array:
    """The first day counts as day 1, so that it has a logarithm, and the lowest."""
    return np.log((days + 1) / 100)


def _earlier(level: LoadSeries, times: Array) -> Array:
    """The level on each of the days before each time, from the samples known by that time."""
    known = np.array(level.times)
    newest = known[known.searchsorted(times, side="right") - 1]
    then = times[:, None] - DAY * np.arange(1, max(LAGS) + 1)
    return np.interp(np.minimum(then, newest[:, None]), known, level.values)
