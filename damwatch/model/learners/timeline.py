"""A row of factors, read as a sequence: a column named `LOAD_Nd` lies N days back."""

import re
from collections.abc import Sequence


def timeline(columns: Sequence[str]) -> list[list[int]]:
    """The columns to read at each step, oldest first: each load as it was then, and the rest.

    The level's columns set the steps. A load with nothing for a step gives its newest column.
    """
    series: dict[str, dict[float, int]] = {}
    for index, column in enumerate(columns):
        match = re.fullmatch(r"(.+)_([\d.]+)d", column)
        load, days = (match[1], float(match[2])) if match else (column, 0)
        series.setdefault(load, {})[days] = index
    steps = sorted(series.get("level", [0]), reverse=True)
    return [[past.get(days, past[min(past)]) for past in series.values()] for days in steps]
