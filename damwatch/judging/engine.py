"""Feeds the monitor from the store, and commits what it finds, in one transaction a batch."""

import logging
import sqlite3
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from math import inf

from damwatch.config.service import Receiver
from damwatch.dam import Dam
from damwatch.judging import derived
from damwatch.judging.intake import Intake
from damwatch.judging.models import Deployments, ModelCache
from damwatch.judging.rejudge import UNCOMPARED, Progress, Request
from damwatch.monitor import Changes, Monitor, Saved
from damwatch.monitor.health import HealthAlarms, Problem
from damwatch.notify import paging
from damwatch.quality.samples import Sample
from damwatch.records import MINUTE, Alarm, Event, Tenure, uncollected
from damwatch.store import Store
from damwatch.store.changes import CHANGES
from damwatch.store.gauges import KeptGauges
from damwatch.store.outbox import Notice
from damwatch.store.verdicts import SCORED

log = logging.getLogger(__name__)

BATCH = 20_000
MAX_UNSAVED = 200_000  # verdicts kept in memory while the store cannot be written
MODEL_RETRY = MINUTE
HEAD_START = 3  # steps for the readings that waited at the last stop, before a backlog passes them
MISDATED = "rejects judged"  # a cursor


class Engine:
    def __init__(
        self,
        dam: Dam,
        receivers: Sequence[Receiver],
        store: Store,
        cache: ModelCache,
        send_unstored: Callable[[list[Notice]], None] = lambda notices: None,
        quiet: bool = False,
    ) -> None:
        """`send_unstored` takes the notices that cannot be stored, and must go out all the same.
        A `quiet` engine logs no alarm."""
        self._receivers, self._store, self._quiet = receivers, store, quiet
        self._send_unstored, self._deployments = send_unstored, Deployments(store, cache)
        cursors = SCORED, CHANGES, MISDATED, UNCOMPARED
        self._cursors = {name: int(store.cursor(name) or 0) for name in cursors}
        self.failure: sqlite3.OperationalError | None = None  # of the last commit
        self._loads = KeptGauges(store, dam, self.cursor)
        loads = self._loads.gauges
        newest = {name: found for name in dam.instruments if (found := store.checkpoint(name))}
        alarms = store.alarms(open_only=True)
        saved = Saved(alarms, newest, store.tenures(), store.states(), store.residuals())
        self.monitor = Monitor(dam, self._deployments.load, self._samples, loads, saved)
        self._intake = Intake(store, self.monitor)
        self._saved = self._cursors.copy(), store.pending()
        self._intake.resume(self.cursor)
        self._unsaved = Changes([], [], {}, {}, {}, {})
        self._progress: list[Progress] = []
        self._tenures: list[tuple[str, Tenure]] = []
        self._sent: set[tuple[str, str]] = set()
        self._revision, self._retried, self._ticked = -1, -inf, -inf
        self._head_start = HEAD_START if self._intake.rejudging.pending else 0

    @property
    def cursor(self) -> int:
        """The id of the last reading taken."""
        return self._cursors[SCORED]

    @property
    def problems(self) -> dict[str, Problem]:
        found = self._deployments.problems(self.monitor)
        if failure := self.failure:
            lasting = "locked" not in str(failure)  # a lock is an import, and will pass
            found["store"] = Problem(f"nothing can be stored: {failure}", lasting, lasting)
        return found

    def confine(self, names: Collection[str]) -> None:
        """Judge again only these instruments, and those that they are compared with."""
        peers = (peer for name in names for peer in self.monitor.structure.peers(name))
        self._intake.rejudging.wanted = {*names, *peers}

    @uncollected()
    def step(self, now: float, uptime: float) -> bool:
        """Judge one batch, and say whether there is more to do at once.

        `now` is the wall clock, and `uptime` a monotonic one. Outside the daemon it is infinite:
        nothing waits, no silence is judged, and an import's pages stay held.
        """
        room = len(self._unsaved.verdicts) < MAX_UNSAVED
        with suppress(sqlite3.OperationalError):  # the commit below will report it
            derived.update(self._store, self.monitor.dam, now)
        if self._head_start and uptime < inf:
            self._follow_models(uptime)
            self._save(now, release=False)
            going = not self.failure and self._judge_again(now, uptime, release=False)
            self._head_start = going * (self._head_start - 1)
            if going:
                return True
        caught_up = room and self._take(uptime) < BATCH
        if caught_up and self._ticked + 1 <= uptime < inf:
            self._ticked, self.monitor.book.imported = uptime, False
            self.monitor.arrivals.tick(now, uptime)
        self._save(now, release=caught_up and uptime < inf)
        if not caught_up or self.failure:
            return room and not caught_up
        return self._judge_again(now, uptime, release=uptime < inf)

    def report(
        self, health: HealthAlarms, problems: Mapping[str, Problem], now: float, uptime: float
    ) -> None:
        """Raise `system` alarms for the problems that last, and end those of the rest."""
        raised = list(health.raised(problems, uptime))
        cleared = [(subject, None) for subject in health.cleared(problems, uptime)]
        for subject, text in [*raised, *cleared]:
            self.monitor.report(subject, text, now, vital=bool(text) and problems[subject].vital)
        if raised or cleared:
            self._save(now, release=False)

    def _judge_again(self, now: float, uptime: float, release: bool) -> bool:
        """One step of the replays, if there are any."""
        self._progress = self._intake.rejudging.step(self.cursor, uptime)
        if more := bool(self._progress):
            self._note_derived(now, uptime)
            self._save(now, release)
        return more

    def _take(self, uptime: float) -> int:
        """Take what is new in the store. Returns the number of readings."""
        store, cursors, intake = self._store, self._cursors, self._intake
        readings = store.readings_after(self.cursor, BATCH)
        # Read second, so that what was decided before a reading came applies to it.
        changes = store.changes_after(cursors[CHANGES])
        misdated = store.misdated_after(cursors[MISDATED])
        self._follow_models(uptime)
        samples = intake.readings(readings, uptime)
        cursors[SCORED] = readings[-1].id if readings else self.cursor
        intake.changes(changes, self.cursor)
        self.monitor.observe(samples, uptime, intake.rejudging.busy(uptime))
        intake.rejudging.follow_monitor(uptime)
        for reading in misdated:
            intake.misplaced(reading, misdated=True)
        cursors[CHANGES] = changes[-1][0] if changes else cursors[CHANGES]
        cursors[MISDATED] = misdated[-1].id if misdated else cursors[MISDATED]
        return len(readings)

    def _samples(self, name: str, start: float, end: float) -> list[Sample]:
        return self._intake.rejudging.around(name, start, end, self.cursor)

    def _follow_models(self, uptime: float) -> None:
        """Other processes change the models and the offsets."""
        unjudged = {}
        if self._revision != (revision := self._store.revision()):
            self._revision = revision
            self._intake.follow_offsets()
            self.monitor.book.imported = False
            begun = self._deployments.follow(self.monitor)
            self._tenures += begun
            unjudged = {name: -inf for name, tenure in begun if tenure.since == -inf}
        if uptime > self._retried + MODEL_RETRY:
            self._retried, unjudged = uptime, self._deployments.retry(self.monitor) | unjudged
        for name, since in unjudged.items():
            self._intake.rejudging.request(name, Request(since))

    def _note_derived(self, now: float, uptime: float) -> None:
        """A formula has no channel, so its values arrive when they are formed."""
        for each in self._progress:
            if self._intake.sampler.is_derived(each.instrument):
                for verdict in each.verdicts:
                    self.monitor.arrivals.arrived(each.instrument, verdict.time, now, uptime)

    def _save(self, now: float, release: bool) -> None:
        fresh, unsaved = self.monitor.drain(self._past), self._unsaved
        if not self._quiet:
            _log(fresh.events)
        unsaved.verdicts.extend(fresh.verdicts)
        unsaved.events.extend(fresh.events)
        unsaved.alarms.update(fresh.alarms)
        unsaved.checkpoints.update(fresh.checkpoints)
        unsaved.states.update(fresh.states)
        unsaved.residuals.update(fresh.residuals)
        self._cursors[UNCOMPARED] = self._intake.rejudging.uncompared
        position = self._cursors.copy(), self._intake.rejudging.pending
        changed = any(unsaved) or self._progress or self._tenures or position != self._saved
        if not changed and not self._loads.unsaved and not (release and self._store.held()):
            return
        try:
            self._commit(now, release, position[1])
        except sqlite3.OperationalError as error:
            self.failure = error
            self._page_from_memory()
        else:
            self._unsaved, self._progress, self._tenures = Changes([], [], {}, {}, {}, {}), [], []
            self._saved, self.failure = position, None
            self._sent.clear()
            self._loads.committed()

    def _past(self, since: float) -> list[Alarm]:
        forgotten = {name for each in self._progress for name in each.forgotten}
        alarms = [*self._store.alarms(start=since), *self._unsaved.alarms.values()]
        return [alarm for alarm in alarms if alarm.id not in forgotten]

    def _commit(self, now: float, release: bool, pending: dict[str, tuple[float, bool]]) -> None:
        store, unsaved = self._store, self._unsaved
        with store.transaction():
            self._loads.write()
            for progress in self._progress:
                progress.write(store)
            store.add_verdicts(unsaved.verdicts)
            store.save_checkpoints(unsaved.checkpoints.values())
            store.save_states(unsaved.states)
            store.save_residuals(unsaved.residuals.values())
            for tenure in self._tenures:
                store.add_tenure(*tenure)
            for name, value in self._cursors.items():
                if value != self._saved[0][name]:
                    store.set_cursor(name, str(value))
            if pending != self._saved[1]:
                store.set_pending(pending)
            paging.record(store, unsaved.events, self._receivers, now)
            store.save_alarms(unsaved.alarms.values())
            if release:
                paging.release(store, self._receivers, now)

    def _page_from_memory(self) -> None:
        notices = paging.preview(self._store, self._unsaved.events, self._receivers)
        fresh = [notice for notice in notices if (notice.id, notice.receiver) not in self._sent]
        self._sent.update((notice.id, notice.receiver) for notice in fresh)
        self._send_unstored(fresh)


def _log(events: Iterable[Event]) -> None:
    for name, alarm, imported in events:
        if name != "updated" and not imported:
            level = logging.INFO if name == "cleared" else logging.WARNING
            log.log(level, "%s %s alarm %s: %s", alarm.severity, alarm.kind, name, alarm.message)
