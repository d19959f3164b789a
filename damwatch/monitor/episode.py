"""An open behaviour alarm, and the test of the dam's return."""

import math
from dataclasses import dataclass

from damwatch.model.calibration import BAND
from damwatch.monitor.case import Case
from damwatch.monitor.thresholds import DRIFT_DAYS
from damwatch.records import DAY

RETURN_READINGS, RETURN_DAYS = 2, 4.0
PROOF_SHARE, LONGEST_PROOF = 0.25, 120 * DAY  # of the alarm's age
SAME_EVENT_READINGS = 10


@dataclass
class Episode:
    """Its terms are fixed when the alarm is raised, so that nothing can catch up with the dam."""

    sign: int
    sigma: float
    inside: float  # the residual, in its own direction, under which the dam is back
    abrupt: bool
    since: float
    last: float  # residual from the baseline
    recent: float  # its moving mean
    before: float = 0.0  # the residual before the last
    grave: bool = False  # it has been gross, and has not snapped back
    back: int = 0  # readings since it came back in one step, as from a spike
    settled: int = 0  # readings since it last leapt
    calm: int = 0  # readings since it came back
    calm_since: float = 0.0
    is_over: bool = False

    def is_overtaken(self, case: Case, leap: float, confirmed: bool) -> bool:
        """Whether a leap is a new event, which must page though an alarm is open already."""
        residual = case.value - case.active.expected
        large = leap * residual > 0 and min(abs(leap), abs(residual)) > BAND * self.sigma
        # The forecast can lose a restless reading, so the readings themselves must have moved.
        now = case.value - case.baseline.expected
        large &= max(abs(now - self.last), abs(now - self.before)) > BAND / 2 * self.sigma
        if self.back > 1 and confirmed:  # the first to be confirmed is the return itself
            self.back = self.settled = 0
            return True
        anew = large and self.settled >= SAME_EVENT_READINGS
        self.settled = 0 if large else self.settled + 1
        return anew

    def follow(self, case: Case, days: float, abrupt: bool, gross: bool) -> None:
        if case.blind:  # without loads, nobody can tell
            self.calm, self.is_over = 0, False
            return
        residual, band = case.value - case.baseline.expected, BAND * self.sigma
        if -self.sign * residual > band:
            self.sign = -self.sign
        # From gross to normal: scatter alone can carry a reading across less than that.
        snapped = self.sign * self.last > 2 * band and self.sign * residual < self.inside
        self.grave = (self.grave or gross) and not snapped
        self.back += bool(self.back)
        if snapped:
            self.back, self.recent = 1, residual
        self.abrupt |= abrupt
        memory = RETURN_DAYS if self.abrupt else max(DRIFT_DAYS, 2 * days)
        self.recent = min(max(self.recent, -2 * band), 2 * band)  # a wild value is soon forgotten
        self.recent += -math.expm1(-days / memory) * (residual - self.recent)
        self.before, self.last = self.last, residual

        measures = residual, case.value - case.active.expected, self.recent
        if abrupt or any(self.sign * measure >= self.inside for measure in measures):
            self.calm, self.calm_since = 0, case.time
        else:
            self.calm += 1
        # A fault that acts through the loads fades when they do: uplift, with the reservoir empty.
        proof = self.grave * min(PROOF_SHARE * (self.calm_since - self.since), LONGEST_PROOF)
        self.is_over = self.calm >= RETURN_READINGS and case.time - self.calm_since >= proof
