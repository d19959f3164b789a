"""Flat-line checks (QARTOD): is a value steady because the dam is, or is its sensor stuck?"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.model.calibration import BAND
from damwatch.records import DAY, HOUR

DOUBTED, STUCK = 1e-2, 1e-7  # the chance that a working gauge would stay flat for so long
FAST = 5  # steps of resolution from one sample to the next
HALT, HABIT = 4, 30 * DAY  # repeats that make a halt; and for how long one excuses the next
FEWEST_REPEATS = 5
PLAY = 0.1  # standard deviations by which a caught wire's sensor may still flicker


class GaugeFlatLine(NamedTuple):
    """A load's stay at one value, and how it has moved and stayed before. Values less than half
    of `resolution` apart count as one."""

    value: float = math.nan
    since: float = -math.inf
    until: float = -math.inf
    repeats: int = 0
    pace: float = 0.0  # the usual change between samples, of late
    cadence: float = 0.0  # the usual time between changes, of late
    longest: float = 0.0
    longest_at: float = math.nan  # most likely a spillway's crest
    halted: float = -math.inf  # when it last ended a true halt that had begun at speed

    def after(self, time: float, value: float, resolution: float) -> "GaugeFlatLine":
        change = abs(value - self.value)
        if change < resolution / 2:
            return GaugeFlatLine(self.value, self.since, time, self.repeats + 1, *self[4:])
        *_, pace, cadence, longest, longest_at, halted = self
        if change > 0:  # which the first sample is not
            if self.repeats and change <= 5 * max(pace, resolution):  # a freed gauge would leap
                if self.until - self.since > longest:
                    longest, longest_at = self.until - self.since, self.value
                if self.repeats >= HALT and pace >= FAST * resolution:
                    halted = time
            cadence += 0.3 * (min(time - self.since, 4 * cadence or math.inf) - cadence)
            step = change / (self.repeats + 1)
            pace += (0.3 if step > pace else 0.6) * (step - pace)
        return GaugeFlatLine(value, time, time, 0, pace, cadence, longest, longest_at, halted)

    def judge(self, resolution: float) -> tuple[bool, bool]:
        """Whether it is in doubt, and whether it is stuck. A reservoir that was moving fast does
        not stop dead, except where it has long stood before, or by habit, as when pumps stop."""
        steps, lasted = self.pace / resolution, self.until - self.since
        known = self.longest > 2 * DAY and abs(self.value - self.longest_at) <= 10 * resolution
        known |= self.since - self.halted < HABIT
        unusual = (steps >= FAST and not known) or lasted > max(1.5 * self.longest, DAY)
        # A logger may repeat a day's value every hour, which is one repeat and not twenty-four.
        due = min(self.repeats, lasted / self.cadence) if self.cadence else self.repeats
        chance = (1 + steps) ** -due if unusual and due >= 0.99 else 1.0
        return chance < DOUBTED, chance < STUCK and due >= 2.5 and lasted >= 2 * HOUR


@dataclass
class SensorFlatLine:
    """An instrument is stuck when it is still for longer than ever in training, while the loads
    say that it must move."""

    value: float = math.nan
    repeats: int = 0
    near: float = 0.0  # the last `stays` readings were within `play` of this
    play: float = -1.0
    stays: int = 0
    expected: float = 0.0
    strayed: float = 0.0  # standard deviations by which the loads should have moved it meanwhile
    stuck: bool = False

    def holds(self, value: float) -> bool:
        """Whether it is stuck, and this value does not free it."""
        return self.stuck and abs(value - self.near) <= self.play

    def may_stick(self, longest_run: int) -> bool:
        """Whether it is stuck, or the next reading could make it so without being alarming."""
        repeated = self.repeats >= FEWEST_REPEATS and self.repeats >= longest_run
        return self.stuck or repeated or abs(self.strayed) > BAND - 1

    def update(
        self, value: float, expected: float, sigma: float, longest_run: int, alarming: bool
    ) -> None:
        """`alarming` says that the reading would raise a behaviour alarm."""
        if abs(value - self.near) > self.play:
            self.near, self.play = value, PLAY * sigma
            self.stays, self.strayed, self.stuck = 0, 0.0, False
        else:  # in small steps, since one leap of the expected value may be a gauge's fault
            self.strayed += min(max((expected - self.expected) / sigma, -1), 1)
        self.stays += 1
        self.repeats = self.repeats + 1 if value == self.value else 1
        self.value, self.expected = value, expected
        if self.stays < 2 and self.repeats < 2:
            return
        strayed, long = abs(self.strayed), max(FEWEST_REPEATS, 1.5 * longest_run)
        if self.repeats > max(2, longest_run):
            self.stuck |= alarming or (self.repeats > long and strayed > 1)
        if self.stays > long:
            self.stuck |= strayed > (1 if alarming else BAND)


def flat_runs(times: Array, values: Array) -> np.ndarray:
    """With no model to ask: runs of one value that last a week, and far outlast the others."""
    if not len(times):
        return np.zeros(0, bool)
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    lengths = np.diff(starts, append=len(times))
    lasted = times[starts + lengths - 1] - times[starts]
    stuck = (lengths > max(10, 5 * np.quantile(lengths, 0.9))) & (lasted > 7 * DAY)
    return np.repeat(stuck, lengths)
