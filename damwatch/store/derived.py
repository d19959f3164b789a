"""Readings that a load's formula gives. They are stored so that all of damwatch finds them like
any other, but are no part of the record: each is rewritten when its inputs change."""

from collections.abc import Collection, Iterable
from math import inf

from damwatch.records import Origin, Reading, Status
from damwatch.store.readings import Readings

_INSERT = f"""
    INSERT INTO readings (channel, time, value, received, imported, status, origin)
    VALUES (?, ?, ?, ?, ?, {Status.COUNTS:d}, {Origin.FORMULA:d})
"""


class Derived(Readings):
    def earliest_after(self, rowid: int, channels: Collection[str]) -> float:
        """The first time of the channels' readings that came after that id."""
        marks = ", ".join("?" * len(channels))
        query = f"SELECT min(time) FROM readings WHERE id > ? AND +channel IN ({marks})"
        found = self._one(query, rowid, *channels)
        return inf if found is None else found

    def set_derived(
        self, channel: str, since: float, readings: Iterable[Reading], now: float
    ) -> None:
        """Make these the channel's derived readings from a time on, within a transaction.

        A reading that was sent or typed for the same time counts instead, and a void one stays so.
        """
        stored = self.readings(channel, since, everything=True)
        sent = {r.time for r in stored if r.origin != Origin.FORMULA and not r.status}
        wanted = {r.time: r for r in readings if r.time >= since and r.time not in sent}
        changed = inf
        for old in stored:
            if old.origin == Origin.FORMULA:
                new = wanted.pop(old.time, None)
                value = (new or old).value
                status = (
                    old.status
                    if old.status == Status.VOID
                    else Status.COUNTS
                    if new
                    else Status.UNDONE
                )
                if (repr(value), bool(status)) != (repr(old.value), bool(old.status)):
                    update = "UPDATE readings SET value = ?, status = ? WHERE id = ?"
                    self.db.execute(update, (value, int(status), old.id))
                    changed = min(changed, old.time)
        self.db.executemany(_INSERT, ((*r[:3], now, r.imported) for r in wanted.values()))
        if changed < inf:
            self.add_change(channel, changed)
