"""Which charts each page shows, and of what."""

from collections import defaultdict
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from damwatch.desk.overview import InstrumentState
from damwatch.records import BEHAVIOUR, Verdict
from damwatch.report import charts
from damwatch.report.charts import Figure
from damwatch.report.trend import Trend, trend
from damwatch.store import series
from damwatch.web.visit import Visit

MOST_ALARMS = 200  # on one chart


class Period(NamedTuple):
    figures: dict[str, Figure]
    readings: int  # those drawn
    thinned: bool
    drift: Trend | None


class Line(NamedTuple):
    name: str
    axis: str | None
    oldest: float  # of its stations' last readings
    newest: float
    missing: list[str]  # stations with no sound last reading
    figure: Figure


def period(here: Visit, name: str, start: float, end: float) -> Period:
    """An instrument's charts. Those over time keep to the period, whatever reaches beyond it."""
    unit, store = here.instrument(name).unit, here.store
    table, thinned = series.history(store, name, here.dam.loads.level, start, end)
    if not len(table):
        return Period({}, 0, False, None)
    first, last = table[[0, -1], 0]
    offsets = [o for o in store.offsets() if o.instrument == name and start <= o.since <= end]
    alarms = store.alarms(name, first, end)
    alarms = sorted(alarms, key=lambda alarm: alarm.kind in (*BEHAVIOUR, "limit"))[-MOST_ALARMS:]
    figures = {"behaviour": charts.behaviour(table, alarms, unit, here.zone, offsets)}
    drift = trend(series.sample(store, name, start, end))
    if np.isfinite(table[:, 5]).any():
        ends = [(time, drift.at(time)) for time in (drift.start, drift.end)] if drift else []
        figures["corrected"] = charts.corrected(table, unit, here.zone, offsets, ends)
    margin = max(0.015 * (last - first), 60)
    shown = start if start > -inf else first - margin, end if end < inf else last + margin
    for figure in figures.values():
        figure["layout"]["xaxis"]["range"] = charts.wall(shown, here.zone)
    if np.isfinite(level := _credible(here, table[:, 6])).any():
        figures["level"] = charts.against_level(level, table[:, 1], unit)
    return Period(figures, len(table), thinned, drift)


def _credible(here: Visit, level: np.ndarray) -> np.ndarray:
    low, high = here.dam.loads.level_range or (-inf, inf)
    codes = np.isin(level, list(here.dam.alarms.invalid_values))
    return np.where(codes | (level < low) | (level > high), np.nan, level)


def lines(here: Visit, rows: list[InstrumentState]) -> list[Line]:
    """Each plumb line's deflection along each axis, in the order of its worst station."""
    groups: dict[tuple[str, str | None, str], list[InstrumentState]] = defaultdict(list)
    for row in rows:
        station = here.instrument(row.name)
        if station.line and station.elevation is not None:
            groups[station.line, station.axis, station.unit].append(row)
    found = []
    for (name, axis, unit), own in groups.items():
        read = {
            row.name: (here.instrument(row.name).elevation or 0.0, row.verdict)
            for row in own
            if row.verdict and _sound(row.verdict)
        }
        if len(read) > 1:
            times = [verdict.time for _, verdict in read.values()]
            missing = [row.name for row in own if row.name not in read]
            figure = charts.deflection(read, unit)
            found.append(Line(name, axis, min(times), max(times), missing, figure))
    return found


def _sound(verdict: Verdict) -> bool:
    return isfinite(verdict.observed) and "invalid" not in verdict.quality
