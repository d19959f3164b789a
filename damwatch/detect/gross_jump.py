"""A rate-of-change test (QARTOD) for an instrument that has no model yet."""

from dataclasses import dataclass, field
from decimal import Decimal

from damwatch.detect.behaviour import SPIKE_MEMORY
from damwatch.detect.movement import Movement, Size
from damwatch.quality.debounce import Debounce
from damwatch.quality.gaps import usual_interval, with_gap
from damwatch.records import DAY

FEWEST_CHANGES, CHANGES_KEPT = 9, 50
OF_MEAN, OF_LARGEST = 8.0, 3.0  # times the recent changes between readings
AT_ONCE = 3.0  # times the limit: so large a jump does not wait for a second reading
OPEN_FOR = 30 * DAY  # with no model, nothing can tell later whether the jump is still there


@dataclass
class GrossJump:
    """A change far larger than any of late, which the next reading confirms unless it is huge."""

    time: float | None = None
    value: float = 0.0  # the last reading that was no jump
    changes: list[float] = field(default_factory=list)
    gaps: tuple[float, ...] = ()
    pending: float = 0.0
    movement: Movement | None = None  # from `origin`, while in alarm
    origin: float = 0.0
    jumped_at: float = 0.0
    away: Debounce = field(default_factory=Debounce)  # from `origin`

    def update(self, time: float, value: float) -> Size | None:
        """The size of the movement, while there is one."""
        if self.time is None:
            self.time, self.value = time, value
            return None
        change, limit = value - self.value, self._limit(time - self.time, value)
        jumped = abs(change) > limit
        confirmed = jumped and (change * self.pending > 0 or abs(change) > AT_ONCE * limit)
        self.pending = change if jumped and not confirmed else 0.0
        if confirmed:
            self.jumped_at = time
            if not self.movement:
                self.origin, self.movement = self.value, Movement(limit / 2, (change, change))
        elif not jumped:
            self.changes = [*self.changes[1 - CHANGES_KEPT :], abs(change)]
        if not self.pending:
            self.gaps, self.time, self.value = with_gap(self.gaps, time - self.time), time, value
        if not self.movement:
            return None
        if (jumped or not self.away.run) and abs(value - self.origin) <= limit:
            self.origin = value  # it is back, and goes on as the loads move it
        size = self.movement.update(time, value - self.origin)
        self.away = self.away.after(time, abs(size.now) >= size.scale, SPIKE_MEMORY, SPIKE_MEMORY)
        if not self.away.active or (time - self.jumped_at > OPEN_FOR and not self.pending):
            self.movement = None
        return size if self.movement else None

    def _limit(self, gap: float, value: float) -> float:
        changes = self.changes
        if len(changes) < FEWEST_CHANGES:
            return float("inf")
        mean = sum(changes) / len(changes)
        # The loads go on moving it through a gap, at their usual pace.
        limit = max(OF_MEAN * mean, OF_LARGEST * max(changes))
        limit += mean * max(gap / usual_interval(self.gaps) - 1, 0)
        if abs(value - self.value) <= limit:
            return limit
        # A reading that has never changed may still change by a few of its last digit.
        digit = min(Decimal(f"{each:.9g}").as_tuple().exponent for each in (value, self.value))
        return max(limit, OF_MEAN * 10.0 ** int(digit))
