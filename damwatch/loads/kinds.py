"""The kinds of load, and what follows from each. It imports nothing heavy."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


@dataclass(frozen=True)
class Kind:
    name: str
    gauge: str  # the word for what measures it
    unit: str  # unless the settings give another
    lag_days: tuple[float, ...]  # time constants of the dam's response
    vital: bool = False  # nothing can stand in for it, so its failure is critical
    seasonal: bool = False  # the normals of its own record stand in for a failed gauge
    amount: bool = False  # a sample is the total since the last one, and none may come when dry


LEVEL = Kind("level", "level gauge", "m", (2, 8, 32, 128), vital=True)
TEMPERATURE = Kind(
    "temperature", "thermometer", "°C", (0.25, 1, 2, 4, 8, 16, 32, 64, 128), seasonal=True
)
RAINFALL = Kind("rainfall", "rain gauge", "mm", (1, 4, 16, 64), amount=True)
EVAPORATION = Kind("evaporation", "evaporation gauge", "mm", (1, 4, 16, 64), amount=True)
OTHER = Kind("other", "gauge", "", (2, 8, 32, 128))
KINDS = {kind.name: kind for kind in (LEVEL, TEMPERATURE, RAINFALL, EVAPORATION, OTHER)}
KindName = Literal["level", "temperature", "rainfall", "evaporation", "other"]


class Load(NamedTuple):
    # As models know it: `level`, `temperature` or `rainfall`, whatever the channel is called,
    # and KIND:CHANNEL for every other load.
    name: str
    kind: Kind
    channel: str
    unit: str
    range: tuple[float, float] | None = None  # of plausible values, where the engineer gave one


def kind_of(load: str) -> Kind:
    return KINDS[load.partition(":")[0]]


def is_redundant(load: str) -> bool:
    """Whether a model estimates this load from the others when its gauge fails. That holds for
    every thermometer but the air's."""
    return load.startswith("temperature:")
