"""Each reading with its loads, its parts and its corrected value."""

from collections.abc import Sequence

import numpy as np

from damwatch.analysis.analyst import Analyst
from damwatch.model import Array
from damwatch.model.parts import Parts
from damwatch.quality import verdicts
from damwatch.quality.gauge import Gauge
from damwatch.records import DAY, Verdict

PART_COLUMNS = ("corrected", *Parts._fields)


def parts_of(analyst: Analyst, name: str, rows: Sequence[Verdict]) -> Array:
    """A row in `PART_COLUMNS` for each verdict, of NaN where it has no expected value."""
    table = np.array([(*v[1:4], verdicts.is_valid(v.quality)) for v in rows], float).reshape(-1, 4)
    found, predicted = np.full((len(rows), len(PART_COLUMNS)), np.nan), np.isfinite(table[:, 2])
    if predicted.any():
        time, observed, _, valid = table[predicted].T
        own = analyst.parts(name, time)
        found[predicted] = np.column_stack(
            [np.where(valid, observed - own.reversible, np.nan), *own]
        )
    return found


def loads_at(analyst: Analyst, times: Array) -> Array:
    """A column for each of the dam's loads: its last accepted sample or, of an amount such as rain,
    the total of the day before. NaN where its gauge had failed or was absent."""
    return np.column_stack([_load(gauge, times) for gauge in analyst.gauges.values()])


def _load(gauge: Gauge, times: Array) -> Array:
    if gauge.series.start == np.inf:
        return np.full(len(times), np.nan)
    age, value = gauge.series.last(times)
    if gauge.load.kind.amount:
        value = gauge.series.total(times - DAY, times)
    unknown = age < 0
    unknown[age > 0] = [gauge.doubt(time).blind for time in times[age > 0].tolist()]
    return np.where(unknown, np.nan, value)
