"""Feeds the monitor from the store, and commits what it finds. A reading is scored once."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping
from math import inf

from damwatch.config import Settings
from damwatch.daemon.deployed import Deployed, ModelCache
from damwatch.daemon.explainer import explain_next
from damwatch.daemon.health import HealthAlarms, Problem
from damwatch.monitor import Changes, Monitor
from damwatch.notify import paging
from damwatch.records import MINUTE, Event
from damwatch.store import Store, folder
from damwatch.store.outbox import Notice
from damwatch.store.verdicts import SCORED

log = logging.getLogger(__name__)

BATCH = 20_000
MAX_UNSAVED = 200_000  # verdicts kept in memory while the store cannot be written
MODEL_RETRY = MINUTE


class Engine:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        cache: ModelCache,
        started: float,
        send_unstored: Callable[[list[Notice]], None] = lambda notices: None,
    ) -> None:
        """`send_unstored` takes the notices that cannot be stored, and must go out all the same."""
        self._settings, self._store, self._started, self._send_unstored = (
            settings,
            store,
            started,
            send_unstored,
        )
        self.cursor = self._saved_cursor = store.last_scored()
        self.failure: sqlite3.OperationalError | None = None  # of the last commit
        alarms = store.alarms(open_only=True)
        channels = settings.loads.channels.values()
        loads = [r for channel in channels for r in store.readings(channel) if r.id <= self.cursor]
        self.monitor = Monitor(settings.dam, store.states(), alarms, loads)
        self._deployed = Deployed(store, self.monitor, cache, alarms)
        alarmed = [alarm.instrument for alarm in alarms if alarm.kind == "system"]
        self._health = HealthAlarms(settings.service.alarm_after, alarmed)
        self._unsaved = Changes([], [], {})
        self._hurried: set[tuple[str, str]] = set()
        self._revision = -1
        self._followed = self._ticked = -inf
        self._follow(started)

    @property
    def problems(self) -> dict[str, Problem]:
        found = self._deployed.problems.copy()
        if failure := self.failure:
            stuck = "locked" not in str(failure)  # a lock is an import, and will pass
            found["store"] = Problem(f"nothing can be stored: {failure}", stuck, stuck)
        return found

    def step(self, now: float, *, live: bool = True) -> bool:
        """Score one batch, and say whether there is more. The wall clock counts only when live."""
        room = len(self._unsaved.verdicts) < MAX_UNSAVED
        readings = self._store.readings_after(self.cursor, BATCH) if room else []
        self._follow(now)  # second, so that what was decided before a reading came applies to it
        if readings:
            self.monitor.observe(readings)
            self.cursor = readings[-1].id
        caught_up = room and len(readings) < BATCH
        if live and caught_up and abs(now - self._ticked) >= 1.0:
            self._ticked = now
            self.monitor.tick(now, self._started)
        self._save(now, caught_up)
        return len(readings) == BATCH

    def report(self, problems: Mapping[str, Problem], now: float) -> None:
        """Raise `system` alarms for the problems that last, and end those of the rest."""
        raised = list(self._health.raised(problems, now))
        cleared = [(subject, None) for subject in self._health.cleared(problems, now)]
        for subject, text in [*raised, *cleared]:
            self.monitor.report(subject, text, now, vital=bool(text) and problems[subject].vital)
        if raised or cleared:
            self._save(now, caught_up=False)

    def _follow(self, now: float) -> None:
        """Other processes change the models and the offsets."""
        revision = self._store.revision()
        retry = self._deployed.problems and abs(now - self._followed) >= MODEL_RETRY
        if revision != self._revision or retry:
            self._revision, self._followed = revision, now
            self.monitor.set_offsets(self._store.offsets())
            self._deployed.follow(self._settings.instruments)

    def _save(self, now: float, caught_up: bool) -> None:
        fresh = self.monitor.drain()
        _log(fresh.events)
        self._unsaved.verdicts.extend(fresh.verdicts)
        self._unsaved.events.extend(fresh.events)
        self._unsaved.states.update(fresh.states)
        changed = any(self._unsaved) or self.cursor != self._saved_cursor
        if not changed and not (caught_up and self._store.held()):
            return
        try:
            self._commit(now, caught_up)
        except sqlite3.OperationalError as error:
            self.failure = error
            self._page_from_memory()
        else:
            self._unsaved, self._saved_cursor = Changes([], [], {}), self.cursor
            self.failure = None
            self._hurried.clear()

    def _commit(self, now: float, caught_up: bool) -> None:
        store, receivers = self._store, self._settings.notify
        with store.transaction():
            store.add_verdicts(self._unsaved.verdicts)
            store.save_states(self._unsaved.states)
            store.set_cursor(SCORED, str(self.cursor))
            paging.record(store, self._unsaved.events, receivers, now)
            if caught_up:
                paging.release(store, receivers, now)

    def _page_from_memory(self) -> None:
        notices = paging.preview(self._store, self._unsaved.events, self._settings.notify)
        fresh = [notice for notice in notices if (notice.id, notice.receiver) not in self._hurried]
        self._hurried.update((notice.id, notice.receiver) for notice in fresh)
        self._send_unstored(fresh)


def _log(events: Iterable[Event]) -> None:
    for name, alarm, imported in events:
        if name != "updated" and not imported:
            level = logging.INFO if name == "cleared" else logging.WARNING
            log.log(level, "%s %s alarm %s: %s", alarm.severity, alarm.kind, name, alarm.message)


def catch_up(settings: Settings) -> None:
    """Score what is unscored, unless a daemon is doing so. Notices wait for the next daemon."""
    state_dir = settings.site.state_dir
    with folder.lock(state_dir, "scoring") as free, Store(state_dir) as store:
        if not free or store.last_reading() == store.last_scored():
            return
        cache = ModelCache()
        engine = Engine(settings, store, cache, time.time())
        while engine.step(time.time(), live=False) and not engine.failure:
            pass
        if engine.failure:
            raise engine.failure
        while explain_next(store, cache):
            pass
