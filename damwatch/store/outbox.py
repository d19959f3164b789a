"""Who has been told of what, and what is still to be sent."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from damwatch.records import Alarm
from damwatch.store.alarms import Alarms, decode, encode

_JOINED = "alarms JOIN outbox ON alarms.id = alarm_id"


class Notice(NamedTuple):
    """One message for one receiver."""

    id: str  # the same at every attempt, so that the receiver can tell a repeat
    receiver: str
    event: str
    alarm: Alarm


class Owed(NamedTuple):
    """A notice that is yet to be sent."""

    notice: str
    alarm: str
    incident: str
    event: str
    explaining: bool = False
    error: str | None = None  # of the last attempt


class Delivery(NamedTuple):
    receiver: str
    event: str
    queued: float
    sent: float | None
    error: str | None  # of the last attempt that failed


class Outbox(Alarms):
    def told(self, alarm_id: str) -> bool:
        return bool(self._one("SELECT told FROM alarms WHERE id = ?", alarm_id))

    def heard(self, alarm_id: str) -> dict[str, float]:
        """The receivers that were paged about an alarm, each with the last time."""
        # The last row's time is not the greatest, if the clock was set back.
        query = "SELECT receiver, queued, max(id) FROM outbox WHERE alarm_id = ? GROUP BY receiver"
        return {receiver: queued for receiver, queued, _ in self.db.execute(query, [alarm_id])}

    def heard_of_incident(self, incident: str) -> dict[str, float]:
        """As `heard`, for any of an incident's alarms."""
        query = f"SELECT receiver, queued, max(outbox.id) FROM {_JOINED} WHERE incident = ?"
        rows = self.db.execute(f"{query} GROUP BY receiver", [incident])
        return {receiver: queued for receiver, queued, _ in rows}

    def follows(self, receiver: str, incident: str) -> bool:
        """Whether it was paged about an alarm of the incident that is still open."""
        query = f"SELECT 1 FROM {_JOINED} WHERE incident = ? AND receiver = ? AND cleared_at ISNULL"
        return bool(self._one(f"{query} LIMIT 1", incident, receiver))

    def known_as(self, notice: Notice) -> list[str]:
        """The ids that the notice's incident had in the earlier notices to its receiver."""
        query = f"""
            SELECT DISTINCT coalesce(json_extract(outbox.alarm, '$.incident'), alarm_id)
            FROM {_JOINED} WHERE incident = ?1 AND receiver = ?2 AND outbox.id <
                coalesce((SELECT id FROM outbox WHERE notice = ?3 AND receiver = ?2), 9e99)
        """
        values = notice.alarm.incident, notice.receiver, notice.id
        return [name for (name,) in self.db.execute(query, values)]

    def deliveries(self, alarm_id: str) -> list[Delivery]:
        query = f"SELECT {', '.join(Delivery._fields)} FROM outbox WHERE alarm_id = ? ORDER BY id"
        return [Delivery(*row) for row in self.db.execute(query, [alarm_id])]

    def mark_told(self, alarm_id: str) -> None:
        self._write("UPDATE alarms SET told = 1, held = NULL WHERE id = ?", alarm_id)

    def hold(self, alarm_id: str, event: str | None) -> None:
        """Keep an event back until its import is scored; None forgets it."""
        self._write("UPDATE alarms SET held = ? WHERE id = ?", event, alarm_id)

    def held(self) -> list[tuple[str, Alarm]]:
        query = "SELECT held, alarm, explanation FROM alarms WHERE held IS NOT NULL"
        return [(event, decode(*alarm)) for event, *alarm in self.db.execute(query)]

    def queue(self, notices: Iterable[Notice], *, now: float) -> None:
        insert = "INSERT OR IGNORE INTO outbox VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, NULL)"
        rows = [(n.id, n.receiver, n.event, n.alarm.id, encode(n.alarm), now) for n in notices]
        with self.transaction():
            self.db.executemany(insert, rows)

    def unsent(self, receiver: str) -> list[Owed]:
        """Oldest first."""
        query = """
            SELECT notice, alarm_id, incident, event, explaining, error
            FROM outbox INDEXED BY outbox_unsent JOIN alarms ON alarms.id = alarm_id
            WHERE receiver = ? AND sent IS NULL ORDER BY outbox.id
        """
        return [Owed(*row) for row in self.db.execute(query, [receiver])]

    def notice(self, notice_id: str, receiver: str) -> Notice:
        """An unsent one, with the alarm as it then stood, but in its present incident."""
        query = f"""
            SELECT event, incident, outbox.alarm, explanation FROM {_JOINED}
            WHERE notice = ? AND receiver = ?
        """
        [(event, incident, *alarm)] = self.db.execute(query, (notice_id, receiver))
        return Notice(notice_id, receiver, event, replace(decode(*alarm), incident=incident))

    def mark_sent(self, notice_id: str, receiver: str, *, now: float) -> None:
        """Of its copy of the alarm only the incident stays. The alarm's events keep the rest."""
        short = "json_object('incident', json_extract(alarm, '$.incident'))"
        update = f"UPDATE outbox SET sent = ?, alarm = {short} WHERE notice = ? AND receiver = ?"
        self._write(update, now, notice_id, receiver)

    def mark_failed(self, notice_id: str, receiver: str, error: str) -> None:
        update = "UPDATE outbox SET error = ? WHERE notice = ? AND receiver = ?"
        self._write(update, error, notice_id, receiver)
