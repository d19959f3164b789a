"""The engine's thread."""

import gc
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from threadpoolctl import threadpool_limits

from damwatch.config import Settings
from damwatch.daemon.explainer import Explainer
from damwatch.desk import record
from damwatch.judging.engine import Engine
from damwatch.judging.models import ModelCache
from damwatch.monitor.health import HealthAlarms, Problem
from damwatch.notify.delivery import DeliveryWorker
from damwatch.records import MINUTE
from damwatch.store import Store, folder
from damwatch.store.outbox import Notice

POLL = 0.25  # for what other processes write; the daemon's own sources wake it
BACKLOG = 800  # readings at once, which is more than a scan


@dataclass
class Scorer:
    settings: Settings
    cache: ModelCache
    explainer: Explainer
    senders: list[DeliveryWorker]
    problems: Callable[[], Mapping[str, Problem]]
    clock: Callable[[], float]
    name: str = "scoring"
    problem: str | None = None
    engine: Engine | None = None
    scoring: bool = False
    reported: float = field(default_factory=time.monotonic)  # when it last could raise an alarm
    wake: threading.Event = field(default_factory=threading.Event)

    def run(self, stop: threading.Event) -> None:
        state_dir = self.settings.site.state_dir
        self._await_explainer(stop)
        while not stop.is_set():
            with folder.lock(state_dir, "scoring") as free:  # `train` may be catching up
                if free:
                    # The matrices are small, and a second BLAS thread would only spin.
                    with Store(state_dir, patience=2.0) as store, threadpool_limits(1):
                        return self._score(store, stop)
            stop.wait(POLL)
        return None

    def _score(self, store: Store, stop: threading.Event) -> None:
        self.engine = engine = Engine(
            self.settings.dam, self.settings.notify, store, self.cache, self.send_unstored
        )
        alarms = engine.monitor.book.alarms()
        alarmed = [alarm.instrument for alarm in alarms if alarm.kind == "system"]
        health, started = HealthAlarms(self.settings.service.alarm_after, alarmed), time.monotonic()
        _freeze_garbage_collector()
        event = store.last_event()
        while not stop.is_set():
            self.wake.clear()
            # First, so that people hear even of a batch that keeps breaking the monitor.
            entries = record.overdue(store, self.clock()).items()
            problems = {subject: Problem(text, urgent=True) for subject, text in entries}
            engine.report(health, {**self.problems(), **problems}, self.clock(), time.monotonic())
            self.reported = time.monotonic()
            before, more = engine.cursor, engine.step(self.clock(), self.reported - started)
            self.scoring = True
            if event != (event := store.last_event()):
                self.explainer.wake.set()
                self.wake_senders()
            if engine.failure:
                stop.wait(1.0)
            elif not more:
                # A reading costs less in a large batch, so a backlog is left to gather.
                (stop if engine.cursor - before >= BACKLOG else self.wake).wait(POLL)

    def send_unstored(self, notices: list[Notice]) -> None:
        for sender in self.senders:
            sender.send_unstored(notices)

    def wake_senders(self) -> None:
        for sender in self.senders:
            sender.wake.set()

    def _await_explainer(self, stop: threading.Event) -> None:
        """Or an alarm in the backlog would go out unexplained."""
        deadline = time.monotonic() + MINUTE
        while not stop.is_set() and time.monotonic() < deadline:
            if self.explainer.warm.wait(0.1):
                return


def _freeze_garbage_collector() -> None:
    """Walking the objects of shap and its libraries stops every thread meanwhile."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
