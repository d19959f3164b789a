"""The recorded loads, which a plan continues."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from damwatch.dam import Dam
from damwatch.model import Array
from damwatch.quality.gauge import Gauge, gauges
from damwatch.records import Reading


class Samples(NamedTuple):
    """Of one load, in time order."""

    times: Array
    values: Array

    def only(self, rows: np.ndarray | slice) -> "Samples":
        return Samples(self.times[rows], self.values[rows])


class LoadRecord(NamedTuple):
    raw: Samples  # as they came, to tell whether a plan repeats them
    believed: Samples  # those that passed the gauge's checks


Past = Mapping[str, LoadRecord]  # by the load's name
NO_SAMPLES = Samples(np.empty(0), np.empty(0))


def past_of(dam: Dam, readings: Sequence[Reading]) -> Past:
    """Screened as the monitor screens them."""
    return screened(gauges(dam, readings), lambda channel: samples_of(channel, readings))


def screened(by: Mapping[str, Gauge], raw: Callable[[str], Samples]) -> Past:
    """`raw` gives a channel's samples. They need only cover the period that a plan may repeat."""
    return {
        name: LoadRecord(
            raw(gauge.load.channel),
            Samples(np.array(gauge.series.times), np.array(gauge.series.values)),
        )
        for name, gauge in by.items()
    }


def samples_of(channel: str, readings: Iterable[Reading]) -> Samples:
    return in_order((each.time, each.value) for each in readings if each.channel == channel)


def in_order(rows: Iterable[tuple[float, float | None]]) -> Samples:
    """Of two values for one time, the first."""
    times, values = np.fromiter(chain.from_iterable(rows), float).reshape(-1, 2).T
    times, first = np.unique(times, return_index=True)
    return Samples(times, values[first])


def joined(*parts: Samples) -> Samples:
    whole = Samples(*map(np.concatenate, zip(*parts, strict=True)))
    return whole.only(np.argsort(whole.times, kind="stable"))


def end_of(past: Past) -> float:
    """The time of the newest believed sample of any load."""
    return max(
        (each.believed.times.max(initial=-np.inf) for each in past.values()), default=-np.inf
    )
