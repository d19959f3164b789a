"""What an engineer has decided, and the audit trail that says who and when."""

import json
from math import inf
from typing import Any, NamedTuple

from damwatch.records import Exclusion, Offset
from damwatch.store.database import Database


class Act(NamedTuple):
    at: float
    who: str
    act: str
    subject: str
    detail: dict[str, Any]

    @property
    def words(self) -> str:
        """The reason or the comment that came with it."""
        return self.detail.get("reason") or self.detail.get("comment", "")


class Audit(Database):
    def record(
        self, act: str, subject: str, detail: dict[str, Any], *, who: str, now: float
    ) -> None:
        """Add to the trail. Call it within the transaction that makes the change."""
        values = now, who, act, subject, json.dumps(detail)
        self._write("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)", *values)

    def audit(self, subject: str | None = None, start: float = -inf, end: float = inf) -> list[Act]:
        """Oldest first. The subject of an act on an alarm is the alarm's id."""
        where = ("? IS NULL" if subject is None else "subject = ?") + " AND at BETWEEN ? AND ?"
        query = f"SELECT at, who, act, subject, detail FROM audit WHERE {where} ORDER BY id"
        rows = self.db.execute(query, (subject, start, end))
        return [Act._make([*row, json.loads(detail)]) for *row, detail in rows]

    def revision(self) -> int:
        """A number that grows with every audited change."""
        return self._one("SELECT max(id) FROM audit") or 0


class EngineerRecords(Audit):
    def offsets(self) -> list[Offset]:
        rows = self.db.execute("SELECT * FROM offsets ORDER BY since, rowid")
        return [Offset(*row) for row in rows]

    def add_offset(self, offset: Offset, *, who: str, reason: str, now: float) -> None:
        detail = {"since": offset.since, "amount": offset.amount, "reason": reason}
        with self.transaction():
            self._write("INSERT INTO offsets VALUES (?, ?, ?)", *offset)
            self.record("offset", offset.instrument, detail, who=who, now=now)

    def exclusions(self) -> list[Exclusion]:
        rows = self.db.execute("SELECT * FROM exclusions ORDER BY start, rowid")
        return [Exclusion(*row) for row in rows]

    def add_exclusion(self, exclusion: Exclusion, *, who: str, reason: str, now: float) -> None:
        detail = {"start": exclusion.start, "end": exclusion.end, "reason": reason}
        with self.transaction():
            self._write("INSERT INTO exclusions VALUES (?, ?, ?)", *exclusion)
            self.record("exclude", exclusion.name, detail, who=who, now=now)
