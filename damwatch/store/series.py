"""Long histories, read fast: thinned within SQLite, or a page at a time.

Verdicts come as one row of JSON. SQLite releases the GIL for each row that it fetches, and taking
it back from the monitor's thread is slow.
"""

import json
from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from damwatch.quality.flags import Flag
from damwatch.records import Verdict
from damwatch.store.database import Database
from damwatch.store.verdicts import STANDS, as_verdict

BUCKETS = 500
MAX_ROWS = 7 * BUCKETS  # as many as thinning can keep

_VALID = f"""
    instrument = :name AND observed IS NOT NULL
    AND NOT instr(quality, '{Flag.INVALID}') AND NOT instr(quality, '{Flag.CONFLICT}')
"""
_PERIOD = f"FROM verdicts WHERE {_VALID} AND time BETWEEN :start AND :end"
_BUCKET = f"""
    FROM verdicts WHERE {_VALID}
    AND time >= :start + bucket.key * :width AND time < :start + (bucket.key + 1) * :width
"""
_PEAKS = [
    f"{way}({of})"
    for of in ("observed", "observed - expected", "corrected")
    for way in ("min", "max")
]
_EACH = "FROM json_each(:buckets) bucket"
_LAST = f"SELECT (SELECT id {_PERIOD} ORDER BY time DESC LIMIT 1)"
_EVEN = f"SELECT (SELECT id {_BUCKET} ORDER BY time LIMIT 1) {_EACH} UNION {_LAST}"
# Beside min() or max(), a bare column comes from the row that holds the extreme.
_WITH_PEAKS = _EVEN + "".join(
    f" UNION SELECT (SELECT id FROM (SELECT id, {peak} {_BUCKET})) {_EACH}" for peak in _PEAKS
)
_LEVEL = """
    SELECT value FROM readings WHERE channel = :level AND NOT status
    AND time BETWEEN verdicts.time - 86400 AND verdicts.time ORDER BY time DESC LIMIT 1
"""
_EDGE = "iif(observed > expected, upper, lower)"  # of the band, on the side of the reading
COLUMNS = ("time", "observed", "expected", "lower", "upper", "corrected", "level")


class TrainingPeriod(NamedTuple):
    version: str
    instrument: str
    made: float
    start: float
    end: float
    loads: list[str]


def span(
    store: Database, name: str, start: float = -inf, end: float = inf
) -> tuple[float, float] | None:
    """The times of an instrument's first and last valid readings in a period."""
    ends = (f"(SELECT time {_PERIOD} ORDER BY time {way} LIMIT 1)" for way in ("ASC", "DESC"))
    values = {"name": name, "start": start, "end": end}
    [(oldest, newest)] = store.db.execute(f"SELECT {', '.join(ends)}", values)
    return None if oldest is None else (oldest, newest)


def history(
    store: Database, name: str, level: str | None, start: float = -inf, end: float = inf
) -> tuple[np.ndarray, bool]:
    """Valid verdicts by time, in `COLUMNS`, and whether they were thinned.

    Each bucket of a long period keeps its highest and lowest reading, residual and corrected
    reading. The level is the last of the channel `level`, if that is no more than a day old.
    """
    columns = [*COLUMNS[:-1], f"({_LEVEL})"]
    rows, thinned = _chosen(store, columns, _WITH_PEAKS, name, start, end, level=level)
    table = np.array(rows, float).reshape(-1, len(COLUMNS))
    return table[table[:, 0].argsort(kind="stable")], thinned


def sample(
    store: Database, name: str, start: float = -inf, end: float = inf, most: int = BUCKETS
) -> list[Verdict]:
    """A period's valid verdicts or, of over `most`, an even sample: peaks would bias a trend."""
    rows, _ = _chosen(store, Verdict._fields, _EVEN, name, start, end, most, most)
    return list(map(as_verdict, rows))


def shares(store: Database, name: str, ends: Sequence[float], width: float) -> list[float | None]:
    """The last residual of each period, in half-widths of its band. None where there is none."""
    query = f"""
        SELECT json_group_array((
            SELECT round((observed - expected) / abs({_EDGE} - expected), 2)
            FROM verdicts WHERE {_VALID} AND time > period.value - :width
            AND time <= period.value + 0.0005 ORDER BY time DESC LIMIT 1
        )) FROM json_each(:ends) period
    """
    [(found,)] = store.db.execute(query, {"name": name, "ends": json.dumps(ends), "width": width})
    return json.loads(found)


def values_at(store: Database, channel: str | None, times: Sequence[float]) -> list[float | None]:
    """A channel's last value at each time."""
    query = """
        SELECT json_group_array((
            SELECT readings.value FROM readings WHERE channel = ? AND NOT status
            AND time <= moment.value + 0.0005 ORDER BY time DESC LIMIT 1
        )) FROM json_each(?) moment
    """
    [(found,)] = store.db.execute(query, (channel, json.dumps(times)))
    return json.loads(found)


def first(store: Database, name: str, start: float, end: float, limit: int) -> list[Verdict]:
    """The earliest verdicts of a period, invalid ones too."""
    rows = f"FROM verdicts WHERE instrument = :name AND time BETWEEN :start AND :end AND {STANDS}"
    values = {"name": name, "start": start, "end": end, "limit": limit}
    page = f"FROM (SELECT * {rows} ORDER BY time, id LIMIT :limit)"
    found = map(as_verdict, _rows(store, Verdict._fields, page, values))
    return sorted(found, key=lambda verdict: (verdict.time, verdict.reading))


def around(store: Database, name: str, time: float, count: int) -> tuple[float, float]:
    """The period of `count` readings on each side of a time; with no end if there are fewer."""
    query = f"SELECT time FROM verdicts WHERE instrument = ? AND {STANDS} AND time"
    before, after = (
        store.db.execute(f"{query} {side} LIMIT 1 OFFSET ?", (name, time, count)).fetchall()
        for side in ("<= ? ORDER BY time DESC", ">= ? ORDER BY time")
    )
    return before[0][0] if before else -inf, after[0][0] if after else inf


def training_periods(store: Database, made_before: float) -> list[TrainingPeriod]:
    """Of the baselines and active models. Their whole records are too large to read for a page."""
    query = """
        SELECT version, models.instrument, made,
            json_extract(record, '$.trained_from', '$.trained_until', '$.loads')
        FROM deployments JOIN models ON version IN (active, baseline)
        WHERE made < ? ORDER BY models.rowid
    """
    rows = store.db.execute(query, [made_before])
    return [TrainingPeriod._make([*row, *json.loads(fields)]) for *row, fields in rows]


def fitted_until(store: Database, name: str) -> float:
    """The end of an instrument's first training."""
    query = "SELECT fitted_until FROM tenures WHERE instrument = ? ORDER BY rowid LIMIT 1"
    return next((time for (time,) in store.db.execute(query, [name]).fetchall()), -inf)


def rejects_so_far(store: Database) -> int:
    """Also those that are no longer kept."""
    return store.db.execute("SELECT coalesce(max(id), 0) FROM rejects").fetchall()[0][0]


def _chosen(
    store: Database,
    columns: Sequence[str],
    choice: str,
    name: str,
    start: float,
    end: float,
    buckets: int = BUCKETS,
    most: int = MAX_ROWS,
    **values: object,
) -> tuple[list[list[Any]], bool]:
    start, end = span(store, name, start, end) or (0.0, -1.0)
    values |= {"name": name, "start": start, "end": end}
    values |= {"width": (end - start + 0.001) / buckets, "buckets": str([0] * buckets)}
    beyond = f"SELECT 1 {_PERIOD} LIMIT 1 OFFSET {most}"
    long = bool(store.db.execute(beyond, values).fetchall())
    rows = f"FROM verdicts WHERE id IN ({choice})" if long else _PERIOD
    return _rows(store, columns, rows, values), long


def _rows(store: Database, columns: Sequence[str], rows: str, values: dict) -> list[list[Any]]:
    query = f"SELECT json_group_array(json_array({', '.join(columns)})) {rows}"
    [(found,)] = store.db.execute(query, values)
    return json.loads(found)
