"""The Shewhart chart, with a run rule (Shewhart 1931; Western Electric 1956)."""

from dataclasses import dataclass

from damwatch.detect.signals import sign
from damwatch.model.calibration import BAND


@dataclass
class Shewhart:
    last: float = 0.0

    def update(self, z: float, once: float, twice: float) -> tuple[bool, bool]:
        """Whether `z`, a residual in standard deviations, is out of bounds; and whether grossly.

        It is out if it passes `once`, or passes `twice` on the same side as the reading before.
        """
        lasting, self.last = min(abs(z), sign(z) * self.last), z
        gross = abs(z) > once or lasting > 2 * BAND
        return gross or lasting > twice, gross
