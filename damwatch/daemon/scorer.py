"""The engine's thread."""

import gc
import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from damwatch.config import Settings
from damwatch.daemon.deployed import Shelf
from damwatch.daemon.engine import Engine
from damwatch.daemon.explainer import Explainer
from damwatch.daemon.troubles import Problem
from damwatch.notify.courier import Courier
from damwatch.records import MINUTE
from damwatch.store import Store, folder
from damwatch.store.outbox import Notice

POLL = 0.25  # for what other processes write; the daemon's own sources wake it
FLOOD = 3000  # readings a second, more than any live traffic


@dataclass
class _Inflow:
    cursor: int
    recent: float = 0.0
    measured: float = field(default_factory=time.monotonic)

    def rate(self, cursor: int) -> float:
        """Readings a second, over about the last second."""
        now = time.monotonic()
        self.recent = self.recent * math.exp(self.measured - now) + cursor - self.cursor
        self.cursor, self.measured = cursor, now
        return self.recent


@dataclass
class Scorer:
    settings: Settings
    shelf: Shelf
    explainer: Explainer
    couriers: list[Courier]
    problems: Callable[[], Mapping[str, Problem]]
    started: float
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
                    with Store(state_dir, patience=2.0) as store:
                        return self._score(store, stop)
            stop.wait(POLL)
        return None

    def _score(self, store: Store, stop: threading.Event) -> None:
        self.engine = engine = Engine(self.settings, store, self.shelf, self.started, self.hurry)
        _spare_the_collector()
        event, inflow = store.last_event(), _Inflow(engine.cursor)
        while not stop.is_set():
            self.wake.clear()
            # First, so that people hear even of a batch that keeps breaking the monitor.
            engine.report(self.problems(), self.clock())
            self.reported = time.monotonic()
            more = engine.step(self.clock())
            self.scoring = True
            if event != (event := store.last_event()):
                self.explainer.wake.set()
                self.wake_couriers()
            if engine.failure:
                stop.wait(1.0)
            elif not more:
                # A model costs much the same for one reading as for many: let a backlog gather.
                (stop if inflow.rate(engine.cursor) > FLOOD else self.wake).wait(POLL)

    def hurry(self, notices: list[Notice]) -> None:
        for courier in self.couriers:
            courier.hurry(notices)

    def wake_couriers(self) -> None:
        for courier in self.couriers:
            courier.wake.set()

    def _await_explainer(self, stop: threading.Event) -> None:
        """Or an alarm in the backlog would go out unexplained."""
        deadline = time.monotonic() + MINUTE
        while not stop.is_set() and time.monotonic() < deadline:
            if self.explainer.warm.wait(0.1):
                return


def _spare_the_collector() -> None:
    """Walking the objects of shap and its libraries stops every thread for tens of milliseconds."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
