"""What the monitor made of each reading, and the state it needs to go on after a restart."""

from collections.abc import Iterable, Sequence
from math import inf, isnan, nan
from operator import itemgetter
from typing import Any

from damwatch.quality.flags import Flag
from damwatch.records import Verdict
from damwatch.store.database import Database, insert

SCORED = "scored"  # the cursor: the id of the last reading that the monitor has taken
STANDS = f"quality != '{Flag.VOID}'"  # a `void` row only tells publishers that a verdict is gone
_COUNTS = f"NOT instr(quality, '{Flag.CONFLICT}')"  # release 0.1.0 judged conflicts too
_COLUMNS = ", ".join(Verdict._fields)


class Verdicts(Database):
    def add_verdicts(self, verdicts: Iterable[Verdict]) -> None:
        """They are numbered by instrument, as the table is clustered, and then as given."""
        with self.transaction():
            numbered = enumerate(sorted(verdicts, key=itemgetter(0)), self.last_verdict() + 1)
            rows = [(rowid, *verdict) for rowid, verdict in numbered]
            insert(self.db, f"INSERT INTO verdicts (id, {_COLUMNS})", rows)

    def last_scored(self) -> int:
        return int(self.cursor(SCORED) or 0)

    def last_verdict(self) -> int:
        return self._one("SELECT max(id) FROM verdicts") or 0

    def verdicts(self, instrument: str, start: float = -inf, end: float = inf) -> list[Verdict]:
        """An instrument's verdicts by time, `start` and `end` included."""
        where = f"instrument = ? AND time BETWEEN ? AND ? AND {STANDS} ORDER BY time, id"
        query = f"SELECT {_COLUMNS} FROM verdicts WHERE {where}"
        return [as_verdict(row) for row in self.db.execute(query, (instrument, start, end))]

    def newest_verdict(self, instrument: str) -> Verdict | None:
        """That of the newest reading that counts."""
        where = f"instrument = ? AND {STANDS} AND {_COUNTS} ORDER BY time DESC, id DESC"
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
        """Verdicts in the order they were stored, each with its row id."""
        query = f"SELECT id, {_COLUMNS} FROM verdicts WHERE id > ? ORDER BY id LIMIT ?"
        return [(row[0], as_verdict(row[1:])) for row in self.db.execute(query, (rowid, limit))]

    def rewrite_verdicts(
        self, instrument: str, start: float, end: float, verdicts: Iterable[Verdict]
    ) -> None:
        """Make these the verdicts of a period. One that differs gets a new id, and so is published
        again. One that is gone leaves a `void` row for the same purpose."""
        where = f"instrument = ? AND time BETWEEN ? AND ? AND {_COUNTS}"
        query = f"SELECT id, {_COLUMNS} FROM verdicts WHERE {where}"
        with self.transaction():
            wanted, outdated = {verdict.time: verdict for verdict in verdicts}, []
            for rowid, *row in self.db.execute(query, (instrument, start, end)).fetchall():
                old = as_verdict(row)
                void = as_verdict([*old[:2], *[None] * 6, Flag.VOID, None, old.reading])
                if _agree(old, wanted.setdefault(old.time, void)):
                    del wanted[old.time]
                else:
                    outdated.append((rowid,))
            self.add_verdicts(wanted.values())  # first, so that no id is used twice
            self.db.executemany("DELETE FROM verdicts WHERE id = ?", outdated)


def _agree(one: Verdict, other: Verdict) -> bool:
    """But for rounding, which depends on the size of the batch."""
    pairs = zip(one[2:8], other[2:8], strict=True)
    return one[8:] == other[8:] and all(
        abs(a - b) < 1e-6 or (isnan(a) and isnan(b)) for a, b in pairs
    )


def as_verdict(row: Sequence[Any]) -> Verdict:
    if None in row:
        row = (*[nan if value is None else value for value in row[:-2]], *row[-2:])
    return Verdict._make(row)
