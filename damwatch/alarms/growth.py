"""When an open alarm pages again."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from damwatch.alarms.finding import Finding
from damwatch.detect.movement import Size
from damwatch.detect.signals import sign
from damwatch.records import Severity


class Paged(NamedTuple):
    """An alarm as people last heard of it."""

    time: float  # of the reading
    message: str
    severity: Severity  # the highest so far
    # For each cause: its size then, and the least that it has been since.
    sizes: Mapping[str, Any]

    @classmethod
    def of(cls, finding: Finding, before: "Paged | None" = None) -> "Paged":
        sizes = {cause: (size.whole, abs(size.whole)) for cause, size in finding.sizes.items()}
        if not before:
            return cls(finding.time, finding.message, finding.severity, sizes)
        severity = "critical" if before.severity == "critical" else finding.severity
        return cls(max(finding.time, before.time), finding.message, severity, sizes)

    def has_grown(self, sizes: Mapping[str, Size]) -> bool:
        """Whether there is a new cause, or one that has doubled or taken a further step."""
        return any(
            cause not in self.sizes or self._has_grown(size, *self.sizes[cause])
            for cause, size in sizes.items()
        )

    def is_exceeded_by(self, finding: Finding) -> bool:
        """Whether one reading, whatever its place in time, is graver or twice as large."""
        doubled = (
            abs(size.now) >= 2 * max(abs(self.sizes.get(cause, (0,))[0]), size.scale)
            for cause, size in finding.sizes.items()
        )
        return finding.severity == "critical" != self.severity or any(doubled)

    def after(self, sizes: Mapping[str, Size]) -> "Paged":
        """With the troughs lowered, so that a spike long past hides no smaller movement."""
        lowered = dict(self.sizes)
        for cause in sizes.keys() & lowered.keys():
            (heard, trough), size = lowered[cause], sizes[cause]
            lowered[cause] = heard, min(trough, max(sign(heard) * size.middle, 0) + size.doubt)
        return self._replace(sizes=lowered)

    def _has_grown(self, size: Size, heard: float, trough: float) -> bool:
        doubled = abs(size.now) >= 2 * max(abs(heard), size.scale)
        if sign(size.lasting) != sign(heard):
            trough = 0.0
        regrown = abs(size.lasting) >= 2 * max(trough, size.scale)
        return doubled or regrown or size.stepped_at > self.time
