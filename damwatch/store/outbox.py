"""Who has been told of what, and what is still to be sent."""

from collections.abc import Iterable
from typing import NamedTuple

from damwatch.records import Alarm
from damwatch.store.alarms import Alarms, decode, encode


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
            SELECT notice, alarm_id, explaining, error
            FROM outbox INDEXED BY outbox_unsent JOIN alarms ON alarms.id = alarm_id
            WHERE receiver = ? AND sent IS NULL ORDER BY outbox.id
        """
        return [Owed(*row) for row in self.db.execute(query, [receiver])]

    def notice(self, notice_id: str, receiver: str) -> Notice:
        query = """
            SELECT event, outbox.alarm, explanation FROM outbox JOIN alarms ON alarms.id = alarm_id
            WHERE notice = ? AND receiver = ?
        """
        [(event, *alarm)] = self.db.execute(query, (notice_id, receiver))
        return Notice(notice_id, receiver, event, decode(*alarm))

    def mark_sent(self, notice_id: str, receiver: str, *, now: float) -> None:
        update = "UPDATE outbox SET sent = ? WHERE notice = ? AND receiver = ?"
        self._write(update, now, notice_id, receiver)

    def mark_failed(self, notice_id: str, receiver: str, error: str) -> None:
        update = "UPDATE outbox SET error = ? WHERE notice = ? AND receiver = ?"
        self._write(update, error, notice_id, receiver)
