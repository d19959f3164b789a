"""The daemon's main thread: it locks the state folder, starts, reloads and stops."""

import logging
import os
import signal
import socket
import sqlite3
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Literal

from damwatch import config
from damwatch.daemon import systemd
from damwatch.desk import settings_guard
from damwatch.monitor.health import Problem
from damwatch.records import UserError
from damwatch.store import Store, folder

if TYPE_CHECKING:
    from damwatch.daemon.supervisor import Supervisor

log = logging.getLogger(__name__)

STOP_TIMEOUT, STORE_TIMEOUT = 10.0, 30.0


def serve(settings: config.Settings) -> None:
    """Run the daemon in this process, until SIGTERM or SIGINT."""
    daemon = Daemon(settings)
    systemd.start_logging()
    sys.setswitchinterval(0.001)  # an alarm crosses four threads, and waits at each for the GIL
    commands = {
        signal.SIGTERM: daemon.stop,
        signal.SIGINT: daemon.stop,
        signal.SIGHUP: daemon.reload,
    }
    with ExitStack() as handlers:
        for number in commands:
            before = signal.signal(number, lambda got, _: commands[signal.Signals(got)]())
            handlers.callback(signal.signal, number, before)
        if not daemon.run():
            os._exit(0)  # all is committed, and a busy thread can crash Python's teardown


class Daemon:
    def __init__(self, settings: config.Settings, clock: Callable[[], float] = time.time) -> None:
        self._settings, self._clock = settings, clock
        self._commands: SimpleQueue[Literal["stop", "reload"]] = SimpleQueue()  # signal-safe
        self._logged: Mapping[str, Problem] = {}
        self._ready = False

    def stop(self) -> None:
        self._commands.put("stop")

    def reload(self) -> None:
        self._commands.put("reload")

    def run(self) -> bool:
        """Run until stopped. Returns whether every worker then ended."""
        state_dir = self._settings.site.state_dir
        # An open connection keeps the WAL index, which cannot be created on a full disk.
        with (
            Store(state_dir, patience=STORE_TIMEOUT) as self._store,
            folder.lock(state_dir, "daemon") as free,
        ):
            if not free:
                raise UserError(f"another damwatch is already running on {state_dir}")
            settings_guard.verify(self._settings, self._store)
            self._listener = _listen(self._settings)
            try:
                return self._work()
            finally:
                self._listener.close()

    def _work(self) -> bool:
        from damwatch.judging.models import ModelCache  # late, as the import is slow

        log.info("starting to watch %s", self._settings.site.name)
        self._cache, self._started = ModelCache(), self._clock()
        self._supervisor = self._supervisor_for(self._settings, self._listener)
        self._start_workers()
        try:
            while (command := self._next_command()) != "stop":
                self._reload() if command else self._supervise()
        finally:
            systemd.notify(STOPPING=1)
            ended = self._stop_workers()
        log.info("stopped")
        return ended

    def _next_command(self) -> str | None:
        with suppress(Empty):
            return self._commands.get(timeout=0.5 if self._ready else 0.05)
        return None

    def _supervisor_for(self, settings: config.Settings, listener: socket.socket) -> "Supervisor":
        from damwatch.daemon.supervisor import Supervisor

        return Supervisor(settings, listener, self._cache, self._started, self._clock)

    def _start_workers(self) -> None:
        """No engine runs at this point, so none can judge a change under the old settings."""
        try:
            settings_guard.adopt(self._settings, self._store, "damwatch", self._clock())
        except sqlite3.OperationalError as error:  # locked or full; the dam must be watched anyway
            text = f"the settings are in force, but could not be recorded ({error}): reload again"
            self._supervisor.reload_problem = Problem(text, urgent=True)
        self._supervisor.start()

    def _stop_workers(self) -> bool:
        busy = self._supervisor.stop(STOP_TIMEOUT)
        if busy:
            log.warning("not waiting any longer for: %s", ", ".join(busy))
        return not busy

    def _supervise(self) -> None:
        if self._supervisor.ready and not self._ready:
            self._ready = True
            if not self._supervisor.reload_problem:
                log.info("scoring; health is at http://%s/healthz", self._settings.web.listen)
            systemd.notify(READY=1)
        self._supervisor.check_engine(self._clock())
        if self._ready:  # while starting, sources are still connecting
            self._report(self._supervisor.problems())

    def _report(self, problems: Mapping[str, Problem]) -> None:
        if self._supervisor.progressing:
            status = "; ".join(f"{name}: {problem.text}" for name, problem in problems.items())
            systemd.notify(WATCHDOG=1, STATUS=status[:1000] or "watching")
        for subject in problems.keys() - self._logged.keys():
            log.warning("%s: %s", subject, problems[subject].text)
        for subject in self._logged.keys() - problems.keys():
            log.info("%s: in order", subject)
        self._logged = problems

    def _reload(self) -> None:
        systemd.notify(RELOADING=1, MONOTONIC_USEC=time.monotonic_ns() // 1000)
        self._ready = False
        try:
            self._replace_supervisor(config.load(self._settings.file))
            log.info("the settings are reloaded")
        except (UserError, OSError, sqlite3.DatabaseError) as error:
            cause = error.brief if isinstance(error, settings_guard.Undecided) else str(error)
            text = f"the old settings stay in force: {' '.join(cause.split())}"
            self._supervisor.reload_problem = Problem(text, urgent=True)
            self._logged = {}

    def _replace_supervisor(self, settings: config.Settings) -> None:
        """Everything that can fail is done before the old workers are stopped."""
        if settings.site.state_dir != self._settings.site.state_dir:
            raise UserError("a new site.state_dir needs a restart")
        settings_guard.verify(settings, self._store)
        moved = settings.web.address != self._settings.web.address
        listener = _listen(settings) if moved else self._listener.dup()
        try:
            supervisor = self._supervisor_for(settings, listener)
        except BaseException:
            listener.close()
            raise
        self._stop_workers()
        self._listener.close()
        self._settings, self._listener, self._supervisor = settings, listener, supervisor
        self._start_workers()


def _listen(settings: config.Settings) -> socket.socket:
    host, port = settings.web.address
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UserError(f"cannot listen on {settings.web.listen} (web.listen): {cause}") from None
