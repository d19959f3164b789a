"""The exponentially weighted moving average chart (Roberts 1959), for uneven intervals."""

from dataclasses import dataclass
from math import copysign, expm1

CLIP = 4.0  # standard deviations, or one more than the limit, so that a spike is no drift


@dataclass
class Ewma:
    mean: float = 0.0
    share: float = 0.0  # of its limit

    def update(self, z: float, days: float, memory_days: float, limit: float) -> bool:
        """mean += (1 - exp(-days / memory_days)) * (z - mean), all in standard deviations."""
        if abs(z) > CLIP:
            z = copysign(min(abs(z), max(CLIP, limit + 1)), z)
        self.mean -= expm1(-days / memory_days) * (z - self.mean)
        self.share = abs(self.mean) / limit
        return self.share > 1
