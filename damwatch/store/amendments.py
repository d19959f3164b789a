"""An engineer's changes to the record. Each is a line of the audit trail, and can be undone.

Undoing a line leaves the record as it would be if that line had never been made.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from damwatch.records import Reading, Status
from damwatch.store.edit import Edit, Effect
from damwatch.store.engineer import Act, EngineerRecords
from damwatch.store.readings import Readings, as_values
from damwatch.store.slots import Claim, Validity

MENDING = ("replace", "correct", "void", "accept", "offset", "exclude")
UNDOABLE = ("import", "enter", *MENDING)


@dataclass
class Amendments:
    """Made in one person's name, at one time."""

    store: "Amendable"
    is_valid: Validity
    who: str
    now: float

    def add(
        self, act: str, subject: str, detail: dict[str, Any], readings: Iterable[Reading]
    ) -> Effect:
        """`act` is import or enter; or replace or correct, whose values supersede the stored."""
        values = as_values(readings)
        with self._line(act, subject, detail, act in ("import", "replace")) as edit:
            (edit.replace if act in ("replace", "correct") else edit.offer)(values)
        return edit.effect

    def void(
        self, channel: str, start: float, end: float, subject: str, detail: dict[str, Any]
    ) -> Effect:
        """Every value now stored for the period. Another value that comes later does count."""
        with self._line("void", subject, detail) as edit:
            rows = self.store.readings(channel, start, end, everything=True)
            edit.mark(Claim.VOID, (row.id for row in rows))
        return edit.effect

    def accept(self, readings: Iterable[Reading], subject: str, detail: dict[str, Any]) -> Effect:
        """These stored readings count, in place of the others for their times."""
        with self._line("accept", subject, detail) as edit:
            edit.mark(Claim.ACCEPT, (reading.id for reading in readings))
        return edit.effect

    def undo(self, line: Act, reason: str) -> Effect:
        """Undoing an undo puts the first line in force again."""
        store, first = self.store, self.store.original(line)
        detail = {"line": line.id, "original": first.id, "act": first.act, "reason": reason}
        detail |= {"restores": bool(first.undone), "channels": first.detail.get("channels", [])}
        with self._line("undo", first.subject, detail) as edit:
            store.set_undone(first.id, None if first.undone else edit.act)
            edit.replay(first.id)
            for offset in store.offsets(of_act=first.id):
                store.add_change(offset.instrument, offset.since)
        return edit.effect

    @contextmanager
    def _line(
        self, act: str, subject: str, detail: dict[str, Any], imported: bool = False
    ) -> Iterator[Edit]:
        """The line is written last, since it states the effect and can never be changed."""
        store = self.store
        with store.transaction():
            edit = Edit(store.db, self.is_valid, self.now, store.revision() + 1, imported)
            yield edit
            store.add_changes(edit.finish())
            effect = {key: value for key, value in vars(edit.effect).items() if value}
            store.record(act, subject, detail | effect, who=self.who, now=self.now)


class Amendable(Readings, EngineerRecords):
    def original(self, line: Act) -> Act:
        """The amendment that a line is, or that it undoes or restores."""
        return self.act(line.detail["original"]) or line if line.act == "undo" else line

    def still_counting(self, act: int) -> int:
        """How many of the readings that an act brought or chose count now."""
        query = f"""
            SELECT count(DISTINCT readings.id) FROM claims
            JOIN readings ON readings.id BETWEEN first AND last
            WHERE claims.act = ? AND kind IN ({Claim.OFFER:d}, {Claim.REPLACE:d})
            AND status = {Status.COUNTS:d}
        """
        return self._one(query, act)
