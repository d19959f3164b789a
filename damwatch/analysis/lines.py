"""Each plumb line's deflected shape on chosen dates."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from damwatch.analysis.analyst import Analyst, Unanswerable
from damwatch.dam import Dam
from damwatch.quality import verdicts
from damwatch.records import DAY, Verdict
from damwatch.store import series

NEAR = 16 * DAY  # so that a monthly round always has a reading
NEAREST = 5  # readings on each side of a date, among which a valid one is sought


class Line(NamedTuple):
    """The stations of one plumb line that share an axis and a unit, from the foot up."""

    name: str
    axis: str | None
    unit: str
    stations: dict[str, float]  # each with its elevation


class Station(NamedTuple):
    instrument: str
    elevation: float
    verdict: Verdict  # of its reading nearest to the date
    corrected: float  # NaN where no model can correct it


class Shape(NamedTuple):
    time: float  # as asked for
    stations: list[Station]
    missing: list[str]


def lines(dam: Dam) -> list[Line]:
    """Those of two stations or more."""
    groups: dict[tuple[str, str | None, str], dict[str, float]] = {}
    for name, each in sorted(dam.instruments.items(), key=lambda own: own[1].elevation or 0.0):
        if each.line and each.elevation is not None:
            groups.setdefault((each.line, each.axis, each.unit), {})[name] = each.elevation
    found = [Line(*key, stations) for key, stations in groups.items() if len(stations) > 1]
    return sorted(found, key=lambda line: (line.name, line.axis or ""))


def shapes(analyst: Analyst, line: Line, times: Sequence[float]) -> list[Shape]:
    read = [list(_stations(analyst, *station, times)) for station in line.stations.items()]
    return [
        Shape(
            time,
            [station for station in own if station],
            [name for name, station in zip(line.stations, own, strict=True) if not station],
        )
        for time, *own in zip(times, *read, strict=True)
    ]


def _stations(
    analyst: Analyst, name: str, elevation: float, times: Sequence[float]
) -> Iterator[Station | None]:
    for time in times:
        first, last = series.around(analyst.store, name, time, NEAREST)
        near = analyst.store.verdicts(name, max(first, time - NEAR), min(last, time + NEAR))
        valid = [verdict for verdict in near if verdicts.is_valid(verdict.quality)]
        if not valid:
            yield None
            continue
        verdict, corrected = min(valid, key=lambda each: abs(each.time - time)), np.empty(0)
        with suppress(Unanswerable):
            corrected = analyst.history(name, verdict.time, verdict.time).corrected
        yield Station(name, elevation, verdict, float(np.r_[corrected, np.nan][0]))
