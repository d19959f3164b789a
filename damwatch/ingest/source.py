"""The base of sources and publishers: they retry after any failure, and report its cause."""

import hashlib
import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from damwatch.config import Settings
from damwatch.records import UserError
from damwatch.store import Store

T = TypeVar("T")
log = logging.getLogger(__name__)


class ServiceError(Exception):
    """A failure outside damwatch. Its message is a plain sentence with no secret in it."""


class Stopped(Exception):
    """The daemon is stopping."""


class Connector:
    """A worker that talks to an outside service, and is restarted after each failure."""

    name: str
    longest_pause = 5.0

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.problem: str | None = "has not started yet"

    def run(self, stop: threading.Event) -> None:
        pause = 0.0
        while not stop.wait(pause):
            started = time.monotonic()
            try:
                with Store(self.settings.site.state_dir) as store:
                    self.work(store, stop)
            except Stopped:
                return
            except (ServiceError, UserError) as failure:
                self.problem = str(failure)
            except (sqlite3.Error, OSError) as error:
                self.problem = store_problem(error)
            except Exception as error:
                log.exception("%s failed", self.name)
                self.problem = f"failed with {type(error).__name__}; the log has more"
            lasted = time.monotonic() - started > 2 * self.longest_pause
            pause = 0.1 if lasted else min(2 * pause + 0.1, self.longest_pause)

    def work(self, store: Store, stop: threading.Event) -> None:
        """Go on until `stop` is set, or raise."""
        raise NotImplementedError


class Source(Connector):
    def __init__(
        self,
        settings: Settings,
        on_stored: Callable[[], None],
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(settings)
        self.on_stored, self.clock = on_stored, clock
        self.refused: str | None = None  # input that waits for someone to mend it
        self.losses: dict[str, str] = {}  # input that is gone, or would be, by subject
        self.prepare(settings)

    def prepare(self, settings: Settings) -> None:
        """Set up what outlasts a failure. It opens nothing."""
        raise NotImplementedError


def store_problem(error: Exception) -> str:
    return f"the store cannot be written: {error}"


def unless_stopped(stop: threading.Event, call: Callable[[], T]) -> T:
    """Make a call that may hang on the network, without holding up a stop."""
    outcome: Future[T] = Future()

    def make() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    if not stop.is_set():
        threading.Thread(target=make, daemon=True).start()
    while not stop.is_set():
        if wait([outcome], 0.1).done:
            return outcome.result()
    raise Stopped


def digest(*parts: object) -> str:
    """A short name for values, the same in every process."""
    return hashlib.blake2s(repr(parts).encode(), digest_size=5).hexdigest()
