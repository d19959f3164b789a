"""Is it the instrument? These checks add an alarm of their own, and never take one away."""

from dataclasses import dataclass

from damwatch.monitor.case import Assessment, Case
from damwatch.monitor.ledger import Finding
from damwatch.monitor.samples import Sample

INVALID_READINGS, SOUND_READINGS, FEWEST_REPEATS = 3, 3, 5
ERRATIC_WINDOW, ERRATIC_SPIKES, STEADY_READINGS = 16, 4, 4


@dataclass
class Sensor:
    invalid: int = 0  # readings in a row
    sound: int = 0
    value: float | None = None
    repeats: int = 0
    expected_then: float = 0.0  # when the value was first read
    stuck: bool = False
    suspects: int = 0  # a bit for each recent reading
    spikes: int = 0  # and for each that was refuted: a dam that runs away never turns back
    erratic: bool = False

    @property
    def steady(self) -> bool:
        """Whether it can vouch for the dam's return."""
        return not (self.stuck or self.erratic or self.suspects % (1 << STEADY_READINGS))

    def frozen(self, value: float) -> bool:
        return self.stuck and value == self.value

    def follow(self, case: Case, assessment: Assessment, longest_run: int, moved: bool) -> None:
        """Stuck means still for longer than ever before, while the loads say that it must move."""
        expected = case.active.expected
        if case.value != self.value:
            self.value, self.repeats, self.stuck, self.expected_then = (
                case.value,
                0,
                False,
                expected,
            )
        self.repeats += 1
        if self.repeats > max(2, longest_run):
            long = self.repeats > max(FEWEST_REPEATS, 1.5 * longest_run)
            strayed = abs(expected - self.expected_then) > assessment.sigma
            self.stuck |= (long and strayed) or (assessment.signal is not None and not moved)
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
