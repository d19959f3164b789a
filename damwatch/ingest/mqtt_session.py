"""The periods in which the broker kept no messages for damwatch."""

import json
import sqlite3
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime, tzinfo

from damwatch.records import MINUTE
from damwatch.store import Store

CURSOR = "mqtt session"
SHOWN_FOR = 10 * MINUTE
PAUSE = MINUTE  # between two reports, so that the first alarm clears and the second pages


@dataclass
class _State:
    heard: float | None = None  # when the broker last answered
    queues: bool = True  # unless it has been seen to drop an absent client's messages
    lost: list[list[float]] = field(default_factory=list)  # the period reported, and the next


class Session:
    """A loss is stored until it has been reported, so a restart does not hide it."""

    def __init__(self, store: Store) -> None:
        self._saved = store.cursor(CURSOR) or "{}"
        self._state = _State(**json.loads(self._saved))
        self._absence: list[float] | None = None  # the last one, unless it is known as lost
        self._shown_from: float | None = None

    @property
    def queues(self) -> bool:
        return self._state.queues

    def connected(self, resumed: bool, now: float) -> None:
        if (heard := self._state.heard) is not None:
            self._absence = [min(heard, now), now]
        if not (resumed and self.queues):
            self._lose_absence()
        self.heard(now)

    def heard(self, now: float) -> None:
        self._state.heard = now

    def checked(self, queues: bool) -> None:
        """Take the result of a check of the broker's queue."""
        self._state.queues = queues
        if not queues:
            self._lose_absence()

    def loss(self, elapsed: float, zone: tzinfo) -> str | None:
        """The loss to report now. `elapsed` is a monotonic clock, in seconds."""
        lost = self._state.lost
        if lost and self._shown_from is None:
            self._shown_from = elapsed
        if self._shown_from is None:
            return None
        if elapsed >= self._shown_from + SHOWN_FOR:
            del lost[0]
            self._shown_from = elapsed + PAUSE if lost else None
            return None
        if elapsed < self._shown_from:
            return None
        start, end = (f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M:%S %Z}" for at in lost[0])
        return (
            f"the broker did not keep damwatch's session, so any readings published from {start}"
            f" to {end} are lost; import them from the loggers' files"
        )

    def save(self, store: Store) -> None:
        if (state := json.dumps(asdict(self._state))) != self._saved:
            with suppress(sqlite3.OperationalError):  # locked or full: the next call tries again
                store.set_cursor(CURSOR, state)
                self._saved = state

    def _lose_absence(self) -> None:
        """Losses that wait for their report are joined, so a flapping broker pages seldom."""
        lost, absence, self._absence = self._state.lost, self._absence, None
        if absence and len(lost) > 1:
            lost[-1][1] = absence[1]
        elif absence:
            lost.append(absence)
