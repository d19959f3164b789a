"""Is it the instrument? These checks raise an alarm of their own, and never end another."""

from dataclasses import dataclass

from damwatch.model.calibration import BAND
from damwatch.monitor.case import Assessment, Case
from damwatch.monitor.ledger import Finding
from damwatch.monitor.samples import Sample

INVALID_READINGS, SOUND_READINGS, FEWEST_REPEATS = 3, 3, 5
ERRATIC_WINDOW, ERRATIC_SPIKES, STEADY_READINGS = 16, 4, 4
PLAY = 0.1  # deviations


@dataclass
class Sensor:
    invalid: int = 0  # readings in a row
    sound: int = 0
    value: float | None = None
    repeats: int = 0
    near: float = 0.0  # the value that the last `stays` readings were within `play` of
    play: float = -1.0
    stays: int = 0
    expected: float = 0.0
    strayed: float = 0.0  # the deviations by which the loads should have moved it meanwhile
    stuck: bool = False
    suspects: int = 0  # a bit for each recent reading
    spikes: int = 0  # and for each that was refuted: a dam that runs away never turns back
    erratic: bool = False

    @property
    def steady(self) -> bool:
        """Whether it can vouch for the dam's return."""
        return not (self.stuck or self.erratic or self.suspects % (1 << STEADY_READINGS))

    def frozen(self, value: float) -> bool:
        return self.stuck and self._stays(value)

    def follow(self, case: Case, assessment: Assessment, longest_run: int, moved: bool) -> None:
        """Stuck means still for longer than ever before, while the loads say that it must move."""
        value, expected = case.value, case.active.expected
        if not self._stays(value):
            self.near, self.play = value, PLAY * case.active.sigma
            self.stays, self.strayed, self.stuck = 0, 0.0, False
        else:  # in small steps, since one leap of the expected value may be a gauge's fault
            self.strayed += min(max((expected - self.expected) / assessment.sigma, -1), 1)
        self.stays += 1
        self.repeats = self.repeats + 1 if value == self.value else 1
        self.value, self.expected = value, expected
        strayed, alarming = abs(self.strayed), assessment.signal is not None and not moved
        long = max(FEWEST_REPEATS, 1.5 * longest_run)
        if self.repeats > max(2, longest_run):
            self.stuck |= alarming or (self.repeats > long and strayed > 1)
        if self.stays > long:  # a caught wire's sensor may still flicker
            self.stuck |= strayed > (1 if alarming else BAND)
        self.suspects = (self.suspects << 1 | assessment.suspect) % (1 << ERRATIC_WINDOW)
        self.spikes = (self.spikes << 1 | assessment.refuted) % (1 << ERRATIC_WINDOW)
        self.erratic = self.spikes.bit_count() >= (2 if self.erratic else ERRATIC_SPIKES)

    def check(self, sample: Sample, moved: bool) -> Finding | None:
        """`moved` says that the instrument's behaviour is in alarm."""
        self.invalid = self.invalid + 1 if "invalid" in sample.flags else 0
        finding = self._fault(sample, moved)
        self.sound = 0 if finding or self.invalid else self.sound + 1
        return finding

    @property
    def returned(self) -> bool:
        return self.sound >= SOUND_READINGS

    def _stays(self, value: float) -> bool:
        return abs(value - self.near) <= self.play

    def _fault(self, sample: Sample, moved: bool) -> Finding | None:
        name, may_be_real = sample.instrument, "the dam may have moved further than it can show"
        if self.invalid >= INVALID_READINGS:
            return Finding("sensor", "warning", f"{name} gives no valid number")
        if "out_of_range" in sample.flags:
            return Finding(
                "sensor", "critical", f"{name} is at the end of its range: {may_be_real}"
            )
        if self.stuck and moved:
            stays = f"{name} left its expected value, and stays at {self.value:g}"
            return Finding("sensor", "critical", f"{stays}: {may_be_real}")
        if self.stuck:
            return Finding(
                "sensor", "warning", f"{name} is stuck at {self.value:g} as loads change"
            )
        if self.erratic:
            return Finding("sensor", "warning", f"{name} is erratic: its readings leap to and fro")
        return None
