"""Which charts each page shows, and of what."""

import re
from collections import defaultdict
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from damwatch.alarms.wording import along
from damwatch.analysis.analyst import History, answer
from damwatch.analysis.drift import Drift
from damwatch.dam import Dam, Instrument
from damwatch.desk.account import Deflection
from damwatch.desk.overview import InstrumentState
from damwatch.quality.verdicts import is_valid
from damwatch.records import BEHAVIOUR, DAY, Offset, Verdict
from damwatch.report import amended, analyses, charts
from damwatch.report.charts import Figure
from damwatch.store import series
from damwatch.web.context import RequestContext

MAX_ALARMS = 200  # on one chart
COLUMNS = 60  # of the picture of the whole dam


class Period(NamedTuple):
    figures: dict[str, Figure]
    thinned: bool
    predicted: bool  # whether any of its readings has an expected value
    drift: Drift | str  # of the whole record up to its end, or why there is none


class Line(NamedTuple):
    name: str
    axis: str | None
    oldest: float  # of its stations' last readings
    newest: float
    missing: list[str]  # stations with no valid last reading
    figure: Figure


def behaviour(ctx: RequestContext, name: str, start: float, end: float) -> dict[str, Figure]:
    """An instrument's first chart alone, if the period has a valid reading."""
    table, _ = series.history(ctx.store, name, ctx.dam.loads.level, start, end)
    return {"behaviour": _behaviour(ctx, name, table, start, end)} if len(table) else {}


def period(ctx: RequestContext, name: str, start: float, end: float) -> Period:
    """All of an instrument's charts."""
    unit, store = ctx.instrument(name).unit, ctx.store
    table, thinned = series.history(store, name, ctx.dam.loads.level, start, end)
    if not len(table):
        return Period({}, False, False, "has no reading")
    figures = {"behaviour": _behaviour(ctx, name, table, start, end)}
    history = answer(ctx.analyst.history, name, start, end)
    if isinstance(history, History) and len(history.time):
        figures["corrected"] = analyses.corrected_chart(ctx.analyst, name, history, ctx.zone, end)
    if np.isfinite(level := _credible(ctx.dam, table[:, 6])).any():
        figures["level"] = charts.against_level(level, table[:, 1], unit, ctx.dam.loads.level_unit)
    predicted = bool(np.isfinite(table[:, 2]).any())
    return Period(figures, thinned, predicted, answer(ctx.analyst.drift, name, end))


def _credible(dam: Dam, levels: np.ndarray) -> np.ndarray:
    """With NaN for error codes, and for levels that the gauge cannot read."""
    low, high = dam.loads.level_range or (-inf, inf)
    valid = np.array([dam.alarms.is_valid(level) for level in levels.tolist()], bool)
    return np.where(valid & (low <= levels) & (levels <= high), levels, np.nan)


def _behaviour(
    ctx: RequestContext, name: str, table: np.ndarray, start: float, end: float
) -> Figure:
    """The time axis shows the period only, even if an alarm lasts longer."""
    station, (first, last) = ctx.instrument(name), table[[0, -1], 0]
    alarms, offsets = ctx.store.alarms(name, first, end), _offsets(ctx, name, start, end)
    alarms = [alarm for alarm in alarms if not alarm.withdrawn]
    alarms = sorted(alarms, key=lambda alarm: alarm.kind in (*BEHAVIOUR, "limit"))[-MAX_ALARMS:]
    figure = charts.behaviour(
        table, alarms, station.unit, ctx.zone, offsets, charts.limits_of(station)
    )
    last = max(
        last,
        amended.mark(
            figure, ctx.store, ctx.dam, name, (first if start == -inf else start, end), ctx.zone
        ),
    )
    margin = max(0.01 * (last - first), 60)
    shown = (
        min(first - margin, start if start > -inf else inf),
        last + margin if end == inf else end,
    )
    figure["layout"]["xaxis"]["range"] = charts.wall(shown, ctx.zone)
    return figure


def _offsets(ctx: RequestContext, name: str, start: float, end: float) -> list[Offset]:
    return [o for o in ctx.store.offsets() if o.instrument == name and start <= o.since <= end]


def lines(ctx: RequestContext, rows: list[InstrumentState]) -> list[Line]:
    """Each plumb line's deflection along each axis, in the order of its worst station."""
    groups: dict[tuple[str, str | None, str], list[InstrumentState]] = defaultdict(list)
    for row in rows:
        station = ctx.instrument(row.name)
        if station.line and station.elevation is not None:
            groups[station.line, station.axis, station.unit].append(row)
    found = []
    for (name, axis, _), own in groups.items():
        read = {
            row.name: (ctx.instrument(row.name).elevation or 0.0, row.verdict)
            for row in own
            if row.verdict and _is_valid(row.verdict)
        }
        if len(read) > 1:
            times = [verdict.time for _, verdict in read.values()]
            missing = [row.name for row in own if row.name not in read]
            figure = charts.deflection(read, along(ctx.instrument(own[0].name)))
            found.append(Line(name, axis, min(times), max(times), missing, figure))
    return found


def deflections(ctx: RequestContext, lines: list[Deflection]) -> dict[str, Figure]:
    """Each line's shape, and its residuals: a movement can be a hundredth of the deflection."""
    drawn = {}
    for at, (_, stations) in enumerate(lines):
        title = along(ctx.instrument(next(iter(stations))))
        residuals = {
            name: (
                elevation,
                v._replace(
                    observed=v.observed - v.expected, expected=0.0, upper=v.upper - v.expected
                ),
            )
            for name, (elevation, v) in stations.items()
        }
        drawn[f"shape-{at}"] = charts.deflection(stations, title)
        drawn[f"departure-{at}"] = charts.deflection(residuals, title)
    return drawn


def whole(ctx: RequestContext) -> dict[str, Figure]:
    """Residuals by instrument over time, line by line and from the crest down. A column is a day,
    or the usual number of days between readings."""
    store, stations, ends, intervals = ctx.store, ctx.dam.instruments, [], []
    for name in stations:
        if read := series.span(store, name, end=ctx.now + DAY):
            ends.append(read[1])
            intervals.append((read[1] - (store.time_before(name, read[1], 10) or read[1])) / 10)
    if not ends:
        return {}
    width = DAY * max(round(float(np.median(intervals)) / DAY), 1)
    times = max(ends) - width * np.arange(COLUMNS)[::-1]
    names = sorted(stations, key=lambda name: _position(stations[name]))
    shares = {name: series.shares(store, name, times.tolist(), width) for name in names}
    judged = {name: row for name, row in shares.items() if any(x is not None for x in row)}
    return {"residuals": charts.residuals(judged, times, ctx.zone)} if judged else {}


def _position(station: Instrument) -> tuple[bool, str, str, float]:
    """Lines are numbered along the dam, so PL9 comes before PL13."""
    line = re.sub(r"\d+", lambda number: number[0].zfill(9), station.line or "")
    return not station.line, station.axis or "", line, -(station.elevation or 0.0)


def _is_valid(verdict: Verdict) -> bool:
    return isfinite(verdict.observed) and is_valid(verdict.quality)
