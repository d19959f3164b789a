"""The alarm that the monitor is not running, which the monitor cannot raise itself."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from damwatch.config.service import Receiver
from damwatch.notify import paging
from damwatch.records import Alarm
from damwatch.store.outbox import Notice


class WatchdogAlarm:
    """It is sent from memory, since the store may be the cause."""

    def __init__(self, receivers: Sequence[Receiver], send: Callable[[list[Notice]], None]) -> None:
        self._receivers, self._send = receivers, send
        self._alarm: Alarm | None = None

    def report(self, cause: str | None, now: float) -> None:
        if cause and not self._alarm:
            message = f"Readings are not being scored: {cause}"
            self._alarm = Alarm(f"scoring-{now:.0f}", "scoring", "system", "critical", now, message)
            self._send(paging.notices("raised", self._alarm, self._receivers))
        elif self._alarm and not cause:
            over, self._alarm = replace(self._alarm, cleared_at=now), None
            self._send(paging.notices("cleared", over, self._receivers))
