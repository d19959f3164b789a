"""The settings that the store is judged under, and carrying its contents over to new ones."""

import json
from collections.abc import Callable, Iterable
from math import inf
from typing import Any

from damwatch.store.database import Database

SUPERSEDED = "superseded"  # the outcome of a model that was fitted under other settings
_CURSOR = "description"

# Where a name is kept: the table, the column, and any further condition.
_OF_EITHER = [("exclusions", "name", ""), ("changes", "name", "")]
_OF_A_CHANNEL = [(table, "channel", "") for table in ("readings", "rejects", "unconfirmed")]
_OF_AN_INSTRUMENT = [
    *((table, "instrument", "") for table in ("verdicts", "checkpoints", "tenures", "pending")),
    *((table, "instrument", "") for table in ("models", "deployments", "offsets", "residuals")),
    ("marks", "subject", "AND kind = 'out of service'"),
]


class Described(Database):
    def description(self) -> Any:
        """None in a new store, and in one of release 0.1.0."""
        return json.loads(self.cursor(_CURSOR) or "null")

    def set_description(self, description: object) -> None:
        self.set_cursor(_CURSOR, json.dumps(description))

    def has_verdict(self, instrument: str, since: float = -inf) -> bool:
        query = "SELECT 1 FROM verdicts WHERE instrument = ? AND time >= ? LIMIT 1"
        return bool(self._one(query, instrument, since))

    def have_a_common_time(self, channel: str, other: str) -> bool:
        query = """
            SELECT 1 FROM readings one JOIN readings other USING (time)
            WHERE one.channel = ? AND other.channel = ? LIMIT 1
        """
        return bool(self._one(query, channel, other))

    def rename_channel(self, old: str, new: str) -> None:
        self._rename(_OF_A_CHANNEL, old, new)
        self._write("DELETE FROM load_blocks WHERE channel IN (?, ?)", old, new)

    def rename_instrument(self, old: str, new: str) -> None:
        record = "UPDATE models SET record = json_set(record, '$.instrument', ?2)"
        self._write(f"{record} WHERE instrument = ?1", old, new)
        self._rename(_OF_AN_INSTRUMENT, old, new)

    def rename_subject(self, old: str, new: str) -> None:
        """Move the alarms of an instrument or a load. Their events keep the words of the time."""
        alarms = "UPDATE alarms SET instrument = ?2, alarm = json_set(alarm, '$.instrument', ?2)"
        own = "json_extract(alarm, '$.kind') != 'system'"
        self._write(f"{alarms} WHERE instrument = ?1 AND {own}", old, new)
        self._rename([("states", "name", "")], f"arrivals {old}", f"arrivals {new}")

    def rename_either(self, old: str, new: str, *, keep_old: bool) -> None:
        """Exclusions and changes name an instrument or a channel. `keep_old` says that one of
        the two still has the old name, so that they must hold for both names."""
        if keep_old:
            copy = 'INSERT INTO exclusions SELECT ?2, start, "end", act FROM exclusions'
            self._write(f"{copy} WHERE name = ?1", old, new)
        else:
            self._rename(_OF_EITHER, old, new)

    def scale_offsets(self, instrument: str, ratio: Callable[[float], float]) -> None:
        """Multiply each by the ratio at its time. The audit trail keeps the amounts as given."""
        query = "SELECT rowid, since FROM offsets WHERE instrument = ?"
        for rowid, since in self.db.execute(query, [instrument]).fetchall():
            self._write(
                "UPDATE offsets SET amount = amount * ? WHERE rowid = ?", ratio(since), rowid
            )

    def undeploy(self, instrument: str) -> None:
        """The instrument waits for a model again, as if none had served."""
        for table in "tenures", "deployments":
            self._write(f"DELETE FROM {table} WHERE instrument = ?", instrument)

    def set_outcome(self, versions: Iterable[str], outcome: str) -> None:
        for version in versions:
            self._write("UPDATE models SET outcome = ? WHERE version = ?", outcome, version)

    def _rename(self, places: Iterable[tuple[str, str, str]], old: str, new: str) -> None:
        for table, column, condition in places:
            update = f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ? {condition}"
            self._write(update, new, old)
