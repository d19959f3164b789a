"""The three detectors of an instrument's behaviour, which share one episode."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from damwatch.detect.episode import Episode
from damwatch.detect.ewma import Ewma
from damwatch.detect.innovation import InnovationTest
from damwatch.detect.movement import Movement, Size
from damwatch.detect.shewhart import Shewhart
from damwatch.detect.signals import DetectorInput, Signal, beyond, sign
from damwatch.detect.thresholds import DRIFT_DAYS, thresholds
from damwatch.model.calibration import BAND
from damwatch.model.version import Model
from damwatch.quality.debounce import Debounce
from damwatch.records import DAY

RETURNED = 0.6  # of the drift limit
SPIKE_MEMORY = 4 * DAY  # gross readings less than this apart are one alarm
LEANING = 0.85  # of the drift limit: enough to tell a neighbour's alarm that this one moved too


class Assessment(NamedTuple):
    forecast: float
    signal: Signal | None
    refuted: bool  # the reading before was a pending jump, and this one does not follow it
    returned: bool  # the dam is back from its episode
    lone: bool = False  # it is wild, and the neighbours contradict it: only the next can confirm it


@dataclass
class Behaviour:
    bound: Shewhart = field(default_factory=Shewhart)
    jump: InnovationTest = field(default_factory=InnovationTest)
    drift: Ewma = field(default_factory=Ewma)
    gross: Debounce = field(default_factory=Debounce)  # active while an episode is critical
    interval: float = DAY
    episode: Episode | None = None

    def anchor(self, model: Model, time: float, value: float, expected: float) -> None:
        """Start from a known reading, so that a change of model is no jump, and hides none."""
        self.jump, record = InnovationTest(expected=expected), model.record
        self.interval = (record.trained_until - record.trained_from) / record.readings
        _, variance = self.jump.filter.advance(model.calibration.noise, time)
        self.jump.filter.learn(value - expected, variance)

    def sigma(self, given: DetectorInput) -> float:
        """The band does not widen while an episode is open."""
        return min(given.active.sigma, self.episode.sigma) if self.episode else given.active.sigma

    def assess(
        self,
        given: DetectorInput,
        active: Model,
        baseline: Model,
        per_year: float,
        contradicted: Callable[[float], bool] = lambda leap: False,
    ) -> Assessment:
        """`per_year` is the allowance of false alarms. `contradicted` asks the neighbours."""
        given = given.facing()
        self.interval, days = paced(self.interval, abs(given.time - self.jump.filter.time))
        limits = thresholds(active.calibration.noise, self.interval, per_year)
        sigma, residual = self.sigma(given), given.value - given.active.expected

        z = beyond(residual, given.allowance) / sigma
        last, pending, in_alarm = self.bound.last, self.jump.pending, self.episode is not None
        out, gross = self.bound.update(z, limits.gross, limits.bound)
        bound = Signal("bound", residual, BAND / 2 * sigma) if out else None
        forecast, jump = self.jump.update(given, active.calibration, limits.jump, in_alarm)
        refuted = pending != 0 and pending * (given.value - forecast) < pending**2 / 2
        wild = gross and abs(last) <= 2 * BAND and pending * z <= 0
        if wild and contradicted((z - last) * sigma):
            return Assessment(forecast, None, refuted, False, lone=True)

        if gross or not given.blind:
            critical = gross or (self.gross.active and abs(residual) > BAND * sigma)
            self.gross = self.gross.after(given.time, critical, SPIKE_MEMORY, SPIKE_MEMORY)
        drift, apart = self._drift(given, baseline, days, per_year), None
        if own := given.apart:
            apart = Signal(own.kind, own.size, min(RETURNED * limits.drift, BAND) * sigma, own)

        returned, suspect = False, bool(self.jump.pending)
        if self.episode:
            self.jump.shift += self.jump.filter.hand_over(-math.expm1(-days / DRIFT_DAYS))
            returned = self.episode.update(given, days, bool(bound or jump), gross, suspect)
            returned &= not (self.gross.active or apart)
        signal = (bound if gross else None) or jump or bound or drift or apart
        return Assessment(forecast, signal, refuted, returned)

    def follow(self, given: DetectorInput, found: Assessment) -> Size | None:
        """Open or close the episode. Returns the size of the movement, while there is one."""
        residual, signal = given.value - given.baseline.expected, found.signal
        if found.returned:
            self._close()
        elif signal and not self.episode:
            sigma, abrupt = given.active.sigma, signal.kind != "drift"
            self.episode = Episode(
                given.time, sign(signal.size), sigma, signal.inside, abrupt, residual,
                residual if abrupt else signal.size, Movement(BAND * sigma),
            )  # fmt: skip
        if not self.episode:
            return None
        size = given.value - given.active.expected  # as the alarm states it
        self.episode.movement.scale = BAND * self.sigma(given)
        return self.episode.movement.update(given.time, size, given.allowance)

    def accept(self) -> None:
        """An engineer has taken the present position as the new baseline."""
        self._close()
        self.bound, self.drift, self.gross = Shewhart(), Ewma(), Debounce()

    def _close(self) -> None:
        if self.episode and self.episode.abrupt:  # the mean still holds what is over
            self.drift = Ewma()
        self.jump.filter.slow += self.jump.shift
        self.episode, self.jump.shift = None, 0.0

    def _drift(
        self, given: DetectorInput, baseline: Model, days: float, per_year: float
    ) -> Signal | None:
        """On the residual from loads alone: a filter would follow a drift, and hide it."""
        limits = thresholds(baseline.calibration.noise, self.interval, per_year)
        sigma, weather = given.baseline.sigma, (given.allowance - given.bias) / 2
        z = beyond(given.value - given.baseline.expected, given.bias) / math.hypot(sigma, weather)
        if not self.drift.update(z, days, limits.drift_days, limits.drift):
            return None
        inside = min(RETURNED * limits.drift, BAND) * sigma
        return Signal("drift", self.drift.mean * sigma, inside)


def paced(interval: float, gap: float) -> tuple[float, float]:
    """The usual interval with this gap in it, and the days that the reading after it stands for.
    One reading after an outage is still one reading."""
    interval += 0.2 * ((gap if gap < 4 * interval else 4 * interval) - interval)
    return interval, (gap if gap < 3 * interval else 3 * interval) / DAY
