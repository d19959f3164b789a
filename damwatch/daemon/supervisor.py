"""Creates and connects the workers for one set of settings, and reports their health."""

import shutil
import socket
import time
from collections.abc import Callable

from damwatch import ingest
from damwatch.config import Settings
from damwatch.daemon.explainer import Explainer
from damwatch.daemon.schedule import Reporter, Retrainer
from damwatch.daemon.scorer import Scorer
from damwatch.daemon.watchdog import WatchdogAlarm
from damwatch.daemon.workers import Runner
from damwatch.judging.models import ModelCache
from damwatch.monitor.health import Problem
from damwatch.notify import mail
from damwatch.notify.delivery import worker_for
from damwatch.notify.heartbeat import Heartbeat
from damwatch.notify.publish import publishers
from damwatch.notify.reminders import Reminders
from damwatch.records import MINUTE
from damwatch.web.app import Health, create_app
from damwatch.web.server import WebServer

WATCHDOG_AFTER = 20.0  # seconds without a round of the engine, which raises all other alarms


class Supervisor:
    def __init__(
        self,
        settings: Settings,
        listener: socket.socket,
        cache: ModelCache,
        started: float,
        clock: Callable[[], float],
    ) -> None:
        self.settings = settings
        self.reload_problem: Problem | None = None
        self._short_of_space = False
        site, service = settings.site, settings.service
        senders = [worker_for(receiver, settings) for receiver in settings.notify]
        explainer = Explainer(site.state_dir, cache, lambda: self._scorer.wake_senders())
        self._scorer = Scorer(settings, cache, explainer, senders, self.problems, clock)
        self._scoring = Runner(self._scorer, stall_after=2 * MINUTE)
        self._watchdog = WatchdogAlarm(settings.notify, self._scorer.send_unstored)
        reminders = Reminders(
            site.state_dir, settings.notify, lambda: self.ready, self._scorer.wake_senders,
            started, clock,
        )  # fmt: skip
        self._sources = ingest.sources(settings, self._scorer.wake.set, clock)
        app = create_app(settings, self.health, self.workers, cache.get, clock)
        self._runners = [
            Runner(WebServer(app, listener)),
            *(Runner(source, vital=True) for source in self._sources),
            *(Runner(sender) for sender in senders),
            *(Runner(each) for sender in senders for each in sender.recipients.values()),
            *(Runner(publisher) for publisher in publishers(settings)),
            Runner(explainer, urgent=True),
            self._scoring,
            Runner(reminders),
        ]
        if settings.training.schedule != "never":
            self._runners.append(Runner(Retrainer(settings), urgent=True))
        if settings.report.schedule != "never":
            self._runners.append(Runner(Reporter(settings), urgent=True))
        if service.heartbeat_url:
            beat = Heartbeat(service.heartbeat_url, service.heartbeat_every, self._can_alert)
            self._runners.append(Runner(beat))

    def start(self) -> None:
        if any(receiver.is_mail for receiver in self.settings.notify):
            mail.warm_up()
        for runner in self._runners:
            runner.start()

    def stop(self, within: float) -> list[str]:
        """Returns the names of the workers that did not end in time."""
        deadline = time.monotonic() + within
        for runner in self._runners:
            runner.stop()
        return [runner.worker.name for runner in self._runners if not runner.join(deadline)]

    def check_engine(self, now: float) -> None:
        stalled = time.monotonic() - self._scorer.reported > WATCHDOG_AFTER
        self._watchdog.report(self._scoring.failure if stalled else None, now)

    @property
    def ready(self) -> bool:
        return self._scorer.scoring

    @property
    def progressing(self) -> bool:
        return not any(runner.failure for runner in self._runners)

    def workers(self) -> list[str]:
        return [runner.worker.name for runner in self._runners]

    def problems(self) -> dict[str, Problem]:
        found = {runner.worker.name: runner.problem for runner in self._runners}
        found |= {f"{s.name} input": Problem(s.refused) for s in self._sources if s.refused}
        for source in self._sources:
            found |= {name: Problem(text, urgent=True) for name, text in source.losses.items()}
        found |= {"disk": self._disk(), "settings": self.reload_problem}
        if engine := self._scorer.engine:
            found |= engine.problems
        return {subject: problem for subject, problem in found.items() if problem}

    def health(self) -> Health:
        problems, engine = self.problems(), self._scorer.engine
        failing = any(problem.vital for problem in problems.values())
        starting = not self.ready and self.progressing
        working = "degraded" if problems else "ok"
        return Health(
            status="starting" if starting else "failing" if failing else working,
            problems={subject: problem.text for subject, problem in problems.items()},
            waiting=engine.monitor.waiting if engine else 0,
        )

    def _can_alert(self) -> bool:
        """Whether an alarm would reach at least one receiver."""
        senders = self._scorer.senders
        reachable = not senders or not all(sender.problem for sender in senders)
        return self.ready and self.progressing and reachable

    def _disk(self) -> Problem | None:
        state_dir, least = self.settings.site.state_dir, self.settings.service.min_free_mb
        try:
            free = shutil.disk_usage(state_dir).free / 1e6
        except OSError as error:
            return Problem(f"{state_dir}: {error.strerror}", vital=True, urgent=True)
        self._short_of_space = free < least * (1.5 if self._short_of_space else 1.0)
        text = f"only {free:.0f} MB are free for {state_dir}; at none, readings cannot be stored"
        return Problem(text, urgent=True) if self._short_of_space else None
