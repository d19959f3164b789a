"""How much of a residual doubtful loads could explain."""

from collections.abc import Callable, Mapping

from damwatch.model.expectation import Expectation
from damwatch.model.version import Model
from damwatch.quality.gauge import Doubt, Gauge


class Doubts(dict[float, dict[str, Doubt]]):
    """The loads that are in doubt at each time of a batch, looked up once for all instruments."""

    def __init__(self, gauges: Mapping[str, Gauge]) -> None:
        self._gauges = gauges

    def __missing__(self, time: float) -> dict[str, Doubt]:
        doubts = ((name, gauge.doubt(time)) for name, gauge in self._gauges.items())
        self[time] = {name: doubt for name, doubt in doubts if any(doubt)}
        return self[time]


def allowances(
    model: Model, doubts: Mapping[str, Doubt], time: float, expect: Callable[[float], Expectation]
) -> dict[str, tuple[float, float]]:
    """For each doubtful load: its age, and how far it could have moved the instrument unseen.
    A leap may be a glitch, so all that it adds to the expected value is in doubt."""
    found = {}
    for load, (age, leapt_at, *_) in doubts.items():
        if leapt_at is not None:
            found[load] = age, abs(expect(time).expected - expect(leapt_at - 0.001).expected)
        elif age:
            found[load] = age, model.calibration.swing(load, age)
    return found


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
