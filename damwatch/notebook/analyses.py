"""The analyses of a site's record, as DataFrames."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo

import numpy as np
import pandas as pd

from damwatch.analysis.analyst import Analyst, answer
from damwatch.analysis.change import Changes
from damwatch.analysis.drift import Drift
from damwatch.analysis.readings import PART_COLUMNS, loads_at, parts_of
from damwatch.dam import Dam
from damwatch.notebook import tables
from damwatch.report import analysis_json, analysis_words
from damwatch.report.table import history

ESTIMATE = "lower", "upper", "sign"


def of_parts(
    analyst: Analyst, names: Sequence[str], period: tuple[float, float], zone: tzinfo
) -> pd.DataFrame:
    """The rows of `export --parts`. The parts are NaN where no model can give them."""
    found = []
    for name in names:
        rows = history(analyst.store, analyst.dam, name, *period)
        times, parts = np.array([row.time for row in rows]), answer(parts_of, analyst, name, rows)
        table = tables.of_verdicts(rows, zone)[["instrument", "observed", "quality"]]
        table[list(analyst.dam.loads.channels)] = loads_at(analyst, times)
        table[list(PART_COLUMNS)] = np.nan if isinstance(parts, str) else parts
        found.append(table)
    return pd.concat(found).sort_index(kind="stable")


def of_drifts(drifts: Mapping[str, Drift | str], dam: Dam, zone: tzinfo) -> pd.DataFrame:
    rows = []
    for name, own in drifts.items():
        station = dam.instruments[name]
        summary = analysis_json.Drift.of(name, station, own, zone).summary
        figures = (
            (np.nan, np.nan, np.nan, 0, np.nan, np.nan, None)
            if isinstance(own, str)
            else (*own.rate, own.rate.sign, own.earlier.value, own.later.value, own.pace)
        )
        rows.append((name, station.unit, *figures, summary))
    columns = "instrument", "unit", "rate", *ESTIMATE, "earlier", "later", "pace", "summary"
    return pd.DataFrame(rows, columns=columns).set_index("instrument")


def of_changes(changes: Changes, dam: Dam, zone: tzinfo) -> pd.DataFrame:
    """Those that could not be compared come last, with the reason as their note."""
    worded = analysis_words.change_rows(changes, dam, zone)
    rows = [
        (c.instrument, *c.size, c.size.sign, c.before.corrected, c.after.corrected, row.note)
        for c, row in zip(changes.found, worded, strict=True)
    ]
    rows += [
        (name, np.nan, np.nan, np.nan, 0, np.nan, np.nan, f"It {reason}.")
        for name, reason in changes.unknown.items()
    ]
    table = pd.DataFrame(
        rows, columns=["instrument", "change", *ESTIMATE, "before", "after", "note"]
    )
    table.insert(1, "unit", [dam.instruments[name].unit for name in table["instrument"]])
    return table.set_index("instrument")
