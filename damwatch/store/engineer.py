"""What an engineer has decided, and the audit trail that says who and when."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from damwatch.records import Exclusion, Offset
from damwatch.store.changes import Changes
from damwatch.store.database import Database

ACTS = """
    SELECT at, who, audit.act, subject, detail, id, undone.line
    FROM audit LEFT JOIN undone ON undone.act = id
"""
_IN_FORCE = "act NOT IN (SELECT act FROM undone)"


class Act(NamedTuple):
    at: float
    who: str
    act: str
    subject: str
    detail: dict[str, Any]
    id: int = 0
    undone: int | None = None  # the line that has undone it

    @property
    def words(self) -> str:
        """The reason or the comment that came with it."""
        return self.detail.get("reason") or self.detail.get("comment", "")

    @property
    def period(self) -> tuple[float, float]:
        """The times of the readings that an amendment is about."""
        detail = self.detail
        if "time" in detail:
            return detail["time"], detail["time"]
        return detail.get("start", detail.get("since", inf)), detail.get("end", inf)

    @property
    def names(self) -> set[str]:
        """All that it is about: its subject, an alarm's instrument, an import's channels."""
        return {
            self.subject,
            self.detail.get("instrument", self.subject),
            *self.detail.get("channels", ()),
        }


class QuestionedEntry(NamedTuple):
    """An entry that was questioned, with no answer yet."""

    channel: str
    time: float
    value: float
    who: str
    at: float


def as_acts(db: sqlite3.Connection, rows: Iterable[Sequence[Any]]) -> list[Act]:
    """From rows of `ACTS`. What has been renamed since a line was written has its new name."""
    acts = [Act._make([*row[:4], json.loads(row[4]), *row[5:]]) for row in rows]
    for line, old, new in _renames(db):
        acts = [_renamed(act, old, new) if act.id < line else act for act in acts]
    return acts


def former_names(db: sqlite3.Connection, name: str | None) -> str:
    """A name and those that it had before, as a JSON list."""
    names = {name}
    for _, old, new in reversed(_renames(db)):
        names |= {old} if new in names else set()
    return json.dumps(list(names))


def _renames(db: sqlite3.Connection) -> list[tuple[int, str, str]]:
    query = "SELECT id, json_extract(detail, '$.was'), subject FROM audit WHERE act = 'rename'"
    return db.execute(f"{query} ORDER BY id").fetchall()


def _renamed(act: Act, old: str, new: str) -> Act:
    if old not in act.names and old not in act.detail.get("periods", ()):
        return act
    names, detail = {old: new}, act.detail.copy()
    if "instrument" in detail:
        detail["instrument"] = names.get(detail["instrument"], detail["instrument"])
    if "channels" in detail:
        detail["channels"] = [names.get(channel, channel) for channel in detail["channels"]]
    if "periods" in detail:
        detail["periods"] = {names.get(name, name): at for name, at in detail["periods"].items()}
    return act._replace(subject=names.get(act.subject, act.subject), detail=detail)


class Audit(Database):
    def record(
        self, act: str, subject: str, detail: dict[str, Any], *, who: str, now: float
    ) -> int:
        """Add a line, and return its id. Call it within the transaction that makes the change."""
        values = now, who, act, subject, json.dumps(detail)
        with self.transaction():
            self._write("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)", *values)
            return self.revision()

    def audit(self, subject: str | None = None, start: float = -inf, end: float = inf) -> list[Act]:
        """Oldest first. The subject of an act on an alarm is the alarm's id."""
        if subject is None:
            return self._acts("at BETWEEN ? AND ?", start, end)
        where = "subject IN (SELECT value FROM json_each(?)) AND at BETWEEN ? AND ?"
        acts = self._acts(where, former_names(self.db, subject), start, end)
        return [act for act in acts if act.subject == subject]

    def act(self, line: int) -> Act | None:
        return next(iter(self._acts("id = ?", line)), None) if abs(line) < 2**63 else None

    def acts_of_kind(self, *kinds: str) -> list[Act]:
        return self._acts("audit.act IN (SELECT value FROM json_each(?))", json.dumps(kinds))

    def revision(self) -> int:
        """A number that grows with every audited change."""
        return self._one("SELECT max(id) FROM audit") or 0

    def _acts(self, where: str, *values: object) -> list[Act]:
        return as_acts(self.db, self.db.execute(f"{ACTS} WHERE {where} ORDER BY id", values))


class EngineerRecords(Audit, Changes):
    def offsets(self, *, of_act: int | None = None) -> list[Offset]:
        """Those in force; or the one of an audit line, in force or not."""
        where = f"?1 IS NULL AND {_IN_FORCE} OR act = ?1"
        query = f"SELECT instrument, since, amount FROM offsets WHERE {where} ORDER BY since, rowid"
        return [Offset(*row) for row in self.db.execute(query, [of_act])]

    def add_offset(self, offset: Offset, *, who: str, reason: str, now: float) -> int:
        detail = {"since": offset.since, "amount": offset.amount, "reason": reason}
        with self.transaction():
            line = self.record("offset", offset.instrument, detail, who=who, now=now)
            self._write("INSERT INTO offsets VALUES (?, ?, ?, ?)", *offset, line)
            self.add_change(offset.instrument, offset.since)
        return line

    def exclusions(self) -> list[Exclusion]:
        """Those in force."""
        query = f'SELECT name, start, "end" FROM exclusions WHERE {_IN_FORCE} ORDER BY start, rowid'
        return [Exclusion(*row) for row in self.db.execute(query)]

    def add_exclusion(self, exclusion: Exclusion, *, who: str, reason: str, now: float) -> int:
        detail = {"start": exclusion.start, "end": exclusion.end, "reason": reason}
        with self.transaction():
            line = self.record("exclude", exclusion.name, detail, who=who, now=now)
            self._write("INSERT INTO exclusions VALUES (?, ?, ?, ?)", *exclusion, line)
        return line

    def set_undone(self, act: int, line: int | None) -> None:
        """`line` is the undo that takes the act out of force; None puts it back."""
        if line is None:
            self._write("DELETE FROM undone WHERE act = ?", act)
        else:
            self._write("INSERT INTO undone VALUES (?, ?)", act, line)

    def unconfirmed(self) -> list[QuestionedEntry]:
        return [QuestionedEntry(*row) for row in self.db.execute("SELECT * FROM unconfirmed")]

    def set_unconfirmed(
        self, channel: str, time: float, value: float, *, who: str, now: float
    ) -> None:
        """It keeps the time of the first question, so that more entries cannot defer its alarm."""
        upsert = """
            INSERT INTO unconfirmed VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT DO UPDATE SET time = ?2, value = ?3, who = ?4
        """
        self._write(upsert, channel, time, value, who, now)

    def drop_unconfirmed(self, channel: str) -> None:
        self._write("DELETE FROM unconfirmed WHERE channel = ?", channel)

    def replace_versions(self, instrument: str, versions: Mapping[str, str]) -> None:
        """Wherever an old version has served, its refit does."""
        for role in "active", "baseline":
            update = f"UPDATE tenures SET {role} = ? WHERE instrument = ? AND {role} = ?"
            for old, new in versions.items():
                self._write(update, new, instrument, old)

    def refits(self) -> dict[str, str]:
        """For each version that was refitted on a mended record, the one that now stands for it."""
        found: dict[str, str] = {}
        for act in self.acts_of_kind("refit"):
            versions = act.detail["versions"]
            found = {old: versions.get(new, new) for old, new in found.items()} | versions
        return {old: new for old, new in found.items() if old != new}
