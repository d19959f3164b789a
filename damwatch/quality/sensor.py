"""Is the fault the sensor's? These checks raise an alarm of their own, and end no other."""

from dataclasses import dataclass, field
from enum import StrEnum

from damwatch.quality.debounce import CLEAN_SAMPLES, FORGOTTEN_SAMPLES, Debounce
from damwatch.quality.flags import Flag
from damwatch.quality.flatline import SensorFlatLine


class SensorFault(StrEnum):
    UNMATCHED = "unmatched"
    UNDEFINED = "undefined"
    OUT_OF_RANGE = "out of range"
    STUCK = "stuck"
    STUCK_AWAY = "stuck away"  # from its expected value
    CHATTERS = "chatters"
    INVALID = "invalid"


@dataclass
class Sensor:
    flat_line: SensorFlatLine = field(default_factory=SensorFlatLine)
    faults: Debounce = field(default_factory=Debounce)
    alarm: SensorFault | None = None
    critical: bool = False  # the dam may have moved unseen since the alarm began
    stuck_at: float = 0.0

    def update(
        self, time: float, flags: tuple[Flag, ...], spike: bool, moved: bool
    ) -> SensorFault | None:
        """What the sensor is in alarm for. `spike` says that the reading before was one, and
        `moved` that the instrument's behaviour is in alarm."""
        stuck, invalid = self.flat_line.stuck, Flag.INVALID in flags
        at_end = Flag.OUT_OF_RANGE in flags
        if not self.alarm and self.faults.clean >= FORGOTTEN_SAMPLES:  # rare faults are no chatter
            self.faults = Debounce()
        self.faults = faults = self.faults.after(time, invalid or at_end or stuck or spike)
        if not faults.active:
            self.alarm, self.critical = None, False
        elif at_end or Flag.UNMATCHED in flags:
            self.alarm = SensorFault.OUT_OF_RANGE if at_end else SensorFault.UNMATCHED
        elif Flag.UNDEFINED in flags:
            self.alarm = SensorFault.UNDEFINED
        elif stuck:
            self.alarm = SensorFault.STUCK_AWAY if moved else SensorFault.STUCK
            self.stuck_at = self.flat_line.value
        elif invalid and faults.run >= CLEAN_SAMPLES and not faults.chatters:
            self.alarm = SensorFault.INVALID
        elif faults.chatters:
            self.alarm = SensorFault.CHATTERS
        self.critical |= self.alarm in (SensorFault.OUT_OF_RANGE, SensorFault.STUCK_AWAY)
        return self.alarm
