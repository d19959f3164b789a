"""What people have done about alarms: acknowledged, shelved, or taken out of service."""

from math import inf
from typing import Literal, NamedTuple

from damwatch.records import HOUR, Alarm
from damwatch.store.alarms import Alarms
from damwatch.store.engineer import Audit

MarkKind = Literal["acknowledge", "shelve", "out of service"]


class Mark(NamedTuple):
    kind: MarkKind
    subject: str  # an alarm's id; for out of service, an instrument
    at: float
    who: str
    words: str  # the comment or the reason
    until: float = inf

    def holds(self, now: float) -> bool:
        """A clock that is set back must not lengthen a silence."""
        return self.until == inf or self.at - HOUR <= now < self.until


class Marks(Alarms, Audit):
    def mark(self, kind: MarkKind, subject: str, now: float) -> Mark | None:
        """The mark of that kind that holds now."""
        query = "SELECT * FROM marks WHERE kind = ? AND subject = ?"
        marks = map(Mark._make, self.db.execute(query, (kind, subject)).fetchall())
        return next((mark for mark in marks if mark.holds(now)), None)

    def marks(self, kind: MarkKind) -> list[Mark]:
        """Also those that have run out, until they are lifted."""
        return [Mark(*row) for row in self.db.execute("SELECT * FROM marks WHERE kind = ?", [kind])]

    def set_mark(self, mark: Mark) -> None:
        self._write("INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?, ?, ?)", *mark)

    def drop_mark(self, kind: MarkKind, subject: str) -> None:
        self._write("DELETE FROM marks WHERE kind = ? AND subject = ?", kind, subject)

    def unanswered_since(self, alarm_id: str) -> float | None:
        return self._one("SELECT unanswered FROM alarms WHERE id = ?", alarm_id)

    def set_unanswered(self, alarm_id: str, since: float | None) -> None:
        self._write("UPDATE alarms SET unanswered = ? WHERE id = ?", since, alarm_id)

    def unanswered(self, *, cleared: bool) -> list[Alarm]:
        """The alarms that wait for an acknowledgement: the open ones, or those that are over."""
        return self._alarms("unanswered IS NOT NULL AND (cleared_at IS NOT NULL) = ?", cleared)
