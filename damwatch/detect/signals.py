"""What the detectors of behaviour are given, and what they answer."""

from typing import Literal, NamedTuple

from damwatch.model.expectation import Expectation


class Apart(NamedTuple):
    """An instrument's part in a departure from the other stations."""

    since: float
    until: float
    kind: Literal["jump", "drift"]
    size: float  # when it was found
    stations: int  # that share it
    whole: bool  # all the lines moved, and it stands for them


class DetectorInput(NamedTuple):
    time: float
    value: float
    active: Expectation
    baseline: Expectation
    allowance: float = 0.0  # the most of the residual that doubtful loads could explain
    step_allowance: float = 0.0  # and of its change since the last reading
    bias: float = 0.0  # the part of `allowance` that does not average out, as weather does
    blind: bool = False  # a gauge has failed
    apart: Apart | None = None

    def facing(self) -> "DetectorInput":
        """With the deviations of the side of the band on which the reading lies."""
        if not self.active.least:
            return self
        active, baseline = self.active.facing(self.value), self.baseline.facing(self.value)
        return self._replace(active=active, baseline=baseline)


class Signal(NamedTuple):
    kind: Literal["bound", "jump", "drift"]
    size: float  # of the residual, the step, or the mean residual
    inside: float  # the residual, in the direction of `size`, under which the dam is back
    apart: Apart | None = None  # if the other stations gave the evidence


def sign(value: float) -> int:
    return 1 if value > 0 else -1


def beyond(residual: float, allowance: float) -> float:
    """The part of a residual that the allowance cannot explain."""
    return residual - min(max(residual, -allowance), allowance)
