"""Raw readings in the order they came, and the input that was refused."""

from collections.abc import Iterable, Sequence
from itertools import chain
from math import inf, nan
from typing import NamedTuple

from damwatch.records import Reading, Reject, Status
from damwatch.store.changes import Changes
from damwatch.store.database import Database
from damwatch.store.edit import Edit, Value
from damwatch.store.slots import Validity

MAX_REJECTS = 10_000
MAX_REJECT_LENGTH = 2_000

IN_CONFLICT = f"status = {Status.CONFLICT:d}"  # spelt as in its index
_SET_ORIGIN = "UPDATE readings SET origin = ? WHERE channel = ? AND time = ? AND +id > ?"
# Hops along the index from one channel to the next, where DISTINCT would read all of it.
_CHANNELS = """
    WITH RECURSIVE channels (name) AS (
        SELECT min(channel) FROM readings
        UNION ALL
        SELECT (SELECT min(channel) FROM readings WHERE channel > name)
        FROM channels WHERE name IS NOT NULL
    )
    SELECT name, (SELECT max(time) FROM readings WHERE channel = name)
    FROM channels WHERE name IS NOT NULL
"""


class Added(NamedTuple):
    stored: int  # conflicts included
    duplicates: int
    conflicts: int


class Readings(Changes):
    def add(
        self,
        readings: Iterable[Reading],
        rejects: Iterable[Reject] = (),
        *,
        now: float,
        imported: bool = False,
        cursor: tuple[str, str] | None = None,
        is_valid: Validity | None = None,
    ) -> Added:
        """Store what a source sent, in one transaction. The first valid value of a time counts.

        `is_valid` is the site's own, where its settings may list other error codes.
        """
        readings = list(readings)
        with self.transaction():
            before = self.last_reading()
            edit = Edit(self.db, is_valid or _default_validity(), now, imported=imported)
            edit.offer(as_values(readings))
            marks = ((r.origin, r.channel, round(r.time, 3), before) for r in readings if r.origin)
            self.db.executemany(_SET_ORIGIN, marks)
            self.add_changes(edit.finish())
            self._add_rejects(list(rejects)[-MAX_REJECTS:], now)
            if cursor:
                self.set_cursor(*cursor)
        return Added(edit.effect.stored, edit.effect.duplicates, edit.effect.conflicts)

    def last_reading(self) -> int:
        """The id of the reading that came last."""
        return self._one("SELECT max(id) FROM readings") or 0

    def channels(self) -> dict[str, float]:
        """Every channel that has readings, with the time of its newest."""
        return dict(self.db.execute(_CHANNELS))

    def newest_time(self) -> float | None:
        return max(self.channels().values(), default=None)

    def readings(
        self, channel: str, start: float = -inf, end: float = inf, *, everything: bool = False
    ) -> list[Reading]:
        """A channel's counting readings, or all, by time; `start` and `end` included."""
        where = "channel = ? AND time BETWEEN ? AND ? AND (? OR NOT status) ORDER BY time, id"
        return select(self, where, channel, start, end, everything)

    def superseded(
        self, channel: str, start: float = -inf, end: float = inf, limit: int = -1
    ) -> list[Reading]:
        """The readings that do not count, newest first."""
        where = "channel = ? AND time BETWEEN ? AND ? AND status ORDER BY time DESC LIMIT ?"
        return select(self, where, channel, start, end, limit)

    def conflicts(
        self, channel: str, start: float = -inf, end: float = inf, limit: int = -1
    ) -> list[Reading]:
        """The latest values that came second and that nobody has ruled on, by time."""
        where = f"channel = ? AND time BETWEEN ? AND ? AND {IN_CONFLICT}"
        order = "ORDER BY time DESC, id DESC LIMIT ?"
        return select(self, f"{where} {order}", channel, start, end, limit)[::-1]

    def count(self, channel: str, up_to: int) -> int:
        counting = "SELECT 1 FROM readings WHERE channel = ? AND NOT status LIMIT ?"
        return self._one(f"SELECT count(*) FROM ({counting})", channel, up_to)

    def extent(self, channel: str, outside: Sequence[Sequence[float]] = ()) -> tuple[int, float]:
        """How many readings count outside some periods, and the time from the first to the last."""
        query = f"""
            SELECT count(*), coalesce(max(time) - min(time), 0) FROM readings
            WHERE channel = ? AND NOT status {"AND time NOT BETWEEN ? AND ? " * len(outside)}
        """
        return self.db.execute(query, [channel, *chain(*outside)]).fetchall()[0]

    def conflict_counts(self) -> dict[str, int]:
        query = f"SELECT channel, count(*) FROM readings WHERE {IN_CONFLICT} GROUP BY channel"
        return dict(self.db.execute(query))

    def newest_reading(self, channel: str, end: float = inf) -> Reading | None:
        where = "channel = ? AND time <= ? AND NOT status ORDER BY time DESC LIMIT 1"
        return next(iter(select(self, where, channel, end)), None)

    def oldest_reading(self, channel: str, start: float = -inf) -> Reading | None:
        where = "channel = ? AND time >= ? AND NOT status ORDER BY time LIMIT 1"
        return next(iter(select(self, where, channel, start)), None)

    def readings_after(self, rowid: int, limit: int) -> list[Reading]:
        return select(self, "id > ? ORDER BY id LIMIT ?", rowid, limit)

    def rejects(self, limit: int = MAX_REJECTS) -> list[tuple[float, Reject]]:
        """The latest rejects, newest first, each with when it came."""
        query = "SELECT received, origin, content, reason FROM rejects ORDER BY id DESC LIMIT ?"
        return [(received, Reject(*row)) for received, *row in self.db.execute(query, [limit])]

    def _add_rejects(self, rejects: list[Reject], now: float) -> None:
        if rejects:
            rows = [
                (now, *map(_storable, reject[:3]), *(reject.misdated or (None,) * 3)[:3])
                for reject in rejects
            ]
            self.db.executemany("INSERT INTO rejects VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)
            newest = self._one("SELECT max(id) FROM rejects")
            self.db.execute("DELETE FROM rejects WHERE id <= ?", [newest - MAX_REJECTS])


def select(store: Database, where: str, *values: object) -> list[Reading]:
    columns = "channel, time, value, id, received, imported, status, act, origin"
    rows = store.db.execute(f"SELECT {columns} FROM readings WHERE {where}", values)
    new = tuple.__new__  # three times as fast as `Reading(...)`
    return [
        new(Reading, (name, time, nan if v is None else v, n, at, file > 0, status, act, by))
        for name, time, v, n, at, file, status, act, by in rows.fetchall()
    ]


def as_values(readings: Iterable[Reading]) -> list[Value]:
    return [(r.channel, round(r.time, 3), float(r.value)) for r in readings]


def _default_validity() -> Validity:
    from damwatch.dam import Alarms  # pydantic is too slow to import for `--help`

    return Alarms().is_valid


def _storable(text: str) -> str:
    """JSON can spell half a surrogate pair, which UTF-8 cannot."""
    return text[:MAX_REJECT_LENGTH].encode(errors="replace").decode()
