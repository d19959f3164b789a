"""Years of one instrument, thinned for a chart within SQLite.

Each query answers with one row of JSON. SQLite lets go of the GIL while it works, and a row at a
time would have to win it back from the monitor for each.
"""

import json
from math import inf

import numpy as np

from damwatch.store.database import Database

STRETCHES = 500
MOST_ROWS = 7 * STRETCHES  # as many as thinning can keep

_VALID = "instrument = :name AND observed IS NOT NULL AND NOT instr(quality, 'invalid')"
_PERIOD = f"FROM verdicts WHERE {_VALID} AND time BETWEEN :start AND :end"
_STRETCH = f"""
    FROM verdicts WHERE {_VALID}
    AND time >= :start + stretch.key * :width AND time < :start + (stretch.key + 1) * :width
"""
_PEAKS = [
    f"{way}({of})"
    for of in ("observed", "observed - expected", "corrected")
    for way in ("min", "max")
]
# Beside min() or max(), a bare column comes from the row that holds the extreme.
_THINNED = " UNION ".join(
    [
        f"SELECT (SELECT id FROM (SELECT id, {peak} {_STRETCH})) FROM json_each(:stretches) stretch"
        for peak in _PEAKS
    ]
    + [
        f"SELECT (SELECT id {_STRETCH} ORDER BY time LIMIT 1) FROM json_each(:stretches) stretch",
        f"SELECT (SELECT id {_PERIOD} ORDER BY time DESC LIMIT 1)",
    ]
)
_LEVEL = """
    SELECT value FROM readings WHERE channel = :level AND NOT conflict
    AND time BETWEEN verdicts.time - 86400 AND verdicts.time ORDER BY time DESC LIMIT 1
"""
COLUMNS = ("time", "observed", "expected", "lower", "upper", "corrected", "level")


def span(
    store: Database, name: str, start: float = -inf, end: float = inf
) -> tuple[float, float] | None:
    """The times of an instrument's first and last valid readings in a period."""
    ends = (f"(SELECT time {_PERIOD} ORDER BY time {way} LIMIT 1)" for way in ("ASC", "DESC"))
    values = {"name": name, "start": start, "end": end}
    [(first, last)] = store.db.execute(f"SELECT {', '.join(ends)}", values)
    return None if first is None else (first, last)


def history(
    store: Database, name: str, level: str, start: float = -inf, end: float = inf
) -> tuple[np.ndarray, bool]:
    """Valid verdicts by time, in `COLUMNS`, and whether they were thinned.

    Each stretch of a long period keeps its highest and lowest reading, residual and corrected
    reading. The level is the last of the channel `level`, if that is no more than a day old.
    """
    start, end = span(store, name, start, end) or (0.0, -1.0)
    values = {"name": name, "level": level, "start": start, "end": end}
    values |= {"width": (end - start + 0.001) / STRETCHES, "stretches": str([0] * STRETCHES)}
    beyond = f"SELECT 1 {_PERIOD} LIMIT 1 OFFSET {MOST_ROWS}"
    long = bool(store.db.execute(beyond, values).fetchall())
    rows = f"FROM verdicts WHERE id IN ({_THINNED})" if long else _PERIOD
    query = f"SELECT json_group_array(json_array({', '.join(COLUMNS[:-1])}, ({_LEVEL}))) {rows}"
    [(found,)] = store.db.execute(query, values)
    table = np.array(json.loads(found), float).reshape(-1, len(COLUMNS))
    return table[table[:, 0].argsort(kind="stable")], long
