"""The SHAP importance of a model's factor groups, computed on a background thread."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from damwatch.model.explain import explain
from damwatch.model.version import Model
from damwatch.records import UserError


class Importance:
    def __init__(self, load: Callable[[Path], Model]) -> None:
        self._load, self._busy = load, threading.Lock()
        self._known: dict[Path, dict[str, float] | UserError] = {}

    def of(self, path: Path) -> dict[str, float] | None:
        """Each group's mean absolute SHAP value, or None until that is ready: ask again."""
        found = self._known.get(path)
        if isinstance(found, UserError):
            del self._known[path]  # try again next time: the file may be restored
            raise found
        if found is None and self._busy.acquire(blocking=False):
            threading.Thread(target=self._work, args=[path], name="importance").start()
        return found

    def _work(self, path: Path) -> None:
        try:
            model = self._load(path)
            rows = [_attributions(model, row) for row in model.background]
            self._known[path] = {g: float(np.mean([abs(r[g]) for r in rows])) for g in rows[0]}
        except Exception as error:  # any failure is shown, or the page would poll for ever
            self._known[path] = UserError(str(error))
        finally:
            self._busy.release()


def _attributions(model: Model, row: np.ndarray) -> dict[str, float]:
    time.sleep(0.005)  # releases the GIL to the monitor
    return explain(model, row.tolist())[1]
