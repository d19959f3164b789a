"""When many alarms come together, people get the first at once and the rest in one message."""

from collections.abc import Sequence
from math import inf

from damwatch.store.outbox import Notice


def gravity(notice: Notice) -> int:
    """Urgency: a critical alarm, a warning, then a reminder or an end."""
    if notice.event in ("cleared", "reminder"):
        return 0
    return 2 if notice.alarm.severity == "critical" else 1


class Digest:
    """Each message opens a quiet period, which only a more urgent notice ends early."""

    def __init__(self, quiet: float) -> None:
        self._quiet, self._until, self._gravest = quiet, -inf, 0
        self._lead: str | None = None  # the alarm that opened the period by itself
        self._gathered = False

    def choose(self, ready: Sequence[Notice], now: float) -> list[Notice]:
        """Those to send now, as one message."""
        if not ready:
            return []
        worst, over = max(ready, key=gravity), now >= self._until
        if over and self._gathered:
            return self._open(list(ready), now)
        if over or gravity(worst) > self._gravest:
            return self._open([worst], now, more=len(ready) > 1)
        self._gathered = any(notice.alarm.id != self._lead for notice in ready)
        return [notice for notice in ready if notice.alarm.id == self._lead]

    def forget(self) -> None:
        """The last message reached nobody, so nothing should wait on it."""
        self._until = -inf

    def _open(self, chosen: list[Notice], now: float, more: bool = False) -> list[Notice]:
        self._until, self._gravest = now + self._quiet, max(map(gravity, chosen))
        self._lead, self._gathered = chosen[0].alarm.id if len(chosen) == 1 else None, more
        return chosen
