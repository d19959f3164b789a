"""A test of the Kalman filter's innovations (Mehra and Peschon 1971), which sees small steps."""

from dataclasses import dataclass, field
from math import hypot

from damwatch.detect.signals import DetectorInput, Signal, sign
from damwatch.model.calibration import BAND, Calibration
from damwatch.model.noise import KalmanFilter

CONFIRMING = 0.9  # of the limit, for the second reading of a jump
LEFT = 0.3  # of a jump: with less of it left, the dam is back
OVERSHOOT = 0.2  # of the limit: a step that ends no further past the expected value is a return


@dataclass
class InnovationTest:
    """An innovation past the limit is a pending jump, which the next reading must confirm."""

    filter: KalmanFilter = field(default_factory=KalmanFilter)
    shift: float = 0.0  # the movement in alarm, which the filter would expect to fade
    expected: float = 0.0  # at the last reading that the filter took in
    pending: float = 0.0
    last: float = 0.0  # the last innovation, if it was large but was taken in

    def update(
        self, given: DetectorInput, calibration: Calibration, limit: float, in_alarm: bool
    ) -> tuple[float, Signal | None]:
        """The forecast, and a step if this reading confirms one. `limit` is in deviations."""
        expected, sigma, doubt = given.active.expected, given.active.sigma, given.step_allowance / 2
        level, variance = self.filter.advance(calibration.noise, given.time)
        limit *= hypot(calibration.innovation_sigma(variance, expected - self.expected), doubt)
        self.filter.slow_variance += doubt**2
        level += self.shift
        forecast = expected + level
        innovation = given.value - forecast
        way = sign(innovation)
        size = abs(innovation) - max(-way * self.last, 0)  # the way back from a spike is no step

        confirmed = way * self.pending > 0 and size > CONFIRMING * limit
        self.pending = innovation if size > limit and not confirmed else 0.0
        self.last = innovation if limit / 2 < size <= limit and not confirmed else 0.0
        if self.pending:
            return forecast, None
        self.expected = expected
        if not confirmed:
            self.filter.learn(innovation, variance + doubt**2)
            return forecast, None
        departed = given.blind or way * (level + innovation) > OVERSHOOT * limit
        if departed or in_alarm:
            self.shift += innovation
        else:
            self.filter.slow += innovation
        inside = min(max(way * (level + LEFT * innovation), 0), BAND / 2 * sigma)
        return forecast, Signal("jump", innovation, inside) if departed else None
