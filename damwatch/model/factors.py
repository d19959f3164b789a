"""The columns that learners see. The same code makes them in training and in service.

A column named `LOAD_Nd` describes that load about N days back.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from damwatch.loads import is_redundant, kind_of
from damwatch.loads.series import LoadSeries
from damwatch.loads.soil import DRYNESS_DAYS, RECHARGE_DAYS, Soil, SoilStore, weather
from damwatch.model import Array
from damwatch.model.thermometers import LAG_DAYS, Thermometers, usable
from damwatch.records import DAY, YEAR

CALENDAR = ("years", "season_sin", "season_cos", "season_sin2", "season_cos2")
WIDTHS = (1 / 32, 1 / 16, 1 / 8, 1 / 4)  # of hysteresis, as shares of the level's range
GRID = 30 * DAY  # thermometers are fitted on whole periods of this, so that instruments share them
GROUPS = {
    "years": "ageing",
    "rainfall": "rain",
    "recharge": "rain",
    "dryness": "rain",
    "hysteresis": "level_history",
    "thermometers": "temperature",
    "unknown": "temperature",
}


class Loading:
    """A dam's loads at some times. What several models need of them is worked out once."""

    def __init__(self, loads: Mapping[str, LoadSeries], times: Array) -> None:
        self.loads, self.times = loads, times
        self._known: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]


@dataclass(frozen=True, eq=False)
class Factors:
    """One model's columns: the calendar, each load with its lags, and derived ones."""

    loads: tuple[str, ...]  # those that the model cannot do without
    widths: tuple[float, ...] = ()  # of the level's hysteresis
    soil: Soil | None = None
    redundant: tuple[str, ...] = ()  # the names of `thermometers`
    thermometers: tuple[Thermometers, ...] = ()  # for each of their lags

    @classmethod
    def fit(cls, loads: Mapping[str, LoadSeries], times: Array) -> Self:
        """For a model that trains at `times`."""
        needed = tuple(name for name in loads if not is_redundant(name))
        made = cls(needed)
        if "level" in loads and (span := np.ptp(loads["level"].last(times)[1])):
            # A power of two, so that a dam's models share the work.
            span = 2.0 ** round(np.log2(span))
            made = replace(made, widths=tuple(span * share for share in WIDTHS))
        if any(kind_of(name).name == "rainfall" for name in needed):
            made = replace(made, soil=Soil())
        start, end = times[0] // GRID * GRID, times[-1] // GRID * GRID
        if names := usable({n: load for n, load in loads.items() if n not in needed}, start, end):
            days = np.arange(start, end, DAY * (1 + (end - start) // (2000 * DAY)))
            known = factors({name: loads[name] for name in needed}, days)[:, 1:]
            sensors = [loads[name] for name in names]
            fitted = tuple(Thermometers.fit(sensors, days, known, lag) for lag in LAG_DAYS)
            made = replace(made, redundant=tuple(names), thermometers=fitted)
        return made

    @cached_property
    def columns(self) -> tuple[str, ...]:
        names = [*columns(self.loads), *(f"hysteresis_{at}" for at in range(len(self.widths)))]
        if self.soil:
            names += [f"recharge_{days}d" for days in RECHARGE_DAYS]
            names += [f"dryness_{days}d" for days in DRYNESS_DAYS]
        if self.thermometers:
            count = sum(each.axes.shape[1] for each in self.thermometers)
            names += [*(f"thermometers_{at}" for at in range(count)), "unknown_share"]
        return tuple(names)

    def with_soil(self, parameters: Mapping[str, float]) -> Self:
        return replace(self, soil=Soil(**parameters))

    def follow(self, load: str) -> list[bool]:
        """Whether each column depends on a load: on its own samples, or through the soil."""
        derived = {"level": ["hysteresis"]}.get(load, [])
        if kind_of(load).amount:
            derived = ["recharge", "dryness"]
        return [source(column) in (load, *derived) for column in self.columns]

    def at(self, loads: Mapping[str, LoadSeries], times: Array) -> Array:
        return self.of(Loading(loads, times))

    def of(self, loading: Loading) -> Array:
        """A row for each time, with `columns`."""
        return loading.once(self._content, lambda: np.hstack(self._blocks(loading)))

    def _blocks(self, loading: Loading) -> list[Array]:
        own, times = {name: loading.loads[name] for name in self.loads}, loading.times
        blocks = [loading.once(("lags", self.loads), lambda: factors(own, times))]
        blocks += [
            loading.once(width, partial(own["level"].hysteresis, times, width))[:, None]
            for width in self.widths
        ]
        if self.soil:
            steps = loading.once(("weather", self.loads), lambda: weather(own, times))
            blocks.append(self._store.at(steps))
        if self.thermometers:
            blocks.append(loading.once(self._content[1], partial(self._heat, loading, blocks[0])))
        return blocks

    def _heat(self, loading: Loading, lags: Array) -> Array:
        sensors = [loading.loads.get(name) for name in self.redundant]
        found = [each.at(sensors, loading.times, lags[:, 1:]) for each in self.thermometers]
        return np.hstack([*(each[:, :-1] for each in found), found[0][:, -1:]])

    @cached_property
    def _store(self) -> SoilStore:
        return SoilStore(self.soil or Soil())

    @cached_property
    def _content(self) -> tuple[Hashable, ...]:
        """Equal for equal factors. Its second part stands for the thermometers."""
        fitted = b"".join(array.tobytes() for each in self.thermometers for array in each)
        return (self.widths, self.soil), (self.loads, self.redundant, fitted)


def columns(loads: Iterable[str]) -> tuple[str, ...]:
    lags = ((load, days) for load in loads for days in (0, *kind_of(load).lag_days))
    return CALENDAR + tuple(f"{load}_{days}d" for load, days in lags)


def factors(loads: Mapping[str, LoadSeries], times: Array) -> Array:
    """The calendar and the loads' lags, with the columns of `columns(loads)`."""
    angle = 2 * np.pi * times / YEAR
    blocks = [times / YEAR, np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)]
    for load in loads.values():
        block = load.at(times)
        if load.kind.amount:  # one sample's amount depends on how often it is read
            block[:, 0] = 0
        elif not load.kind.seasonal:  # as departures, which are nil for a load that holds still
            block[:, 1:] -= block[:, :1]
        blocks.append(block)
    return np.column_stack(blocks)


def group(column: str) -> str:
    """The physical group under which SHAP reports a column."""
    kind = column.split("_")[0].split(":")[0]
    if kind == "level" and not column.endswith("_0d"):
        return "level_history"
    return GROUPS.get(kind, kind)


def source(column: str) -> str:
    """The load that a column describes, or the name of what else it belongs to."""
    return column.rsplit("_", 1)[0]


def positions(names: Sequence[str], load: str) -> list[int]:
    return [index for index, name in enumerate(names) if source(name) == load]
