"""A file's readings as arrays, which take a tenth of the memory of a list of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, repeat
from typing import NamedTuple

import numpy as np

from damwatch.records import Reading, Status


class Series(NamedTuple):
    """One channel's readings, in the order of the file."""

    channel: str
    times: np.ndarray
    values: np.ndarray
    lines: np.ndarray

    def only(self, rows: np.ndarray) -> "Series":
        return Series(self.channel, self.times[rows], self.values[rows], self.lines[rows])


def in_time_order(series: Sequence[Series], size: int = 200_000) -> Iterator[list[Reading]]:
    """The readings of all the series, so many at a time."""
    if not series:
        return
    times = np.concatenate([each.times for each in series])
    values = np.concatenate([each.values for each in series])
    names = np.array([each.channel for each in series], object)
    names = np.repeat(names, [len(each.times) for each in series])
    order = np.argsort(times, kind="stable")
    for start in range(0, len(order), size):
        columns = [array[order[start : start + size]].tolist() for array in (names, times, values)]
        defaults = map(repeat, Reading._field_defaults.values())
        yield list(map(Reading._make, zip(*columns, *defaults, strict=False)))


def as_stored(series: Sequence[Series], is_valid: Callable[[float], bool]) -> list[Reading]:
    """The readings as a store would hold them: of those for one time, the first valid counts."""
    readings = [reading for part in in_time_order(series) for reading in part]
    if all(len(np.unique(each.times)) == len(each.times) for each in series):
        return readings
    groups = groupby(readings, lambda reading: (reading.channel, reading.time))
    return [reading for _, group in groups for reading in _ranked(group, is_valid)]


def _ranked(readings: Iterable[Reading], is_valid: Callable[[float], bool]) -> Iterator[Reading]:
    distinct = list({repr(reading.value): reading for reading in readings}.values())
    counts = next((at for at, reading in enumerate(distinct) if is_valid(reading.value)), 0)
    for at, reading in enumerate(distinct):
        status = Status.CONFLICT if is_valid(reading.value) else Status.REPLACED
        yield reading if at == counts else reading._replace(status=status)
