"""What the monitor made of each reading, and the state it needs to go on after a restart."""

import json
from collections.abc import Iterable, Mapping, Sequence
from math import inf, nan
from typing import Any

from pydantic_core import to_json

from damwatch.records import Verdict
from damwatch.store.database import Database

SCORED = "scored"  # the cursor: the id of the last reading that the monitor has taken
_COLUMNS = ", ".join(Verdict._fields)


class Verdicts(Database):
    def add_verdicts(self, verdicts: Iterable[Verdict]) -> None:
        insert = f"INSERT INTO verdicts (id, {_COLUMNS}) VALUES (?{', ?' * len(Verdict._fields)})"
        with self.transaction():
            numbered = enumerate(verdicts, self.last_verdict() + 1)
            self.db.executemany(insert, ((rowid, *verdict) for rowid, verdict in numbered))

    def last_scored(self) -> int:
        return int(self.cursor(SCORED) or 0)

    def last_verdict(self) -> int:
        return self._one("SELECT max(id) FROM verdicts") or 0

    def verdicts(self, instrument: str, start: float = -inf, end: float = inf) -> list[Verdict]:
        """An instrument's verdicts by time, `start` and `end` included."""
        where = "instrument = ? AND time BETWEEN ? AND ? ORDER BY time, id"
        query = f"SELECT {_COLUMNS} FROM verdicts WHERE {where}"
        return [as_verdict(row) for row in self.db.execute(query, (instrument, start, end))]

    def newest_verdict(self, instrument: str) -> Verdict | None:
        """That of the newest reading that counts."""
        where = "instrument = ? AND quality NOT LIKE '%conflict%' ORDER BY time DESC, id DESC"
        query = f"SELECT {_COLUMNS} FROM verdicts WHERE {where} LIMIT 1"
        return next(map(as_verdict, self.db.execute(query, [instrument]).fetchall()), None)

    def time_before(self, instrument: str, time: float, count: int) -> float | None:
        """The time of the verdict that is `count` before `time`, or else of the first."""
        last = "SELECT time FROM verdicts WHERE instrument = ? AND time < ? ORDER BY time DESC"
        return self._one(f"SELECT min(time) FROM ({last} LIMIT ?)", instrument, time, count)

    def extremes(self, instrument: str, before: float) -> tuple[float | None, float | None]:
        """The lowest and the highest valid reading before a time."""
        query = """
            SELECT min(observed), max(observed) FROM verdicts WHERE instrument = ? AND time < ?
            AND (quality = 'good' OR quality NOT LIKE '%invalid%' AND quality NOT LIKE '%conflict%')
        """
        return self.db.execute(query, (instrument, before)).fetchall()[0]

    def verdicts_after(self, rowid: int, limit: int) -> list[tuple[int, Verdict]]:
        """Verdicts in the order they were given, each with its row id."""
        query = f"SELECT id, {_COLUMNS} FROM verdicts WHERE id > ? ORDER BY id LIMIT ?"
        return [(row[0], as_verdict(row[1:])) for row in self.db.execute(query, (rowid, limit))]

    def states(self) -> dict[str, dict[str, Any]]:
        return {name: json.loads(state) for name, state in self.db.execute("SELECT * FROM states")}

    def save_states(self, states: Mapping[str, dict[str, Any]]) -> None:
        upsert = "INSERT INTO states VALUES (?, ?) ON CONFLICT DO UPDATE SET state = excluded.state"
        # Several times faster than json on floats, and a scan saves every instrument's state.
        rows = [(name, to_json(each).decode()) for name, each in states.items()]
        with self.transaction():
            self.db.executemany(upsert, rows)


def as_verdict(row: Sequence[Any]) -> Verdict:
    if None in row:
        row = (*[nan if value is None else value for value in row[:-2]], *row[-2:])
    return Verdict._make(row)
