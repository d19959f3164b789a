"""What the report of a backtest shows of each instrument."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from damwatch.dam import Dam
from damwatch.detect import allowance
from damwatch.model.record import Record
from damwatch.model.version import Model
from damwatch.records import YEAR, Alarm, Verdict
from damwatch.report import charts
from damwatch.report.performance import Errors
from damwatch.report.plots import Figure
from damwatch.report.trust import FEWEST_READINGS, Trust
from damwatch.training.drill import tried_on
from damwatch.training.history import History

DRILLED_SPAN, DRILLED_READINGS = 2 * YEAR, 2000  # at most, after the end of training


class Section(NamedTuple):
    trust: Trust
    version: str
    behaviour: Figure
    errors: Figure | None


def section(
    dam: Dam,
    zone: tzinfo,
    model: Model,
    later: History,
    verdicts: Sequence[Verdict],
    alarms: Sequence[Alarm],
    records: Mapping[str, Record],
) -> Section:
    """Of one instrument. `model` is its first, and `later` its readings after training."""
    station = dam.instruments[later.instrument]
    times = np.array([verdict.time for verdict in verdicts])
    level = later.loads["level"].last(times)[1] if "level" in later.loads else times * np.nan
    errors, drill = Errors.of(verdicts, level, records), None
    if len(later.times) >= FEWEST_READINGS:
        soon = later.only(later.times <= later.times[0] + DRILLED_SPAN)
        per_year = allowance.alone(dam)[later.instrument]
        drill = tried_on(model, soon.only(slice(DRILLED_READINGS)), per_year)
    return Section(
        Trust(model.record, station.unit, zone, errors, alarms, allowance.each(dam), drill),
        model.version,
        charts.behaviour(verdicts, alarms, station.unit, zone, limits=charts.limits_of(station)),
        charts.errors(errors, station.unit, dam.loads.level_unit, zone),
    )
