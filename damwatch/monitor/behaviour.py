"""The three detectors of a dam's behaviour."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

from damwatch.model.calibration import BAND
from damwatch.model.noise import KalmanFilter
from damwatch.model.version import Model
from damwatch.monitor.case import Assessment, Case, Signal
from damwatch.monitor.episode import Episode
from damwatch.monitor.thresholds import DRIFT_DAYS, Thresholds, thresholds
from damwatch.records import DAY

HELD, PLAIN = 0.6, 0.9  # to confirm a jump: of its first size, and of the jump limit
LEAST_DEPARTURE = 0.5  # deviations; a jump to the expected value is a return, not an event
RETURNED = 0.6  # of the drift limit
LEANING = 0.85  # of the drift limit: enough to say that a neighbour moved too


@dataclass
class Behaviour:
    tracker: KalmanFilter = field(default_factory=KalmanFilter)
    shift: float = 0.0  # the movement in alarm, which the tracker would otherwise expect to fade
    interval: float = DAY
    expected: float = 0.0  # at the last reading that the tracker took in
    doubt: float = 0.0  # the surprise of the last reading, if that was suspect
    kick: float = 0.0  # the last reading's surprise, if it was large but was believed
    last_z: float = 0.0
    drift: float = 0.0  # the baseline's residual, smoothed, in its deviations
    # The way that it is moving, on evidence that may be too weak for an alarm of its own.
    leap: int = 0
    lean: int = 0
    episode: Episode | None = None

    def saved(self) -> dict[str, Any]:
        episode = self.episode and vars(self.episode).copy()
        return vars(self) | {"tracker": vars(self.tracker).copy(), "episode": episode}

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> Self:
        episode = saved["episode"] and Episode(**saved["episode"])
        return replace(cls(**saved), tracker=KalmanFilter(**saved["tracker"]), episode=episode)

    def anchor(self, model: Model, time: float, value: float, expected: float) -> None:
        """Start from a known reading, so that a change of model is no jump, and hides none."""
        self.tracker, self.shift, self.doubt, self.expected = KalmanFilter(), 0.0, 0.0, expected
        record = model.record
        self.interval = (record.trained_until - record.trained_from) / record.readings
        _, variance = self.tracker.advance(model.calibration.noise, time)
        self.tracker.learn(value - expected, variance)

    def forget(self) -> None:
        self.tracker = KalmanFilter()
        self.shift = self.doubt = self.kick = self.drift = self.last_z = 0.0
        if self.episode:
            self.episode.recent, self.episode.grave = 0.0, False

    def glance(self, case: Case) -> Assessment:
        """Judge a reading that is out of turn. It can raise an alarm, and changes nothing."""
        sigma, residual = self._sigma(case), case.value - case.active.expected
        gross = abs(residual) > 2 * BAND * sigma
        signal = Signal("bound", _sign(residual), residual, BAND / 2 * sigma) if gross else None
        return Assessment(case.active.expected, sigma, False, gross, signal)

    def assess(self, case: Case, active: Model, baseline: Model, per_year: float) -> Assessment:
        gap = abs(case.time - self.tracker.time)
        self.interval += 0.2 * (min(gap, 4 * self.interval) - self.interval)
        days = min(gap, 3 * self.interval) / DAY  # one reading after a gap is still one reading
        limits = thresholds(active.calibration.noise, self.interval, per_year)
        sigma, residual = self._sigma(case), case.value - case.active.expected

        doubt = self.doubt
        forecast, jump = self._jump(case, active, limits)
        refuted = bool(doubt) and doubt * self.leap <= 0
        bound = self._bound(residual, sigma, limits)
        drift = None
        if not case.lost:
            slow = thresholds(baseline.calibration.noise, self.interval, per_year)
            drift = self._drift(case, days, slow)
        gross = abs(residual) > limits.gross * sigma
        signal = (bound if gross else None) or jump or bound or drift
        anew = False
        if self.episode and case.time > self.episode.since:
            newly = not (self.episode.grave or case.slack)
            leapt = jump or (gross and (self.doubt or newly))
            leap = case.value - forecast if leapt else 0.0
            anew = self.episode.is_overtaken(case, leap, confirmed=jump is not None)
            self.shift += self.tracker.hand_over(-math.expm1(-days / DRIFT_DAYS))
            self.episode.follow(case, days, abrupt=bool(bound or jump), gross=gross)
        return Assessment(forecast, sigma, bool(self.doubt), gross, signal, anew, refuted)

    def open(self, signal: Signal, case: Case) -> None:
        residual, abrupt = case.value - case.baseline.expected, signal.kind != "drift"
        sigma, recent = case.active.sigma, residual if abrupt else signal.size
        self.episode = Episode(
            signal.sign, sigma, signal.inside, abrupt, case.time, residual, recent
        )

    @property
    def returned(self) -> bool:
        return self.episode is not None and self.episode.is_over

    def close(self) -> None:
        if self.episode and self.episode.abrupt:  # the mean still remembers what is over
            self.drift = 0.0
        self.tracker.slow += self.shift
        self.episode, self.shift = None, 0.0

    def _sigma(self, case: Case) -> float:
        sigma = min(case.active.sigma, self.episode.sigma) if self.episode else case.active.sigma
        return math.hypot(sigma, case.unseen)

    def _bound(self, residual: float, sigma: float, limits: Thresholds) -> Signal | None:
        """Far outside the band once, or clearly outside it twice."""
        z, before, sign = residual / sigma, self.last_z, _sign(residual)
        self.last_z = z
        if abs(z) > limits.gross or min(abs(z), sign * before) > limits.bound:
            return Signal("bound", sign, residual, BAND / 2 * sigma)
        return None

    def _jump(self, case: Case, model: Model, limits: Thresholds) -> tuple[float, Signal | None]:
        """The forecast, and a step if this reading confirms one."""
        expected, sigma, *_ = case.active
        level, variance = self.tracker.advance(model.calibration.noise, case.time)
        spread = model.calibration.innovation_sigma(variance, expected - self.expected)
        limit = limits.jump * math.hypot(spread, case.slack)
        self.tracker.slow_variance += case.slack**2
        level += self.shift
        surprise, doubt = case.value - expected - level, self.doubt
        sign = _sign(surprise)
        size = abs(surprise) - max(-sign * self.kick, 0)  # the way back from a spike is no step

        held = sign * doubt > 0 and size > HELD * abs(doubt)
        backed = size > limit and sign == case.leaping  # a spike does not strike three sensors
        confirmed = backed or (held and size > PLAIN * limit)
        self.doubt = surprise if size > limit and not confirmed else 0.0
        self.kick = surprise if limit / 2 < size <= limit and not confirmed else 0.0
        self.leap = sign if self.doubt or confirmed else 0
        if self.doubt:
            return expected + level, None
        self.expected = expected
        if not confirmed:
            self.tracker.learn(surprise, variance + case.slack**2)
            return expected + level, None
        departed = case.blind or sign * (level + surprise) > LEAST_DEPARTURE * sigma
        if departed or self.episode:
            self.shift += surprise
        else:
            self.tracker.slow += surprise
        halfway = sign * (level + surprise / 2)
        inside = min(max(halfway, LEAST_DEPARTURE * sigma), BAND / 2 * sigma)
        return expected + level, Signal("jump", sign, surprise, inside) if departed else None

    def _drift(self, case: Case, days: float, limits: Thresholds) -> Signal | None:
        """The residual from loads alone, smoothed. A filter would follow a drift, and hide it."""
        expected, sigma, *_ = case.baseline
        z = (case.value - expected) / math.hypot(sigma, case.unseen)
        self.drift += -math.expm1(-days / limits.drift_days) * (min(max(z, -4), 4) - self.drift)
        sign, share = _sign(self.drift), abs(self.drift) / limits.drift
        self.lean = sign if sign * z > 0 and share > LEANING else 0
        if self.lean and share > 1:
            inside = min(RETURNED * limits.drift, BAND / 2) * sigma
            return Signal("drift", sign, self.drift * sigma, inside)
        return None


def _sign(value: float) -> int:
    return 1 if value > 0 else -1
