"""How far each station's recent residuals are from its earlier ones.

A table has a row for each day and a column for each station, with NaN where it was not read.
"""

from typing import NamedTuple

import numpy as np

from damwatch.model import Array

SPIKE = 9.0  # times the median difference: six deviations
ENOUGH = 0.75  # of a window's usual readings: with fewer it has seen other weather than the rest


class Window(NamedTuple):
    days: int
    readings: int  # it is longer where readings are too rare to give so many

    def width(self, intervals: np.ndarray) -> np.ndarray:
        return np.maximum(self.days, self.readings * intervals)


def usual_intervals(table: Array) -> np.ndarray:
    """Each station's, in whole days."""
    gaps = (np.diff(np.flatnonzero(column)) for column in np.isfinite(table).T)
    return np.array([np.sort(own)[len(own) // 2] if len(own) else 1 for own in gaps])


def without_spikes(table: Array, known: int) -> Array:
    """Hampel's filter on the three readings before each, so a step is let in at its third.
    Its scale is that of the first `known` rows."""
    kept = table.copy()
    for column in kept.T:
        rows = np.flatnonzero(np.isfinite(column))
        values, rows = column[rows], rows[3:]
        one, two, three = values[:-3], values[1:-2], values[2:-1]
        apart = np.abs(values[3:] - np.clip(three, np.minimum(one, two), np.maximum(one, two)))
        if count := rows.searchsorted(known):
            column[rows[apart > SPIKE * np.partition(apart[:count], count // 2)[count // 2]]] = (
                np.nan
            )
    return kept


class Means:
    """Of any window of a table. None reaches back past the station's last change of baseline."""

    def __init__(self, table: Array, intervals: np.ndarray, begun: np.ndarray) -> None:
        """`begun` has, for each cell, the row at which its baseline began."""
        read = np.isfinite(table)
        self._intervals, self._begun = intervals, begun
        both = np.stack([np.where(read, table, 0), read])
        self._totals = np.pad(both.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)]).reshape(2, -1)

    def of(self, rows: slice, width: np.ndarray, ago: np.ndarray | int = 0) -> Array:
        begun, count = self._begun[rows], len(width)
        end = np.arange(rows.start, rows.stop)[:, None] + 1 - ago
        start, end = (np.maximum(at, begun) * count + np.arange(count) for at in (end - width, end))
        total, readings = self._totals.take(end, axis=1) - self._totals.take(start, axis=1)
        return total / np.where(readings >= ENOUGH * width / self._intervals, readings, np.nan)
