"""What a check has against a reading, and where it takes that."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from damwatch.detect.movement import Size
from damwatch.records import Kind, Severity


class Finding(NamedTuple):
    kind: Kind
    severity: Severity
    message: str
    time: float  # of the reading
    observed: float | None = None
    expected: float | None = None
    lower: float | None = None
    upper: float | None = None
    sizes: Mapping[str, Size] = {}  # by cause; an alarm that has none cannot grow
    notes: Mapping[str, str] = {}
    onset: Mapping[str, Any] = {}  # further fields of the alarm, if this raises it


class Sink(Protocol):
    def sound(self, subject: str, family: str, finding: Finding) -> None:
        """The condition holds at this reading."""

    def clear(self, subject: str, family: str, time: float, why: str | None = None) -> None:
        """It does not hold. `why` is given for any end but a return to normal."""
