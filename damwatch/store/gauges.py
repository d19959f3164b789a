"""The gauges of a dam's loads, resumed from their stored blocks.

The blocks are derived from the readings. The engine alone writes them, in the transaction that
moves its cursors, so they hold all that it has taken.
"""

import hashlib
from collections.abc import Iterator, Mapping, MutableMapping
from math import inf, nan, nextafter

from damwatch.dam import Dam
from damwatch.loads import Load
from damwatch.quality.gauge import Gauge
from damwatch.records import Reading
from damwatch.store import Store
from damwatch.store.changes import CHANGES

# Raise it when the screening, the lags or the blocks change. Every store then makes them again.
FORMAT = 1
SUBJECTS = "marks", "samples", "days"

_OWN = "FROM load_blocks WHERE channel = ? AND subject = ?"


def stored_gauges(store: Store, dam: Dam) -> dict[str, Gauge]:
    """A gauge for each load, with every reading that counts now. They need the store no longer."""
    found = {}
    with store.snapshot():
        scored, changes = store.last_scored(), store.changes_after(int(store.cursor(CHANGES) or 0))
        for name, load in dam.loads.measured.items():
            kept = {
                subject: dict(store.db.execute(f"SELECT start, block {_OWN}", key))
                for subject, key in _keys(dam, load).items()
            }
            gauge = found[name] = Gauge(load, dam.alarms.is_valid, kept)
            amended = [since for _, channel, since in changes if channel == load.channel]
            late = store.earliest_after(scored, [load.channel]) if gauge.end > -inf else inf
            since = min(nextafter(gauge.end, inf), late, *amended)
            gauge.add(samples(store, load.channel, since), since if since <= gauge.end else inf)
    return found


def samples(store: Store, channel: str, since: float, last: float = inf) -> Iterator[Reading]:
    for time, value in sample_rows(store, channel, since, last):
        yield Reading(channel, time, nan if value is None else value)


def sample_rows(
    store: Store, channel: str, since: float, last: float = inf
) -> Iterator[tuple[float, float | None]]:
    """The times and values that count from a time on, among the readings up to the id `last`."""
    query = "SELECT time, value FROM readings WHERE channel = ? AND time >= ? AND NOT status"
    return store.db.execute(f"{query} AND +id <= ?", (channel, since, last))


class KeptGauges:
    """The engine's gauges. They read a block when they need it."""

    def __init__(self, store: Store, dam: Dam, last: int) -> None:
        """`last` is the id of the last reading that the engine has taken."""
        self._store, self._tidy, self.gauges = store, False, {}
        self._blocks: list[_StoredBlocks] = []
        for name, load in dam.loads.measured.items():
            kept = {subject: _StoredBlocks(store, key) for subject, key in _keys(dam, load).items()}
            self._blocks += kept.values()
            gauge = self.gauges[name] = Gauge(load, dam.alarms.is_valid, kept)
            gauge.add(samples(store, load.channel, nextafter(gauge.end, inf), last))

    @property
    def unsaved(self) -> bool:
        return any(each.unsaved for each in self._blocks)

    def write(self) -> None:
        """Within the engine's transaction. Blocks of other settings would miss what it takes."""
        db = self._store.db
        if not self._tidy:
            stored = set(db.execute("SELECT DISTINCT channel, subject FROM load_blocks"))
            db.executemany(f"DELETE {_OWN}", stored - {each.key for each in self._blocks})
        for each in self._blocks:
            for start, block in each.unsaved.items():
                db.execute(f"DELETE {_OWN} AND start = ?", (*each.key, start))
                if block:
                    db.execute(
                        "INSERT INTO load_blocks VALUES (?, ?, ?, ?)", (*each.key, start, block)
                    )

    def committed(self) -> None:
        self._tidy = True
        for each in self._blocks:
            each.unsaved.clear()


class _StoredBlocks(MutableMapping[float, bytes]):
    def __init__(self, store: Store, key: tuple[str, str]) -> None:
        self._db, self.key = store.db, key
        self.unsaved: dict[float, bytes] = {}  # empty where a block is gone

    def __getitem__(self, start: float) -> bytes:
        block = self.unsaved.get(start)
        if block is None:
            rows = self._db.execute(f"SELECT block {_OWN} AND start = ?", (*self.key, start))
            block = b"".join(each for (each,) in rows)
        if not block:
            raise KeyError(start)
        return block

    def __setitem__(self, start: float, block: bytes) -> None:
        self.unsaved[start] = block

    def __delitem__(self, start: float) -> None:
        self.unsaved[start] = b""

    def __iter__(self) -> Iterator[float]:
        rows = self._db.execute(f"SELECT start {_OWN}", self.key).fetchall()
        stored = [start for (start,) in rows if start not in self.unsaved]
        return iter([*stored, *(start for start, block in self.unsaved.items() if block)])

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _keys(dam: Dam, load: Load) -> Mapping[str, tuple[str, str]]:
    """A subject is stored with a digest of all else that its blocks depend on."""
    settings = FORMAT, load, sorted(dam.alarms.invalid_values)
    digest = hashlib.blake2s(repr(settings).encode(), digest_size=6).hexdigest()
    return {subject: (load.channel, f"{subject} {digest}") for subject in SUBJECTS}
