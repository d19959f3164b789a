"""The time for which an instrument's behaviour is in alarm, and the test of the dam's return."""

import math
from dataclasses import dataclass

from damwatch.detect.movement import Movement
from damwatch.detect.signals import DetectorInput
from damwatch.detect.thresholds import DRIFT_DAYS
from damwatch.model.calibration import BAND
from damwatch.records import DAY

RETURN_READINGS, RETURN_DAYS = 2, 4.0
PROOF_SHARE, LONGEST_PROOF = 0.25, 120 * DAY  # of the alarm's age


@dataclass
class Episode:
    """Thresholds are frozen at onset, so retraining cannot clear the alarm."""

    since: float
    sign: int
    sigma: float
    inside: float  # the residual, in its own direction, under which the dam is back
    abrupt: bool
    last: float  # residual from the baseline
    mean: float  # its moving mean
    movement: Movement
    was_gross: bool = False  # and has not come back in one step since
    calm: int = 0  # readings since it came back
    calm_since: float = 0.0

    def update(
        self, given: DetectorInput, days: float, abrupt: bool, gross: bool, suspect: bool
    ) -> bool:
        """Whether the dam is back. After a suspect reading, that takes twice as many."""
        if given.blind:
            self.calm = 0
            return False
        residual, band = given.value - given.baseline.expected, BAND * self.sigma
        snapped_back = self.sign * self.last > 2 * band and self.sign * residual < self.inside
        self.was_gross = (self.was_gross or gross) and not snapped_back
        self.abrupt |= abrupt
        memory = RETURN_DAYS if self.abrupt else max(DRIFT_DAYS, 2 * days)
        self.mean = residual if snapped_back else self.mean
        self.mean -= math.expm1(-days / memory) * (residual - self.mean)
        self.last = residual

        measures = residual, given.value - given.active.expected, self.mean
        out = abrupt or abs(residual) > band
        if out or any(self.sign * each + given.bias >= self.inside for each in measures):
            self.calm, self.calm_since = 0, given.time
        else:
            self.calm += 1
        self.calm = -RETURN_READINGS if suspect else self.calm
        # A fault that acts through the loads fades when they do: uplift, with the reservoir empty.
        proof = self.was_gross * min(PROOF_SHARE * (self.calm_since - self.since), LONGEST_PROOF)
        return self.calm >= RETURN_READINGS and given.time - self.calm_since >= proof
