"""The columns that learners see. One function makes them, in training and live alike.

A column named `LOAD_Nd` describes that load about N days back.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from damwatch.loads import kind_of
from damwatch.loads.series import LoadSeries
from damwatch.model import Array
from damwatch.records import YEAR

CALENDAR = ("years", "season_sin", "season_cos", "season_sin2", "season_cos2")


def columns(loads: Iterable[str]) -> tuple[str, ...]:
    lags = ((load, days) for load in loads for days in (0, *kind_of(load).lag_days))
    return CALENDAR + tuple(f"{load}_{days}d" for load, days in lags)


def factors(loads: Mapping[str, LoadSeries], times: Array) -> Array:
    """A row for each time, with the columns of `columns(loads)`."""
    angle = 2 * np.pi * times / YEAR
    blocks = [times / YEAR, np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)]
    for name, load in loads.items():
        block = load.at(times)
        if name == "level":  # as departures, so that a level long held has no history to explain
            block[:, 1:] -= block[:, :1]
        elif load.kind.amount:  # one sample's amount depends on how often it is read
            block[:, 0] = 0
        blocks.append(block)
    return np.column_stack(blocks)


def group(column: str) -> str:
    """The physical group under which SHAP reports a column."""
    kind = column.split("_")[0].split(":")[0]
    if kind == "level" and not column.endswith("_0d"):
        return "level_history"
    return {"years": "ageing", "rainfall": "rain"}.get(kind, kind)


def positions(names: Sequence[str], load: str) -> list[int]:
    return [index for index, name in enumerate(names) if name.rsplit("_", 1)[0] == load]
