"""Raw readings in the order they came, and the input that was refused."""

from collections.abc import Iterable
from math import inf, nan
from typing import NamedTuple

from damwatch.records import Reading, Reject
from damwatch.store.database import Database

MAX_REJECTS = 10_000
MAX_REJECT_LENGTH = 2_000

# A repeat leaves `status` NULL, and so is ignored: that takes half the time of INSERT ... SELECT.
# SQLite keeps NaN as NULL, and `IS` finds one NULL equal to another.
_INSERT = """
    INSERT OR IGNORE INTO readings (channel, time, value, received, imported, status)
    VALUES (?1, ?2, ?3, ?4, ?5, (
        SELECT CASE WHEN max(value IS ?3) THEN NULL ELSE count(*) > 0 END
        FROM readings WHERE channel = ?1 AND time = ?2
    ))
"""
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


class Readings(Database):
    def add(
        self,
        readings: Iterable[Reading],
        rejects: Iterable[Reject] = (),
        *,
        now: float,
        imported: bool = False,
        cursor: tuple[str, str] | None = None,
    ) -> Added:
        """Store what is new, in one transaction. Of two values for one time, the first counts."""
        rows = [(r.channel, round(r.time, 3), float(r.value), now, int(imported)) for r in readings]
        with self.transaction():
            before = self.last_reading()
            stored = self.db.executemany(_INSERT, rows).rowcount
            conflicts = self._one("SELECT count(*) FROM readings WHERE id > ? AND status", before)
            self._add_rejects(list(rejects)[-MAX_REJECTS:], now)
            if cursor:
                self.set_cursor(*cursor)
        return Added(stored, len(rows) - stored, conflicts)

    def last_reading(self) -> int:
        """The id of the reading that came last."""
        return self._one("SELECT max(id) FROM readings") or 0

    def channels(self) -> dict[str, float]:
        """Every channel that has readings, with the time of its newest."""
        return dict(self.db.execute(_CHANNELS))

    def newest_time(self) -> float | None:
        return max(self.channels().values(), default=None)

    def readings(
        self, channel: str, start: float = -inf, end: float = inf, *, conflicts: bool = False
    ) -> list[Reading]:
        """A channel's readings by time, `start` and `end` included."""
        where = "channel = ? AND time BETWEEN ? AND ? AND (? OR NOT status) ORDER BY time, id"
        return self._readings(where, channel, start, end, conflicts)

    def newest_reading(self, channel: str, end: float = inf) -> Reading | None:
        where = "channel = ? AND time <= ? AND NOT status ORDER BY time DESC LIMIT 1"
        return next(iter(self._readings(where, channel, end)), None)

    def readings_after(self, rowid: int, limit: int) -> list[Reading]:
        return self._readings("id > ? ORDER BY id LIMIT ?", rowid, limit)

    def rejects(self, limit: int = MAX_REJECTS) -> list[tuple[float, Reject]]:
        """The latest rejects, newest first, each with when it came."""
        query = "SELECT received, origin, content, reason FROM rejects ORDER BY id DESC LIMIT ?"
        return [(received, Reject(*row)) for received, *row in self.db.execute(query, [limit])]

    def _readings(self, where: str, *values: object) -> list[Reading]:
        columns = "channel, time, value, id, received, imported, status, act"
        rows = self.db.execute(f"SELECT {columns} FROM readings WHERE {where}", values)
        return [
            Reading(channel, time, nan if value is None else value, rowid, at, file > 0, *rest)
            for channel, time, value, rowid, at, file, *rest in rows
        ]

    def _add_rejects(self, rejects: list[Reject], now: float) -> None:
        if rejects:
            rows = [
                (now, *map(_storable, reject[:3]), *(reject.misdated or (None,) * 3)[:3])
                for reject in rejects
            ]
            self.db.executemany("INSERT INTO rejects VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)
            newest = self._one("SELECT max(id) FROM rejects")
            self.db.execute("DELETE FROM rejects WHERE id <= ?", [newest - MAX_REJECTS])


def _storable(text: str) -> str:
    """JSON can spell half a surrogate pair, which UTF-8 cannot."""
    return text[:MAX_REJECT_LENGTH].encode(errors="replace").decode()
