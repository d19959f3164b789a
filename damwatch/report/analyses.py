"""All that the analyses say of one instrument, for its page and for the report."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import tzinfo
from math import inf
from typing import NamedTuple

import numpy as np

from damwatch.alarms.wording import along
from damwatch.analysis.analyst import Analyst, History, Unanswerable, answer
from damwatch.analysis.envelope import envelope
from damwatch.analysis.lines import Line, Shape, shapes
from damwatch.report import analysis_charts
from damwatch.report.plots import Figure


class Ranges(NamedTuple):
    """From the lowest to the highest value of a period."""

    measured: float
    hydrostatic: float
    thermal: float
    other: float
    corrected: float


class DrawnLine(NamedTuple):
    line: Line
    shapes: list[Shape]
    charts: dict[str, Figure]


def ranges(history: History) -> Ranges | None:
    columns = history.observed, *history.parts[1:4], history.corrected
    return Ranges._make(np.ptp(columns, axis=1).tolist()) if len(history.time) > 1 else None


def instrument_charts(
    analyst: Analyst,
    name: str,
    zone: tzinfo,
    period: tuple[float, float] = (-inf, inf),
    beside_envelope: tuple[float, float] = (-inf, inf),
) -> dict[str, Figure]:
    """Those of `parts`, `corrected` and `envelope` that its record and its model allow."""
    unit, drawn = analyst.dam.instruments[name].unit, {}
    with suppress(Unanswerable):
        if len((history := analyst.history(name, *period)).time) < 2:
            return {}
        drawn["parts"] = analysis_charts.parts(history, unit, zone)
        drawn["corrected"] = corrected_chart(analyst, name, history, zone, period[1])
        own, recent = envelope(analyst, name, period[1]), analyst.history(name, *beside_envelope)
        level_unit = analyst.dam.loads.level_unit
        drawn["envelope"] = analysis_charts.envelope(own, recent, unit, level_unit)
    return drawn


def corrected_chart(
    analyst: Analyst, name: str, history: History, zone: tzinfo, end: float
) -> Figure:
    """With the drift of the whole record up to `end`."""
    drift, unit = answer(analyst.drift, name, end), analyst.dam.instruments[name].unit
    line = None if isinstance(drift, str) else drift
    return analysis_charts.corrected(history, line, unit, zone, analyst.offsets(name))


def drawn_lines(
    analyst: Analyst, chosen: Sequence[Line], times: Sequence[float], zone: tzinfo
) -> list[DrawnLine]:
    found = []
    for line in chosen:
        own, station = shapes(analyst, line, times), next(iter(line.stations))
        title = along(analyst.dam.instruments[station])
        found.append(DrawnLine(line, own, analysis_charts.shapes(own, title, zone)))
    return found
