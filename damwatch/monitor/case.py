"""What the detectors are given, and what they answer."""

from typing import Literal, NamedTuple

from damwatch.model.expectation import Expectation


class Case(NamedTuple):
    """A reading, with all that is known of it."""

    time: float
    value: float
    active: Expectation
    baseline: Expectation
    unseen: float = 0.0  # the deviation that stale loads add to the residual
    slack: float = 0.0  # and to its change since the last reading
    blind: bool = False  # a gauge has failed
    lost: bool = False  # the level's, for which nothing can stand in
    leaping: int = 0  # the way that the neighbours have just leapt, if they agree


class Signal(NamedTuple):
    kind: Literal["bound", "jump", "drift"]
    sign: int
    size: float  # of the residual, the step, or the mean residual
    inside: float  # the residual, in its own direction, under which the dam is back


class Assessment(NamedTuple):
    forecast: float
    sigma: float
    suspect: bool  # it surprised, and the next reading will tell whether it was real
    gross: bool
    signal: Signal | None
    anew: bool = False  # the signal is another event than the one already in alarm
    refuted: bool = False  # the reading before was suspect, and this one does not follow it
