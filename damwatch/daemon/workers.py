"""Runs a worker on a thread, restarts it if it fails, and detects when it stalls."""

import logging
import threading
import time
from collections.abc import Callable
from math import inf
from typing import Protocol

from damwatch.monitor.health import Problem
from damwatch.records import MINUTE

log = logging.getLogger(__name__)

RESTART_PAUSE = 5.0
RECOVERY = 30.0  # seconds that a worker must run after a failure to count as healthy


class Worker(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def problem(self) -> str | None: ...

    def run(self, stop: threading.Event) -> None: ...


class _Stop(threading.Event):
    """A worker checks its stop signal on every round, so each check counts as progress."""

    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__()
        self._clock = clock
        self.expected = clock()  # when the next check is due

    def is_set(self) -> bool:
        self.expected = self._clock()
        return super().is_set()

    def wait(self, timeout: float | None = None) -> bool:
        self.expected = self._clock() + (inf if timeout is None else timeout)
        stopped = super().wait(timeout)
        self.expected = self._clock()
        return stopped


class Runner:
    def __init__(
        self,
        worker: Worker,
        *,
        vital: bool = False,
        urgent: bool = False,
        stall_after: float = 5 * MINUTE,  # longer than a write waits for the store
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.worker, self._vital, self._urgent = worker, vital, urgent
        self._stall_after, self._clock = stall_after, clock
        self._stop = _Stop(clock)
        self._error, self._failed_at = "", -inf
        self._thread = threading.Thread(target=self._run, name=worker.name, daemon=True)

    def start(self) -> None:
        self._stop.expected = self._clock()
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def join(self, deadline: float) -> bool:
        """Whether it ended by then."""
        if self._thread.is_alive():
            self._thread.join(max(0.0, deadline - time.monotonic()))
        return not self._thread.is_alive()

    @property
    def failure(self) -> str | None:
        """Why the worker is not running normally, or None."""
        if self._clock() < self._failed_at + RECOVERY:
            return f"it stopped on an error ({self._error}); see the log"
        if self._clock() > self._stop.expected + self._stall_after:
            return "it has stopped making progress"
        return None

    @property
    def problem(self) -> Problem | None:
        if failure := self.failure:
            return Problem(failure, vital=True, urgent=True)
        text = self.worker.problem
        return Problem(text, self._vital, self._urgent) if text else None

    def _run(self) -> None:
        while True:
            try:
                self.worker.run(self._stop)
                failure = "it ended by itself"
            except Exception as error:
                log.exception("%s failed", self.worker.name)
                failure = type(error).__name__
            if self._stop.is_set():
                return
            self._error, self._failed_at = failure, self._clock()
            if self._stop.wait(RESTART_PAUSE):
                return
