"""A row of factors, read as a sequence: a column named `LOAD_Nd` lies N days back."""

import re
from collections.abc import Sequence

from damwatch.loads import kind_of


def timeline(columns: Sequence[str]) -> list[list[int]]:
    """The columns to read at each step, oldest first: each load as it was then, and the rest.

    The steps are the level's, or with no level, those of its usual lags that any load has.
    A load with nothing for a step gives its newest column.
    """
    series: dict[str, dict[float, int]] = {}
    for index, column in enumerate(columns):
        match = re.fullmatch(r"(.+)_([\d.]+)d", column)
        load, days = (match[1], float(match[2])) if match else (column, 0)
        series.setdefault(load, {})[days] = index
    usual = {0, *kind_of("level").lag_days} & {days for past in series.values() for days in past}
    steps = sorted(series.get("level", usual), reverse=True)
    return [[past.get(days, past[min(past)]) for past in series.values()] for days in steps]
