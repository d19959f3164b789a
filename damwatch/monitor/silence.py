"""A channel is silent when its newest reading is too old by the wall clock."""

from dataclasses import dataclass, field

from damwatch.records import DAY, MINUTE

MISSED_READINGS, GAPS_KEPT = 3, 12
SHORTEST, UNKNOWN = 15 * MINUTE, DAY
CATCH_UP = 5 * MINUTE  # after a start, for what queued up meanwhile


@dataclass
class Pulse:
    newest: float | None = None
    gaps: list[float] = field(default_factory=list)
    watched_since: float | None = None

    def beat(self, time: float, received: float) -> None:
        time = min(time, received or time)  # a date in the future buys no time
        if self.newest is not None and time > self.newest:
            self.gaps = [*self.gaps[1 - GAPS_KEPT :], time - self.newest]
        if self.newest is None or time > self.newest:
            self.newest = time

    def allowance(self, stated: float | None) -> float:
        if stated or not self.gaps:
            return stated or UNKNOWN
        usual = sorted(self.gaps)[(len(self.gaps) - 1) * 3 // 4]
        return max(MISSED_READINGS * usual, SHORTEST)

    def silent(self, stated: float | None, now: float) -> bool:
        last = self.watched_since if self.newest is None else self.newest
        return last is not None and now - last > self.allowance(stated)
