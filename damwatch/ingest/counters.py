"""Columns that count, and so measure nothing themselves."""

from collections.abc import Iterable, Sequence
from datetime import tzinfo
from itertools import pairwise

import pandas as pd

from damwatch.records import Reading

FEWEST_ROWS = 10  # before whole numbers that rise by one are taken for the rows' numbers


def calendar_columns(readings: Iterable[Reading], zone: tzinfo) -> set[str]:
    """The channels that repeat a part of their own time, or number the rows."""
    table = pd.DataFrame([reading[:3] for reading in readings], columns=["name", "time", "value"])
    found = set()
    for name, own in table.dropna().groupby("name"):
        at = pd.to_datetime(own.time, unit="s", utc=True).dt.tz_convert(zone).dt
        parts = [at.year, at.year % 100, at.month, at.day, at.day_of_year, at.isocalendar().week]
        parts += [
            part
            for part in (at.hour, at.minute, at.second, at.hour * 100 + at.minute)
            if part.any()
        ]
        numbered = len(own) >= FEWEST_ROWS and (own.value.diff().iloc[1:] == 1).mean() > 0.9
        if numbered or any((own.value == part).all() for part in parts):
            found.add(str(name))
    return found


def is_running_total(amounts: Sequence[float]) -> bool:
    """Whether rain seldom falls back once it is above 0. Amounts do so about every other time."""
    falls = [after < before for before, after in pairwise(amounts) if before > 0]
    return len(falls) > 1 and sum(falls) < len(falls) / 5
