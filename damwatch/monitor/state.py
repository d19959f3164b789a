"""All that is kept of an instrument from one reading to the next."""

from dataclasses import dataclass, field
from math import inf

from pydantic import ConfigDict, TypeAdapter, with_config

from damwatch.detect.behaviour import Behaviour
from damwatch.detect.gross_jump import GrossJump
from damwatch.detect.limits import Limits
from damwatch.quality.sensor import Sensor

JSON = ConfigDict(ser_json_inf_nan="constants")


@with_config(JSON)
@dataclass
class State:
    count: int = 0  # of readings judged
    time: float = -inf  # of the last
    tenures: int = 0  # how many have begun
    shifts: int = 0  # accepted into its baseline
    model: str | None = None  # that the detectors are anchored to
    believed: tuple[float, float] | None = None  # the time and value of the last sound reading
    doubts: dict[str, tuple[float, float]] = field(default_factory=dict)  # age and allowance
    beyond: list[str] = field(default_factory=list)  # loads outside the trained range
    outside: bool | None = None  # the band, with no allowance; None if that tells nothing
    raised: dict[str, float] = field(default_factory=dict)  # when, for each family in alarm
    asked_at: float = -inf  # the last reading about which the neighbours were asked
    lacks_model_since: float | None = None
    limits: Limits = field(default_factory=Limits)
    sensor: Sensor = field(default_factory=Sensor)
    behaviour: Behaviour = field(default_factory=Behaviour)
    gross_jump: GrossJump | None = None  # until it has a model


FAMILIES = ("behaviour", "limit", "sensor", "loads")
STATE = TypeAdapter(State)
