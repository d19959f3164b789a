"""One change to the readings, within a transaction: its rows, its claims, and what it came to.

`claims` holds all that is needed to work a status out again, as runs of reading ids, so that a
growing file which is imported daily adds one row a day. A logger's own row needs no claim.
"""

import sqlite3
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import inf
from operator import itemgetter

from damwatch.records import Status
from damwatch.store.database import insert
from damwatch.store.slots import Claim, Row, Slot, Validity

Value = tuple[str, float, float]  # channel, time, value
Key = tuple[str, float]
Step = tuple[int, int, int]  # the last reading before a claim, the claim's id, and its kind

_ROW = "SELECT id, value, act, status FROM readings"
_COUNTING = f"{_ROW} WHERE channel = ? AND time = ? AND NOT status LIMIT 1"
_SUPERSEDED = f"{_ROW} INDEXED BY readings_superseded WHERE channel = ? AND time = ? AND status"
_NEXT = """
    SELECT time, id, value, act, status FROM readings WHERE channel = ? AND time >= ?
    ORDER BY time LIMIT 1
"""
_INSERT = "INSERT INTO readings (channel, time, value, received, imported, act, status)"
_OF_AN_ACT = """
    SELECT channel, time, id, value, act, status FROM (
        SELECT DISTINCT channel, time FROM claims
        JOIN readings ON readings.id BETWEEN first AND last WHERE claims.act = ?
    ) JOIN readings USING (channel, time) ORDER BY channel, time
"""
_IN_FORCE = """
    SELECT first, last, after, id, kind FROM claims WHERE last >= ? AND first <= ?
    AND NOT EXISTS (SELECT 1 FROM undone WHERE act = claims.act) ORDER BY id DESC
"""


@dataclass
class Effect:
    stored: int = 0  # new rows, conflicts included
    duplicates: int = 0
    conflicts: int = 0
    ignored: int = 0  # duplicates of a value that is void or replaced, and stays so
    restored: int = 0  # older rows that count again
    removed: int = 0  # older rows that no longer count
    # For each channel, the first and last time of the removed.
    periods: dict[str, tuple[float, float]] = field(default_factory=dict)


class Edit:
    def __init__(
        self,
        db: sqlite3.Connection,
        is_valid: Validity,
        now: float,
        act: int | None = None,
        imported: bool = False,
    ) -> None:
        self.effect = Effect()
        self._db, self._is_valid, self.act = db, is_valid, act
        self._origin = now, int(imported), act
        self._older = self._last = self._last_reading()
        self._claims: list[list[int]] = []
        self._flipped: dict[int, tuple[Key, bool]] = {}  # older rows, and whether each now counts
        # Finding the row that counts takes a scan of its time, which may have thousands.
        self._counting: dict[Key, list[tuple]] = {}

    def offer(self, values: Sequence[Value]) -> None:
        self._take(values, Claim.OFFER)

    def replace(self, values: Sequence[Value]) -> None:
        """Of several values for one time, the first valid one counts, as on an empty store."""
        chosen: dict[Key, Value] = {}
        for value in values:
            held = chosen.setdefault(value[:2], value)
            if held is not value and self._is_valid(value[2]) and not self._is_valid(held[2]):
                chosen[value[:2]] = value
        self._take(chosen.values(), Claim.REPLACE)
        self._take((value for value in values if chosen[value[:2]] is not value), Claim.OFFER)

    def mark(self, claim: Claim, ids: Iterable[int]) -> None:
        """Void or accept stored rows."""
        for rowid in ids:
            self._note(claim, rowid, rowid)
        self._save_claims()
        self.replay(self.act)

    def replay(self, act: int | None) -> None:
        """Work out every status again, at each time of which that act claims a row."""
        table = self._db.execute(_OF_AN_ACT, [act]).fetchall()
        steps = self._steps(sorted(row[2] for row in table))
        for key, group in groupby(table, itemgetter(0, 1)):
            rows = [Row(*row[2:]) for row in group]
            before = [(row, row.status) for row in rows]
            events = [(step, row) for row in rows for step in steps(row)]
            for row in rows:
                row.status = Status.UNDONE
            slot = Slot(rows, self._is_valid)
            for (_, _, claim), row in sorted(events, key=lambda event: (event[0], event[1].id)):
                slot.apply(claim, row)
            self._update(key, before)

    def finish(self) -> dict[str, float]:
        """Complete the effect, and return from when each channel must be judged again."""
        effect, changed = self.effect, dict[str, float]()
        for (channel, time), counts in self._flipped.values():
            changed[channel] = min(time, changed.get(channel, time))
            effect.restored += counts
            if not counts:
                first, last = effect.periods.get(channel, (time, time))
                effect.periods[channel] = min(first, time), max(last, time)
                effect.removed += 1
        return changed

    def _take(self, values: Iterable[Value], claim: Claim) -> None:
        """Most values are the first for their time, or repeat it. Those need no rules."""
        fresh: list[Value] = []
        empty: dict[str, tuple[float, float]] = {}  # of each channel, a period with no row
        for value in values:
            channel, time, number = value
            after, before = empty.get(channel, (-inf, -inf))
            if not after < time < before:
                if time <= after:
                    self._insert(fresh, claim)
                found = self._db.execute(_NEXT, (channel, time)).fetchall()
                before, rowid, stored, act, status = found[0] if found else (inf, 0, 0, 0, 0)
                if before == time:
                    self._insert(fresh, claim)
                    if stored != number or status or claim != Claim.OFFER:
                        self._claim(claim, *value)
                    else:
                        self.effect.duplicates += 1
                        self._note_row(claim, rowid, act)
                    continue
            empty[channel] = time, before
            fresh.append(value)
        self._insert(fresh, claim)
        self._save_claims()

    def _insert(self, fresh: list[Value], claim: Claim) -> None:
        """Store values whose times have no row, and empty the list."""
        if fresh:
            rest, first = (*self._origin, 0), self._last + 1
            for at in range(0, len(fresh), 4096):
                insert(self._db, _INSERT, [value + rest for value in fresh[at : at + 4096]])
            self._last += len(fresh)
            self.effect.stored += len(fresh)
            if self.act:
                self._note(claim, first, self._last)
            fresh.clear()

    def _claim(self, claim: Claim, channel: str, time: float, number: float) -> None:
        key, value = (channel, time), number if number == number else None
        known = self._counting.get(key)
        found = self._db.execute(_COUNTING, key).fetchall() if known is None else known.copy()
        if claim != Claim.OFFER:
            found += self._db.execute(_SUPERSEDED, key).fetchall()
        else:
            found += self._db.execute(f"{_SUPERSEDED} AND value IS ?", (*key, value)).fetchall()
        slot = Slot((Row(*each) for each in found), self._is_valid)
        before = [(row, row.status) for row in slot.rows.values()]
        if row := slot.rows.get(value):
            slot.apply(claim, row)
            self.effect.duplicates += 1
            self.effect.ignored += row.status in (Status.VOID, Status.REPLACED)
        else:
            slot.apply(claim, row := Row(self._last + 1, value, self.act, Status.UNDONE))
            insert(self._db, _INSERT, [(*key, value, *self._origin, int(row.status))])
            self._last += 1
            self.effect.stored += 1
            self.effect.conflicts += row.status == Status.CONFLICT
        self._note_row(claim, row.id, row.act)
        self._update(key, before)
        self._counting[key] = [(c.id, c.value, c.act, c.status)] if (c := slot.counting) else []

    def _note_row(self, claim: Claim, rowid: int, act: int | None) -> None:
        if act or claim != Claim.OFFER:  # nobody can undo what a logger sent first
            self._note(claim, rowid, rowid)

    def _note(self, claim: Claim, first: int, last: int) -> None:
        run = self._claims[-1] if self._claims and self.act else None
        if run and run[0] == claim and run[2] == first - 1:
            run[2] = last
        else:
            self._claims.append([int(claim), first, last, self._last])

    def _save_claims(self) -> None:
        """A logger's claim on a row is kept once, however often it repeats the value."""
        rows = [(None, self.act, *claim) for claim in self._claims]
        insert(self._db, "INSERT OR IGNORE INTO claims", rows)
        self._claims.clear()

    def _steps(self, ids: list[int]) -> "_Steps":
        claims = self._db.execute(_IN_FORCE, (ids[0], ids[-1])) if ids else ()
        return _Steps(ids, claims)

    def _update(self, key: Key, before: Iterable[tuple[Row, int]]) -> None:
        for row, was in before:
            if row.status == was:
                continue
            update = "UPDATE readings SET status = ? WHERE id = ?"
            self._db.execute(update, (int(row.status), row.id))
            flips = row.id <= self._older and Status.COUNTS in (was, row.status)
            if flips and not self._flipped.pop(row.id, None):
                self._flipped[row.id] = key, row.status == Status.COUNTS

    def _last_reading(self) -> int:
        return self._db.execute("SELECT coalesce(max(id), 0) FROM readings").fetchall()[0][0]


class _Steps:
    """The claims on some rows. Of a row's offers only the first can have any effect."""

    def __init__(self, ids: list[int], newest_first: Iterable[tuple[int, ...]]) -> None:
        self._ids = ids
        self._offers: list[Step | None] = [None] * len(ids)
        self._others: dict[int, list[Step]] = defaultdict(list)
        for first, last, after, number, kind in newest_first:
            low, high, step = (
                bisect_left(ids, first),
                bisect_right(ids, last),
                (after, number, kind),
            )
            if kind == Claim.OFFER:
                self._offers[low:high] = [step] * (high - low)
            else:
                for rowid in ids[low:high]:
                    self._others[rowid].append(step)

    def __call__(self, row: Row) -> list[Step]:
        offer = (
            self._offers[bisect_left(self._ids, row.id)] if row.act else (row.id, 0, Claim.OFFER)
        )
        return [*filter(None, [offer]), *self._others.get(row.id, ())]
