"""Empties the outbox of one receiver: at least once, and each alarm's notices in order."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue

from damwatch.notify.transports import Transport, Undelivered
from damwatch.store import Store
from damwatch.store.outbox import Notice, Owed

log = logging.getLogger(__name__)

AT_ONCE = 16  # so that a delivery which hangs holds up no other alarm
EXPLANATION_WAIT = 2.0
FIRST_RETRY, LONGEST_RETRY = 2.0, 60.0


@dataclass
class _Delivery:
    seen: float
    due: float = 0.0
    pause: float = 0.0
    error: str | None = None
    attempt: threading.Thread | None = None
    done: bool = False


class Courier:
    """It keeps its own account of each delivery, and so works on while the disk is full."""

    def __init__(
        self,
        receiver: str,
        send: Transport,
        state_dir: Path,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.name = f"receiver {receiver}"
        self.problem: str | None = None
        self.receiver, self._send, self._state_dir, self._clock = receiver, send, state_dir, clock
        self.wake = threading.Event()
        self._deliveries: dict[str, _Delivery] = {}
        self._unstored: dict[str, Notice] = {}
        self._outcomes: SimpleQueue[tuple[_Delivery, str | None]] = SimpleQueue()

    def hurry(self, notices: Iterable[Notice]) -> None:
        """Send these without waiting for them to reach the outbox."""
        self._unstored.update({n.id: n for n in notices if n.receiver == self.receiver})
        self.wake.set()

    def run(self, stop: threading.Event) -> None:
        with Store(self._state_dir, patience=0.2) as store:
            while not stop.is_set():
                self.wake.clear()
                self.step(store)
                self.wake.wait(0.25)
            self.settle(store, within=3.0)

    def step(self, store: Store) -> None:
        """Start every delivery that is due, and note how earlier ones ended."""
        self._collect()
        stored = store.unsent(self.receiver)
        owed = {each.notice: each for each in stored}
        for notice in self._unstored.copy().values():
            owed.setdefault(notice.id, Owed(notice.id, notice.alarm.id))
        for notice_id in owed.keys() - self._deliveries.keys():
            self._deliveries[notice_id] = _Delivery(self._clock(), error=owed[notice_id].error)
        for notice_id in self._due(owed.values()):
            self._start(self._unstored.get(notice_id) or store.notice(notice_id, self.receiver))
        errors = [each.error for each in self._deliveries.values() if each.error]
        self.problem = f"a notification was not delivered: {errors[-1]}" if errors else None
        self._note(store, stored)

    def settle(self, store: Store, within: float) -> None:
        """Let deliveries under way end, or they would be sent again after a restart."""
        deadline = time.monotonic() + within
        for delivery in self._deliveries.values():
            if delivery.attempt:
                delivery.attempt.join(max(0.0, deadline - time.monotonic()))
        self._collect()
        self._note(store, store.unsent(self.receiver))

    def _due(self, owed: Iterable[Owed]) -> list[str]:
        first: dict[str, Owed] = {}
        for each in owed:
            if not self._deliveries[each.notice].done:
                first.setdefault(each.alarm, each)
        ready = [each.notice for each in first.values() if self._is_ready(each)]
        ready.sort(key=lambda notice_id: self._deliveries[notice_id].due)  # the untried first
        return ready[: AT_ONCE - sum(bool(each.attempt) for each in self._deliveries.values())]

    def _is_ready(self, owed: Owed) -> bool:
        delivery = self._deliveries[owed.notice]
        due = max(delivery.due, delivery.seen + EXPLANATION_WAIT * owed.explaining)
        return not delivery.attempt and self._clock() >= due

    def _start(self, notice: Notice) -> None:
        delivery = self._deliveries[notice.id]
        attempt = threading.Thread(target=self._attempt, args=(notice, delivery), daemon=True)
        attempt.start()
        delivery.attempt = attempt

    def _attempt(self, notice: Notice, delivery: _Delivery) -> None:
        error = None
        try:
            self._send(notice)
            log.info("%s was told: %s %s", self.name, notice.alarm.id, notice.event)
        except Exception as failure:  # whatever else it says might hold the URL
            error = str(failure) if isinstance(failure, Undelivered) else type(failure).__name__
        self._outcomes.put((delivery, error))
        self.wake.set()

    def _collect(self) -> None:
        while not self._outcomes.empty():
            delivery, error = self._outcomes.get()
            delivery.attempt, delivery.error, delivery.done = None, error, error is None
            delivery.pause = min(max(FIRST_RETRY, 2 * delivery.pause), LONGEST_RETRY)
            delivery.due = self._clock() + delivery.pause

    def _note(self, store: Store, stored: list[Owed]) -> None:
        known = [(o, self._deliveries[o.notice]) for o in stored if o.notice in self._deliveries]
        sent = [owed.notice for owed, delivery in known if delivery.done]
        failed = {owed.notice: d.error for owed, d in known if d.error and d.error != owed.error}
        if not sent and not failed:
            return
        with suppress(sqlite3.OperationalError):  # locked or full: the next step tries again
            with store.transaction():
                for notice_id in sent:
                    store.mark_sent(notice_id, self.receiver, now=time.time())
                for notice_id, error in failed.items():
                    store.mark_failed(notice_id, self.receiver, error)
            for notice_id in sent:
                del self._deliveries[notice_id]
                self._unstored.pop(notice_id, None)
