"""Is a gauge at rest because its load is, or because it is stuck?"""

import math
from typing import NamedTuple

from damwatch.records import DAY, HOUR

DOUBTED, STUCK = 1e-2, 1e-7  # the chance that a working gauge would rest so long
FAST = 5  # grains from one sample to the next
NEARBY = 10  # grains
HALT, HABIT = 4, 30 * DAY  # repeats; and for how long one such halt excuses the next


class Rest(NamedTuple):
    """A gauge's stay at one value, and how it has moved and rested before. A grain is the span of
    the values that count as one."""

    value: float = math.nan
    since: float = -math.inf
    until: float = -math.inf
    repeats: int = 0
    pace: float = 0.0  # the usual change between samples, of late
    cadence: float = 0.0  # the usual time between changes, of late
    longest: float = 0.0
    longest_at: float = math.nan  # a spillway's crest, most likely
    halted: float = -math.inf  # when it last ended a true rest that had begun at speed

    def after(self, time: float, value: float, grain: float) -> "Rest":
        change = abs(value - self.value)
        if change < grain / 2:
            return self._replace(until=time, repeats=self.repeats + 1)
        *_, pace, cadence, longest, longest_at, halted = self
        if change > 0:  # which the first sample is not
            if self.repeats and change <= 5 * max(pace, grain):  # a freed gauge would leap
                if self.until - self.since > longest:
                    longest, longest_at = self.until - self.since, self.value
                if self.repeats >= HALT and pace >= FAST * grain:
                    halted = time
            cadence += 0.3 * (min(time - self.since, 4 * cadence or math.inf) - cadence)
            step = change / (self.repeats + 1)
            pace += (0.3 if step > pace else 0.6) * (step - pace)
        return Rest(value, time, time, 0, pace, cadence, longest, longest_at, halted)

    def judge(self, grain: float) -> tuple[bool, bool]:
        """Whether it is in doubt, and whether it is stuck. A reservoir that was moving fast does
        not stop dead, unless where it has long stood before, or by habit, as when pumps stop. None
        rests for much longer than it ever has."""
        steps, lasted = self.pace / grain, self.until - self.since
        known = self.longest > 2 * DAY and abs(self.value - self.longest_at) <= NEARBY * grain
        known |= self.since - self.halted < HABIT
        unusual = (steps >= FAST and not known) or lasted > max(1.5 * self.longest, DAY)
        # A logger may repeat a day's value every hour, which is one repeat and not twenty-four.
        due = min(self.repeats, lasted / self.cadence) if self.cadence else self.repeats
        chance = (1 + steps) ** -due if unusual and due >= 0.99 else 1.0
        return chance < DOUBTED, chance < STUCK and due >= 2.5 and lasted >= 2 * HOUR
