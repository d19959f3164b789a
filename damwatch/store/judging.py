"""What the engine keeps between starts, and what it asks of the record to judge it again."""

import json
from collections.abc import Iterable, Mapping
from math import inf, nan
from typing import Any

from damwatch.records import Checkpoint, Reading, Residuals, Tenure
from damwatch.store.database import Database

_COUNTING = "FROM readings WHERE channel = ? AND NOT status AND id <= ?"


class Judging(Database):
    def states(self) -> dict[str, str]:
        return dict(self.db.execute("SELECT * FROM states"))

    def save_states(self, states: Mapping[str, str]) -> None:
        with self.transaction():
            self.db.executemany("INSERT OR REPLACE INTO states VALUES (?, ?)", states.items())

    def checkpoint(self, instrument: str, before: float = inf) -> Checkpoint | None:
        where = "instrument = ? AND time < ? ORDER BY time DESC LIMIT 1"
        rows = self.db.execute(f"SELECT * FROM checkpoints WHERE {where}", (instrument, before))
        return next(map(Checkpoint._make, rows.fetchall()), None)

    def save_checkpoints(self, checkpoints: Iterable[Checkpoint]) -> None:
        with self.transaction():
            self.db.executemany(
                "INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", checkpoints
            )

    def drop_checkpoints(self, instrument: str, after: float) -> None:
        self._write("DELETE FROM checkpoints WHERE instrument = ? AND time > ?", instrument, after)

    def residuals(self) -> list[Residuals]:
        return list(map(Residuals._make, self.db.execute("SELECT * FROM residuals")))

    def save_residuals(self, blocks: Iterable[Residuals]) -> None:
        with self.transaction():
            self.db.executemany("INSERT OR REPLACE INTO residuals VALUES (?, ?, ?)", blocks)

    def tenures(self) -> dict[str, list[Tenure]]:
        """Each instrument's, oldest first."""
        found: dict[str, list[Tenure]] = {}
        for instrument, *tenure in self.db.execute("SELECT * FROM tenures ORDER BY rowid"):
            found.setdefault(instrument, []).append(Tenure(*tenure))
        return found

    def add_tenure(self, instrument: str, tenure: Tenure) -> None:
        self._write("INSERT INTO tenures VALUES (?, ?, ?, ?, ?, ?)", instrument, *tenure)

    def model_record(self, version: str) -> dict[str, Any]:
        return json.loads(self._one("SELECT record FROM models WHERE version = ?", version))

    def pending(self) -> dict[str, tuple[float, bool]]:
        """The instruments that are still to be judged again: since when, and whether live."""
        rows = self.db.execute("SELECT * FROM pending")
        return {instrument: (since, bool(live)) for instrument, since, live in rows}

    def set_pending(self, pending: Mapping[str, tuple[float, bool]]) -> None:
        with self.transaction():
            self.db.execute("DELETE FROM pending")
            rows = [(instrument, *each) for instrument, each in pending.items()]
            self.db.executemany("INSERT INTO pending VALUES (?, ?, ?)", rows)

    def time_after(self, channel: str, time: float, count: int, last: int) -> float:
        """The time of the reading that is `count` after a time, among those up to the id `last`."""
        query = f"SELECT time {_COUNTING} AND time > ? ORDER BY time LIMIT 1 OFFSET ?"
        found = self._one(query, channel, last, time, count - 1)
        return inf if found is None else found

    def time_until(self, channel: str, time: float, count: int, last: int) -> float:
        """The same, going back."""
        query = f"SELECT time {_COUNTING} AND time < ? ORDER BY time DESC LIMIT 1 OFFSET ?"
        found = self._one(query, channel, last, time, count - 1)
        return -inf if found is None else found

    def all_imported(self, channel: str, since: float, last: int) -> bool:
        """Whether the readings from a time on, up to the id `last`, are all history."""
        query = f"SELECT 1 {_COUNTING} AND time >= ? AND NOT imported ORDER BY time DESC LIMIT 1"
        return not self._one(query, channel, last, since)

    def misdated_after(self, rowid: int) -> list[Reading]:
        """The readings that were refused for their dates. Their ids are those of the rejects."""
        query = (
            "SELECT channel, time, value, id, received FROM rejects WHERE id > ? AND time NOTNULL"
        )
        rows = self.db.execute(f"{query} ORDER BY id", [rowid])
        return [Reading(c, time, nan if v is None else v, *rest) for c, time, v, *rest in rows]
