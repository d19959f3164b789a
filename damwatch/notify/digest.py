"""When many incidents come together, people get the first at once and the rest in one message."""

from collections.abc import Sequence
from math import inf

from damwatch.store.outbox import Notice

CRITICAL, WARNING, ROUTINE = 2, 1, 0


def gravity(notice: Notice) -> int:
    """Urgency: a critical alarm, a warning, then a reminder or an end."""
    if notice.event in ("cleared", "reminder"):
        return ROUTINE
    return CRITICAL if notice.alarm.severity == "critical" else WARNING


def is_digest(message: Sequence[Notice]) -> bool:
    return len({notice.alarm.incident for notice in message}) > 1


class Digest:
    """Each message opens a quiet period, which only a more urgent notice ends early."""

    def __init__(self, quiet: float) -> None:
        self._quiet, self._until, self._gravest = quiet, -inf, 0
        self._lead: set[str] = set()  # the alarms of the incident that opened the period by itself
        self._gathered = False

    def choose(self, ready: Sequence[Notice], now: float) -> list[Notice]:
        """Those to send now, as one message."""
        if not ready:
            return []
        worst, over = max(ready, key=gravity), now >= self._until
        if over and self._gathered:
            return self._open(list(ready), now)
        if over or gravity(worst) > self._gravest:
            own = [notice for notice in ready if notice.alarm.incident == worst.alarm.incident]
            return self._open(own, now, more=len(ready) > len(own))
        urgent = {notice.alarm.incident for notice in ready if notice.alarm.id in self._lead}
        self._gathered = any(notice.alarm.incident not in urgent for notice in ready)
        return [notice for notice in ready if notice.alarm.incident in urgent]

    def forget(self) -> None:
        """The last message reached nobody, so nothing should wait on it."""
        self._until = -inf

    def _open(self, chosen: list[Notice], now: float, more: bool = False) -> list[Notice]:
        self._until, self._gravest = now + self._quiet, max(map(gravity, chosen))
        self._lead = set() if is_digest(chosen) else {notice.alarm.id for notice in chosen}
        self._gathered = more
        return chosen
