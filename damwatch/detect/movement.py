"""How large a movement in alarm is, and how fast it grows."""

from dataclasses import dataclass, field
from typing import NamedTuple

from damwatch.detect.signals import beyond, sign
from damwatch.records import DAY

STEADY_READINGS = 10  # before a further step is an event of its own
MILESTONE = 2**0.5  # growth from one point of the rate to the next
ACCELERATING = 1.3  # times the earlier rate


class Size(NamedTuple):
    """Signed, in the instrument's unit."""

    whole: float  # the newest reading's
    now: float  # that, beyond what doubtful loads could explain
    lasting: float  # what the last two readings agree on
    middle: float  # the median of the last three, with the doubt in it
    doubt: float
    scale: float  # a size below this is within the scatter, and counts as this
    stepped_at: float  # when it last took a further step of twice `scale`


class Rate(NamedTuple):
    per_day: float
    earlier: float | None  # given where the movement is accelerating


@dataclass
class Movement:
    scale: float
    recent: tuple[float, float] = (0.0, 0.0)  # the two sizes before, oldest first
    doubts: tuple[float, float] = (0.0, 0.0)
    steady: int = 0  # readings in a row, up to the older of those, with no large change
    stepped_at: float = -1e15
    time: float = 0.0
    milestones: list[tuple[float, float]] = field(default_factory=list)  # first, and last two

    def update(self, time: float, size: float, doubt: float = 0.0) -> Size:
        (older, last), doubts = self.recent, max(doubt, *self.doubts)
        large = 2 * self.scale + 2 * doubts
        step = _agreed(size - older, last - older)
        away = abs(size) > self.scale + doubt and step * size > 0
        if abs(step) > large and away and self.steady >= STEADY_READINGS:
            self.stepped_at = self.time
        self.steady = 0 if abs(last - older) > large else self.steady + 1
        now = beyond(size, doubt)
        lasting = _agreed(now, beyond(last, self.doubts[1]))
        self.recent, self.doubts, self.time = (last, size), (self.doubts[1], doubt), time
        self._note(time, abs(lasting), abs(now))
        middle = sorted((older, last, size))[1]
        return Size(size, now, lasting, middle, doubts, self.scale, self.stepped_at)

    @property
    def rate(self) -> Rate | None:
        """Since the last milestone but one, for as long as it goes on growing."""
        if len(self.milestones) < 3:
            return None
        (onset, first), (start, before), (end, _) = self.milestones
        per_day = (abs(self.recent[1]) - before) / (self.time - start) * DAY
        if self.time - end > 2 * (end - start) or per_day <= 0:
            return None
        earlier = (before - first) / (start - onset) * DAY
        return Rate(per_day, earlier if per_day > ACCELERATING * earlier else None)

    def _note(self, time: float, lasting: float, now: float) -> None:
        reached = self.milestones[-1][1] if self.milestones else 0.0
        if self.milestones and abs(self.recent[1]) + self.doubts[1] < reached / 2:
            self.milestones, reached = [], 0.0  # it has receded, or that was a spike
        if lasting and now >= max(MILESTONE * reached, reached + self.scale):
            self.milestones = [*self.milestones[:1], *self.milestones[1:][-1:], (time, now)]


def _agreed(one: float, other: float) -> float:
    """The smaller of two amounts on the same side, or else zero."""
    return sign(one) * min(abs(one), abs(other)) if one * other > 0 else 0.0
