"""Readings, alarms and acts for the lists that people read, a page at a time."""

import json
from math import inf

from damwatch.records import Alarm, Reading
from damwatch.store.alarms import decode
from damwatch.store.database import Database
from damwatch.store.engineer import ACTS, Act, as_acts, former_names
from damwatch.store.readings import IN_CONFLICT, select


def latest_readings(
    store: Database, channel: str, end: float, skip: int, limit: int, only: str | None = None
) -> list[Reading]:
    """Newest first, whatever their status; or `only` the superseded, or the conflicts."""
    status = {None: "1", "superseded": "status", "conflicts": IN_CONFLICT}[only]
    order = "time DESC" if only else "time DESC, id DESC"  # each as an index has it
    where = f"channel = ? AND time <= ? AND {status} ORDER BY {order} LIMIT ? OFFSET ?"
    return select(store, where, channel, end, limit, skip)


def readings_from(store: Database, channel: str, start: float, limit: int) -> list[Reading]:
    return select(store, "channel = ? AND time >= ? ORDER BY time LIMIT ?", channel, start, limit)


def latest_alarms(store: Database, subject: str | None, skip: int, limit: int) -> list[Alarm]:
    """Newest first."""
    where = "? IS NULL" if subject is None else "instrument = ?"
    page = f"SELECT rowid FROM alarms WHERE {where} ORDER BY raised_at DESC, rowid LIMIT ? OFFSET ?"
    query = f"SELECT alarm, explanation FROM alarms WHERE rowid IN ({page})"
    rows = store.db.execute(f"{query} ORDER BY raised_at DESC, rowid", (subject, limit, skip))
    return [decode(*row) for row in rows]


def alarm_texts(store: Database, subject: str | None, start: float, end: float) -> list[list[str]]:
    """The id, the kind and the other words of each alarm that was open in a period, newest first.
    A search need not decode the alarms that it passes over."""
    query = """
        SELECT json_group_array(json_array(id, kind, printf('%s %s %s %s %s', incident, instrument,
            json_extract(alarm, '$.severity'), json_extract(alarm, '$.message'),
            (SELECT group_concat(value, ' ') FROM json_each(alarm, '$.notes')))))
        FROM (SELECT id, json_extract(alarm, '$.kind') AS kind, incident, instrument, alarm
            FROM alarms WHERE raised_at <= ?3 AND coalesce(cleared_at, ?2) >= ?2
            AND coalesce(?1, instrument) = instrument ORDER BY raised_at DESC, rowid)
    """
    return json.loads(store.db.execute(query, (subject, start, end)).fetchone()[0])


def latest_acts(
    store: Database,
    subject: str | None,
    skip: int,
    limit: int,
    channel: str | None = None,
    period: tuple[float, float] = (-inf, inf),
) -> list[Act]:
    """Newest first. An instrument's acts include those on its alarms, and imports of it."""
    own = """
        subject IN (SELECT value FROM json_each(?4)
            UNION SELECT id FROM alarms WHERE instrument = ?1)
        OR EXISTS (SELECT 1 FROM json_each(detail, '$.channels') JOIN json_each(?5) USING (value))
    """
    where = "coalesce(?1, ?4, ?5) NOTNULL" if subject is None else own
    query = f"{ACTS} WHERE at BETWEEN ?6 AND ?7 AND ({where}) ORDER BY id DESC LIMIT ?2 OFFSET ?3"
    names = former_names(store.db, subject), former_names(store.db, channel or subject)
    return as_acts(store.db, store.db.execute(query, (subject, limit, skip, *names, *period)))
