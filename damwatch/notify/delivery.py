"""Empties the outbox of one receiver: at least once, and in order for each topic.

A topic is an alarm for a webhook. For people it is an incident, whose notices go as one message.
"""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from damwatch.config import Settings
from damwatch.config.service import Receiver
from damwatch.notify import mailer
from damwatch.notify.digest import Digest, is_digest
from damwatch.notify.endpoint import Undelivered
from damwatch.notify.transports import Transport, takes_digests, transport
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
    notice: Notice | None = None  # read once, since a digest looks at it on every round
    copies: list[Notice] = field(default_factory=list)  # for the recipients that it missed


class _Outcome(NamedTuple):
    message: list[Notice]
    error: str | None
    missed: Collection[str]  # addresses, where others got it


class DeliveryWorker:
    """It tracks each delivery in memory, and so keeps working while the disk is full."""

    def __init__(
        self,
        receiver: str,
        send: Transport,
        state_dir: Path,
        clock: Callable[[], float] = time.monotonic,
        digest: float = 0.0,
        people: bool = False,
    ) -> None:
        self.name = f"receiver {receiver}"
        self.problem: str | None = None
        self.receiver, self._send, self._state_dir, self._clock = receiver, send, state_dir, clock
        self._digest = Digest(digest) if digest else None
        self._people = people
        self.wake = threading.Event()
        # For mail to several addresses: the worker that delivers what each of them missed.
        self.recipients: dict[str, DeliveryWorker] = {}
        self._deliveries: dict[str, _Delivery] = {}
        self._unstored: dict[str, Notice] = {}
        self._outcomes: SimpleQueue[_Outcome] = SimpleQueue()

    def send_unstored(self, notices: Iterable[Notice]) -> None:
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
        owed = self._owed(stored)
        for notice_id in owed.keys() - self._deliveries.keys():
            self._deliveries[notice_id] = _Delivery(self._clock(), error=owed[notice_id].error)
        for message in self._messages(store, list(owed.values())):
            self._start(message, self._behind(store, message))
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

    def _owed(self, stored: list[Owed]) -> dict[str, Owed]:
        owed = {each.notice: each for each in stored}
        for notice in self._unstored.copy().values():
            alarm = notice.alarm
            owed.setdefault(notice.id, Owed(notice.id, alarm.id, alarm.incident, notice.event))
        return owed

    def _behind(self, store: Store, message: list[Notice]) -> set[str]:
        """The recipients that are still owed earlier notices of these incidents."""
        own = {notice.alarm.incident for notice in message}
        return {
            address
            for address, worker in self.recipients.items()
            if any(o.incident in own for o in worker._owed(store.unsent(worker.receiver)).values())
        }

    def _messages(self, store: Store, owed: list[Owed]) -> list[list[Notice]]:
        """What to send now. A digest is several incidents in one message."""
        room = AT_ONCE - len({each.attempt for each in self._deliveries.values()} - {None})
        due = self._due(owed)
        if not self._digest or room < 2:
            return [[self._read(store, each) for each in run] for run in due[:room]]
        failed: list[Notice] = []
        fresh: list[Notice] = []
        for run in due:
            has_failed = self._deliveries[run[0].notice].error
            (failed if has_failed else fresh).extend(self._read(store, each) for each in run)
        messages = [self._digest.choose(fresh, self._clock()), failed]
        return [
            self._with_later_notices(store, message, owed) if is_digest(message) else message
            for message in messages
            if message
        ]

    def _with_later_notices(
        self, store: Store, digest: list[Notice], owed: list[Owed]
    ) -> list[Notice]:
        """A digest must not call an incident open when its end is waiting behind it."""
        named = {notice.alarm.incident for notice in digest}
        own = (o for o in owed if o.incident in named and not self._deliveries[o.notice].done)
        return [self._read(store, each) for each in own]

    def _read(self, store: Store, owed: Owed) -> Notice:
        delivery = self._deliveries[owed.notice]
        notice = self._unstored.get(owed.notice) or delivery.notice
        notice = notice or store.notice(owed.notice, self.receiver)
        if notice.alarm.incident != owed.incident:  # a late reading has moved it since
            notice = notice._replace(alarm=replace(notice.alarm, incident=owed.incident))
        delivery.notice = None if owed.explaining else notice
        return notice

    def _due(self, owed: Iterable[Owed]) -> list[list[Owed]]:
        """The next message of each topic, untried ones first."""
        topics: dict[str, list[Owed]] = {}
        for each in owed:
            if not self._deliveries[each.notice].done:
                topics.setdefault(each.incident if self._people else each.alarm, []).append(each)
        runs = (_leading(own) if self._people else own[:1] for own in topics.values())
        return sorted(filter(self._is_ready, runs), key=lambda r: self._deliveries[r[0].notice].due)

    def _is_ready(self, run: list[Owed]) -> bool:
        first, explaining = self._deliveries[run[0].notice], any(each.explaining for each in run)
        under_way = any(self._deliveries[each.notice].attempt for each in run)
        due = max(first.due, first.seen + EXPLANATION_WAIT * explaining)
        return not under_way and self._clock() >= due

    def _start(self, message: list[Notice], behind: set[str]) -> None:
        attempt = threading.Thread(target=self._attempt, args=(message, behind), daemon=True)
        attempt.start()
        for notice in message:
            self._deliveries[notice.id].attempt = attempt

    def _attempt(self, message: list[Notice], behind: set[str]) -> None:
        outcome = _Outcome(message, None, behind)
        send = partial(self._send, only=self.recipients.keys() - behind) if behind else self._send
        try:
            send(*message)
            news = ", ".join(f"{notice.alarm.id} {notice.event}" for notice in message)
            log.info("%s was told: %s", self.name, news)
        except mailer.PartlyDelivered as failure:
            log.warning("%s was told in part: %s", self.name, failure)
            outcome = _Outcome(message, None, {*behind, *failure.missed})
        except Exception as failure:  # whatever else it says might hold the URL
            error = str(failure) if isinstance(failure, Undelivered) else type(failure).__name__
            outcome = _Outcome(message, error, ())
        self._outcomes.put(outcome)
        self.wake.set()

    def _collect(self) -> None:
        while not self._outcomes.empty():
            message, error, missed = self._outcomes.get()
            deliveries = [self._deliveries[notice.id] for notice in message]
            for worker in (self.recipients[address] for address in missed):
                copies = [notice._replace(receiver=worker.receiver) for notice in message]
                worker.send_unstored(copies)
                for delivery, copy in zip(deliveries, copies, strict=True):
                    delivery.copies.append(copy)
            if error and self._digest:
                self._digest.forget()
            # Those that failed together are tried again together.
            pause = min(max(FIRST_RETRY, 2 * min(d.pause for d in deliveries)), LONGEST_RETRY)
            due = self._clock() + pause
            for delivery in deliveries:
                delivery.attempt, delivery.error, delivery.done = None, error, error is None
                delivery.pause, delivery.due = pause, due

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
                    store.queue(self._deliveries[notice_id].copies, now=time.time())
                for notice_id, error in failed.items():
                    store.mark_failed(notice_id, self.receiver, error)
            for notice_id in sent:
                del self._deliveries[notice_id]
                self._unstored.pop(notice_id, None)


def _leading(owed: list[Owed]) -> list[Owed]:
    """An incident's next message. It has one notice of each alarm, and an end goes apart from other
    news, or people would never be paged for a short event."""
    run: dict[str, Owed] = {}
    for each in owed:
        if each.alarm in run or (each.event == "cleared") != (owed[0].event == "cleared"):
            break
        run[each.alarm] = each
    return list(run.values())


def worker_for(
    receiver: Receiver, settings: Settings, clock: Callable[[], float] = time.monotonic
) -> DeliveryWorker:
    """Its `recipients` are workers too, and must be run beside it."""
    send, state_dir = transport(receiver, settings), settings.site.state_dir
    digest = receiver.digest if takes_digests(receiver) else 0.0
    worker = DeliveryWorker(receiver.name, send, state_dir, clock, digest, not receiver.is_webhook)
    if receiver.is_mail and len(addresses := mailer.recipients(receiver)) > 1:
        for address in addresses:
            name, alone = f"{receiver.name} <{address}>", partial(send, only=[address])
            worker.recipients[address] = DeliveryWorker(name, alone, state_dir, clock, digest, True)
    return worker
