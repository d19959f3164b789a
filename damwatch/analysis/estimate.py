"""A figure with its interval."""

from typing import NamedTuple

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float

    @property
    def sign(self) -> int:
        """0 if the interval holds zero."""
        return (self.lower > 0) - (self.upper < 0)
