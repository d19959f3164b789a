"""What follows the wall clock: reminders, escalation to the next receivers, and silences ending.

Each round works out from the store what is due, so a restart neither loses nor repeats any.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from damwatch.alarms.incidents import rank
from damwatch.alarms.states import State
from damwatch.config.service import Receiver
from damwatch.desk import handling
from damwatch.notify.paging import audience, notices
from damwatch.records import MINUTE, Alarm
from damwatch.report.words import span
from damwatch.store import Store
from damwatch.store.outbox import Notice

ROUND = 5.0
SETTLING = 5 * MINUTE  # after a start, in which the backlog may yet end an alarm


def follow_up(store: Store, receivers: Sequence[Receiver], now: float, started: float) -> bool:
    """Queue what is due, and say whether there was anything."""
    if not handling.run_out(store, now) and not any(_due(store, receivers, now, started)):
        return False
    with store.transaction():  # look again, now that nobody can acknowledge in between
        for mark in handling.run_out(store, now):
            handling.lift(store, mark, "its time ran out", who=handling.DAMWATCH, now=now)
        store.queue(list(_due(store, receivers, now, started)), now=now)
    return True


def _due(
    store: Store, receivers: Sequence[Receiver], now: float, started: float
) -> Iterator[Notice]:
    """A webhook is reminded of each alarm, and people of each incident, by its worst alarm."""
    owed = {
        (each.name, o.alarm if each.is_webhook else o.incident)
        for each in receivers
        for o in store.unsent(each.name)
    }
    heard_of_incident = cache(store.heard_of_incident)
    for alarm in sorted(store.unanswered(cleared=False), key=rank):
        state = handling.handling(store, alarm, now)
        if state.state is not State.UNACKNOWLEDGED or state.at is None:
            continue
        heard, waits = store.heard(alarm.id), audience(alarm, receivers)
        for each in receivers:
            about = each.name, alarm.id if each.is_webhook else alarm.incident
            if each.name not in heard:
                due = each.name in waits and abs(now - state.at) >= waits[each.name]
            else:
                every = getattr(each.remind, alarm.severity)
                last = (heard if each.is_webhook else heard_of_incident(alarm.incident))[each.name]
                lapsed = abs(now - last) >= every and abs(now - started) >= min(every, SETTLING)
                due = (lapsed or last < state.at <= now) and about not in owed
            if due:
                owed.add(about)
                news = "reminder" if each.name in heard else "raised"
                yield from notices(news, _noted(store, alarm, state.at, now), [each], str(now))


def _noted(store: Store, alarm: Alarm, since: float, now: float) -> Alarm:
    """The alarm, with why it comes now."""
    if store.mark("out of service", alarm.instrument, now):
        note = f"{alarm.instrument} is out of service, but this is critical and unacknowledged"
    elif now > since:
        note = f"Nobody has acknowledged it in {span(now - since)}"
    else:
        note = "It was shelved or out of service until now, and is still open"
    return replace(alarm, notes=alarm.notes | {"unanswered": note})


@dataclass
class Reminders:
    state_dir: Path
    receivers: Sequence[Receiver]
    scoring: Callable[[], bool]
    queued: Callable[[], None]
    started: float
    clock: Callable[[], float]
    name: str = "reminders"
    problem: str | None = None

    def run(self, stop: threading.Event) -> None:
        waits = [wait for r in self.receivers for wait in (r.after, r.remind.critical) if wait]
        with Store(self.state_dir, patience=1.0) as store:
            while not stop.wait(max(0.25, min([ROUND, *waits]))):
                with suppress(sqlite3.OperationalError):  # locked or full: the next round will do
                    if self.scoring() and follow_up(
                        store, self.receivers, self.clock(), self.started
                    ):
                        self.queued()
