"""Alarms as they stand, the events that brought them there, and their explanations."""

import json
from collections.abc import Iterable, Mapping
from itertools import takewhile
from math import inf

from damwatch.records import Alarm, Event
from damwatch.store.database import Database

_UPSERT = """
    INSERT INTO alarms (id, instrument, raised_at, cleared_at, alarm, explaining, incident)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
    ON CONFLICT DO UPDATE SET raised_at = ?3, cleared_at = ?4, alarm = ?5, incident = ?7,
        explaining = explaining OR ?6 AND
            json_extract(alarm, '$.expected') IS NOT json_extract(?5, '$.expected')
"""
_LAST_EVENT = "last event"  # a cursor, since events can be deleted and publishers follow their ids


def encode(alarm: Alarm) -> str:
    return json.dumps(vars(alarm))


def decode(alarm: str, explanation: str | None) -> Alarm:
    """The explanation is kept apart, since the monitor's later copies of an alarm lack it."""
    return Alarm(**json.loads(alarm) | json.loads(explanation or "{}"))


class Alarms(Database):
    def add_event(self, event: Event, *, now: float) -> None:
        """Keep the event, and the alarm as it then stood."""
        with self.transaction():
            self.save_alarms([event.alarm])
            values = now, event.name, event.alarm.id, encode(event.alarm), event.imported
            self._write(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", self.last_event() + 1, *values
            )

    def save_alarms(self, alarms: Iterable[Alarm]) -> None:
        """One whose onset has changed is explained anew."""
        rows = [
            (a.id, a.instrument, a.raised_at, a.cleared_at, encode(a), explaining, a.incident)
            for a in alarms
            for explaining in [bool(a.factors and a.model)]
        ]
        with self.transaction():
            self.db.executemany(_UPSERT, rows)

    def forget_alarm(self, alarm_id: str) -> None:
        """Delete it, unless anybody was told."""
        with self.transaction():
            if not self._one("SELECT told FROM alarms WHERE id = ?", alarm_id):
                self.set_cursor(_LAST_EVENT, str(self.last_event()))
                self._write("DELETE FROM events WHERE alarm_id = ?", alarm_id)
                self._write("DELETE FROM alarms WHERE id = ?", alarm_id)

    def alarm(self, alarm_id: str) -> Alarm | None:
        return next(iter(self._alarms("id = ?", alarm_id)), None)

    def incident(self, incident_id: str) -> list[Alarm]:
        return self._alarms("incident = ?", incident_id)

    def alarms(
        self,
        instrument: str | None = None,
        start: float = -inf,
        end: float = inf,
        *,
        open_only: bool = False,
    ) -> list[Alarm]:
        """The alarms that were open at some time from `start` to `end`, oldest first."""
        where = "raised_at <= ?1 AND (cleared_at IS NULL OR cleared_at >= ?2)"
        where += " AND ?3 IS NULL" if instrument is None else " AND instrument = ?3"
        where += " AND cleared_at IS NULL" if open_only else ""
        return self._alarms(f"{where} ORDER BY raised_at, rowid", end, start, instrument)

    def events(self, alarm_id: str) -> list[tuple[float, str, Alarm]]:
        """When an alarm was raised, escalated and cleared, by the wall clock."""
        query = "SELECT at, name, alarm FROM events WHERE alarm_id = ? AND name != 'updated'"
        rows = self.db.execute(f"{query} ORDER BY id", [alarm_id])
        return [(at, name, decode(alarm, None)) for at, name, alarm in rows]

    def last_event(self) -> int:
        return max(self._one("SELECT max(id) FROM events") or 0, int(self.cursor(_LAST_EVENT) or 0))

    def events_after(self, rowid: int, limit: int) -> list[tuple[int, str, Alarm]]:
        """Events in order, up to the first whose explanation is about to come."""
        query = """
            SELECT explaining, events.id, name, events.alarm, explanation
            FROM events JOIN alarms ON alarms.id = alarm_id
            WHERE events.id > ? ORDER BY events.id LIMIT ?
        """
        rows = self.db.execute(query, (rowid, limit)).fetchall()
        ready = takewhile(lambda row: not row[0], rows)
        return [(number, name, decode(*alarm)) for _, number, name, *alarm in ready]

    def unexplained(self, limit: int) -> list[Alarm]:
        """Behaviour alarms with no explanation yet; first those that people are waiting for."""
        order = "told DESC, cleared_at IS NOT NULL, rowid"
        return self._alarms(f"explaining ORDER BY {order} LIMIT ?", limit)

    def explain(
        self, alarm_id: str, base_value: float | None, attributions: Mapping[str, float] | None
    ) -> None:
        """Keep an alarm's explanation; None says that it will have none."""
        explanation = json.dumps({"base_value": base_value, "attributions": attributions})
        update = "UPDATE alarms SET explanation = ?, explaining = 0 WHERE id = ?"
        self._write(update, explanation, alarm_id)

    def _alarms(self, where: str, *values: object) -> list[Alarm]:
        rows = self.db.execute(f"SELECT alarm, explanation FROM alarms WHERE {where}", values)
        return [decode(*row) for row in rows]
