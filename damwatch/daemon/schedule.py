"""Retraining on a schedule, in a child process."""

import logging
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

from damwatch.config import Settings, cron
from damwatch.store import Store

log = logging.getLogger(__name__)

TRAINED, FAILURE = "training.done", "training.failure"  # cursors


def trigger(schedule: str) -> BaseTrigger:
    """APScheduler's own reading of cron starts the week on Monday, and wants both days to match."""
    when = cron.parse(schedule)
    times = {"minute": when.minutes, "hour": when.hours, "month": when.months}
    days = {"day": when.days}
    weekdays = {"day_of_week": {(day - 1) % 7 for day in when.weekdays}}
    choices = [days, weekdays] if when.either_day else [days | weekdays]
    return OrTrigger(
        [
            CronTrigger(timezone=UTC, **{key: _listed(v) for key, v in (times | each).items()})
            for each in choices
        ]
    )


def _listed(values: Iterable[int]) -> str:
    return ",".join(map(str, sorted(values)))


class Retrainer:
    name = "training"

    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self.problem: str | None = None
        self.command = [sys.executable, "-P", "-m", "damwatch", "train"]
        self.command += ["--config", str(settings.file), "--scheduled"]
        self._settings, self._clock = settings, clock
        self._due = threading.Event()

    def run(self, stop: threading.Event) -> None:
        with Store(self._settings.site.state_dir, patience=1.0) as store:
            self.problem = store.cursor(FAILURE) or None
            if not store.cursor(TRAINED):
                self._remember(store, {TRAINED: str(self._clock())}, stop)
            scheduler = self._scheduler(float(store.cursor(TRAINED) or self._clock()))
            try:
                while not stop.is_set():
                    if self._due.wait(0.25):
                        self._due.clear()
                        self._train(store, stop)
            finally:
                scheduler.shutdown(wait=False)

    def _scheduler(self, trained: float) -> BackgroundScheduler:
        """Counting from the last success makes up, once, for runs missed, failed or cut short."""
        when = trigger(self._settings.training.schedule)
        since = datetime.fromtimestamp(min(trained, self._clock()), UTC)
        scheduler = BackgroundScheduler(timezone=UTC)
        first = when.get_next_fire_time(None, since)
        scheduler.add_job(
            self._due.set, when, next_run_time=first, misfire_grace_time=None, coalesce=True
        )
        scheduler.start()
        return scheduler

    def _train(self, store: Store, stop: threading.Event) -> None:
        log.info("retraining")
        started = self._clock()
        status, cause = _run_tethered(self.command, stop)
        if status == 0:
            log.info("retraining is done")
            self.problem = None
            self._remember(store, {TRAINED: str(started), FAILURE: ""}, stop)
        elif not stop.is_set():
            self.problem = f"retraining failed: {cause or f'exit status {status}'}"
            self._remember(store, {FAILURE: self.problem}, stop)

    def _remember(self, store: Store, cursors: dict[str, str], stop: threading.Event) -> None:
        while True:
            with suppress(sqlite3.OperationalError):  # locked or full
                with store.transaction():
                    for name, value in cursors.items():
                        store.set_cursor(name, value)
                return
            if stop.wait(1.0):
                return


def _run_tethered(command: list[str], stop: threading.Event) -> tuple[int, str]:
    """The command's exit status, and the last line of its standard error."""
    environment = {key: value for key, value in os.environ.items() if key != "NOTIFY_SOCKET"}
    last = [""]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "damwatch.daemon.tether", *command],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment,
        errors="replace",
        start_new_session=True,
    ) as child:
        relay = threading.Thread(target=_relay, args=(child.stderr, last), daemon=True)
        relay.start()
        while child.poll() is None and not stop.wait(0.1):
            pass
        with suppress(ProcessLookupError):  # with it go any workers that it left behind
            os.killpg(child.pid, signal.SIGKILL)
        relay.join(5.0)
    return child.returncode, last[0]


def _relay(lines: IO[str], last: list[str]) -> None:
    for line in filter(None, map(str.strip, lines)):
        log.info("training: %s", line)
        last[0] = line.removeprefix("damwatch: ")[:500]
