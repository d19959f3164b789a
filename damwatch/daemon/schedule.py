"""Retraining and reports on a schedule, each in a child process."""

import logging
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import IO

from damwatch.config import Settings, cron
from damwatch.records import HOUR, iso
from damwatch.store import Store

log = logging.getLogger(__name__)

POLL = 0.25
CLOCK_SLACK = HOUR  # a clock that is set back by less than this repeats no run


class ScheduledCommand:
    """A damwatch command that is run on a schedule, at low priority."""

    name: str
    activity: str
    retry = inf  # after a failure

    def __init__(
        self, settings: Settings, schedule: str, arguments: list[str], clock: Callable[[], float]
    ) -> None:
        self.problem: str | None = None
        self.command = [sys.executable, "-P", "-m", "damwatch", arguments[0]]
        self.command += ["--config", str(settings.file), *arguments[1:]]
        self._state_dir, self._schedule, self._clock = settings.site.state_dir, schedule, clock
        self._done, self._failure = f"{self.name}.done", f"{self.name}.failure"

    def period(self, last: float, now: float) -> list[str]:
        """Arguments that depend on when the last run that succeeded began."""
        return []

    def run(self, stop: threading.Event) -> None:
        """The schedule counts from the last success, so one run makes up for all that were missed.
        The wall clock is read on every round and never slept on, since it can be stepped."""
        with Store(self._state_dir, patience=1.0) as store:
            self.problem = store.cursor(self._failure) or None
            counted_from, retry_at = self._last_success(store, stop), inf
            due = cron.next_run(self._schedule, counted_from)
            while not stop.wait(POLL):
                now = self._clock()
                if now >= due or time.monotonic() >= retry_at:
                    self._work(store, stop)
                    retry_at = time.monotonic() + self.retry if self.problem else inf
                elif now < counted_from - CLOCK_SLACK:
                    self._last_success(store, stop)
                else:
                    continue
                counted_from, due = now, cron.next_run(self._schedule, now)

    def _last_success(self, store: Store, stop: threading.Event) -> float:
        """When it began. With none, or one that a fast clock dated ahead, now takes its place."""
        last, now = float(store.cursor(self._done) or inf), self._clock()
        if last <= now + CLOCK_SLACK:
            return last
        self._save_cursors(store, {self._done: str(now)}, stop)
        return now

    def _work(self, store: Store, stop: threading.Event) -> None:
        log.info(self.activity)
        started = self._clock()
        command = self.command + self.period(self._last_success(store, stop), started)
        status, cause = _run_child(command, stop, self.name)
        if status == 0:
            log.info("%s is done", self.activity)
            self.problem = None
            self._save_cursors(store, {self._done: str(started), self._failure: ""}, stop)
        elif not stop.is_set():
            self.problem = f"{self.activity} failed: {cause or f'exit status {status}'}"
            self._save_cursors(store, {self._failure: self.problem}, stop)

    def _save_cursors(self, store: Store, cursors: dict[str, str], stop: threading.Event) -> None:
        while True:
            with suppress(sqlite3.OperationalError):  # locked or full
                with store.transaction():
                    for name, value in cursors.items():
                        store.set_cursor(name, value)
                return
            if stop.wait(1.0):
                return


class Retrainer(ScheduledCommand):
    name, activity = "training", "retraining"

    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        super().__init__(settings, settings.training.schedule, ["train", "--scheduled"], clock)


class Reporter(ScheduledCommand):
    """Each report begins where the last one that was delivered ended."""

    name, activity, retry = "report", "mailing the report", 6 * HOUR

    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        super().__init__(settings, settings.report.schedule, ["report", "--mail"], clock)

    def period(self, last: float, now: float) -> list[str]:
        return ["--from", iso(int(last)), "--to", iso(int(now))]


def _run_child(command: list[str], stop: threading.Event, name: str = "") -> tuple[int, str]:
    """The command's exit status, and the last line of its standard error."""
    environment = {key: value for key, value in os.environ.items() if key != "NOTIFY_SOCKET"}
    last = [""]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "damwatch.daemon.child", *command],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment,
        errors="replace",
        start_new_session=True,
    ) as child:
        relay = threading.Thread(target=_relay, args=(name, child.stderr, last), daemon=True)
        relay.start()
        while child.poll() is None and not stop.wait(0.1):
            pass
        with suppress(ProcessLookupError):  # also kills any workers that it left
            os.killpg(child.pid, signal.SIGKILL)
        relay.join(5.0)
    return child.returncode, last[0]


def _relay(name: str, lines: IO[str], last: list[str]) -> None:
    for line in filter(None, map(str.strip, lines)):
        log.info("%s: %s", name, line)
        last[0] = line.removeprefix("damwatch: ")[:500]
