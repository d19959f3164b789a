"""The answers that were last worked out. A page asks for the same ones every few seconds."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

MOST = 500  # a history takes up to 80 kB

T = TypeVar("T")


class Memory:
    """A least-recently-used cache that threads may share."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}
        self._lock = threading.Lock()

    def recall(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key in self._known:
                self._known[key] = self._known.pop(key)
                return self._known[key]
        found = make()
        with self._lock:
            self._known[key] = found
            if len(self._known) > MOST:
                del self._known[next(iter(self._known))]
        return found
