"""The kinds of load, and what follows from each. It imports nothing heavy."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Kind:
    name: str
    gauge: str  # the word for what measures it
    unit: str  # unless the settings give another
    lag_days: tuple[float, ...]  # time constants of the dam's response
    vital: bool = False  # nothing can stand in for it, so its failure is critical
    seasonal: bool = False  # last year's values stand in for a failed gauge
    amount: bool = False  # a sample is what fell since the last one, and none may come when dry


LEVEL = Kind("level", "level gauge", "m", (2, 8, 32, 128), vital=True)
TEMPERATURE = Kind(
    "temperature", "thermometer", "°C", (0.25, 1, 2, 4, 8, 16, 32, 64, 128), seasonal=True
)
RAINFALL = Kind("rainfall", "rain gauge", "mm", (1, 4, 16, 64), amount=True)
KINDS = {kind.name: kind for kind in (LEVEL, TEMPERATURE, RAINFALL)}


class Load(NamedTuple):
    name: str  # as models know it, whatever its channel is called
    kind: Kind
    channel: str
    unit: str
    range: tuple[float, float] | None = None  # of plausible values, where the engineer gave one
