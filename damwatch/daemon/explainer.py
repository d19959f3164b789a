"""Computes the SHAP values of behaviour alarms, on a thread of its own."""

import logging
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from damwatch.judging.explain import explain_next
from damwatch.judging.models import ModelCache
from damwatch.model import explain
from damwatch.store import Store

log = logging.getLogger(__name__)


class Explainer:
    name = "explainer"

    def __init__(
        self, state_dir: Path, cache: ModelCache, on_explained: Callable[[], None]
    ) -> None:
        self.problem: str | None = None
        self.wake, self.warm = threading.Event(), threading.Event()
        self._state_dir, self._cache, self._on_explained = state_dir, cache, on_explained

    def run(self, stop: threading.Event) -> None:
        self._warm_up()
        with Store(self._state_dir, patience=2.0) as store:
            while not stop.is_set():
                self.wake.clear()
                with suppress(sqlite3.OperationalError):  # locked or full: try again
                    if explain_next(store, self._cache):
                        self._on_explained()
                        continue
                self.wake.wait(0.25)

    def _warm_up(self) -> None:
        try:
            explain.warm_up()
        except Exception as error:
            log.exception("the explainer could not warm up")
            self.problem = f"alarms may go without explanations: {error!r}"
        self.warm.set()
