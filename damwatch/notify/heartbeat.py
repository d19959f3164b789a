"""Tells an outside watcher that damwatch is at work. A dead daemon cannot report itself."""

import threading
import time
from collections.abc import Callable

from pydantic import SecretStr

from damwatch.notify.endpoint import Endpoint, Undelivered


class Heartbeat:
    name = "heartbeat"

    def __init__(self, url: SecretStr, every: float, can_alert: Callable[[], bool]) -> None:
        self.problem: str | None = None
        self._endpoint, self._every, self._can_alert = Endpoint(url, 10.0), every, can_alert

    def run(self, stop: threading.Event) -> None:
        due = 0.0
        while not stop.wait(min(self._every, 0.5)):
            if time.monotonic() >= due and self._can_alert():
                due = time.monotonic() + self._every
                self._beat()

    def _beat(self) -> None:
        try:
            self._endpoint.request("GET")
            self.problem = None
        except Undelivered as error:
            self.problem = f"the heartbeat was not delivered: {error}"
