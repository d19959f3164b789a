"""How much of a residual doubtful loads could explain."""

from collections.abc import Mapping
from math import inf

from damwatch.model.version import Model
from damwatch.quality.gauge import Doubt, Gauge

STEEPEST = 3.0  # a response at its steepest, over its mean slope across the load's range


class Doubts:
    """The loads that are in doubt at each time of a batch, looked up once for all instruments."""

    def __init__(self, gauges: Mapping[str, Gauge]) -> None:
        self._gauges = gauges
        self._found: dict[float, dict[str, Doubt]] = {}

    def at(self, time: float) -> dict[str, Doubt]:
        if time not in self._found:
            doubts = ((name, gauge.doubt(time)) for name, gauge in self._gauges.items())
            self._found[time] = {name: doubt for name, doubt in doubts if any(doubt)}
        return self._found[time]


def allowances(model: Model, doubts: Mapping[str, Doubt]) -> dict[str, tuple[float, float]]:
    """For each doubtful load: its age, and how far it could have moved the instrument unseen."""
    swing = model.calibration.swing
    return {
        load: (age, swing(load, age) + STEEPEST * leap * swing(load, inf))
        for load, (age, leap, *_) in doubts.items()
        if age or leap
    }


def step_allowance(
    model: Model,
    before: Mapping[str, tuple[float, float]],
    now: Mapping[str, tuple[float, float]],
    gap: float,
) -> float:
    """The same for the change between two readings. While a gauge stays out, its load can only
    have moved for the time between them, which leaves a check for larger jumps."""
    total = 0.0
    for load in sorted(before.keys() | now.keys()):
        (was, earlier), (age, later) = before.get(load, (0, 0)), now.get(load, (0, 0))
        still_out = was > 0 and age > 0 and was - age <= gap
        total += model.calibration.swing(load, gap) if still_out else earlier + later
    return total
