"""Loads that are formulas of channels, and amounts that come as running totals."""

from collections.abc import Iterator, Sequence
from math import isnan, nan

from damwatch.dam import Dam
from damwatch.quality.samples import formed, raw_samples
from damwatch.records import Origin, Reading

DROPOUT = 100  # mm; a total that comes back by more than this had not been reset


def load_readings(dam: Dam, channel: str, readings: Sequence[Reading]) -> list[Reading]:
    """The readings of a load's channel that its formula gives, by time."""
    formula = dam.loads.formulas[channel]
    inputs = [raw_samples(dam, part, readings) for part in formula.parts]
    found = [
        Reading(
            channel,
            each.time,
            each.value if each.is_sound else nan,
            imported=each.imported,
            origin=Origin.FORMULA,
        )
        for each in formed(channel, formula, inputs, [False] * len(inputs))
    ]
    return list(_rises(found)) if formula.counter else found


def with_loads(dam: Dam, readings: Sequence[Reading]) -> Sequence[Reading]:
    """Readings in time order, with those that the loads' formulas give."""
    derived = [each for load in dam.loads.formulas for each in load_readings(dam, load, readings)]
    return sorted([*derived, *readings], key=lambda each: each.time) if derived else readings


def _rises(totals: Sequence[Reading]) -> Iterator[Reading]:
    """What a counter gained at each reading, through its resets. It looks two valid totals back."""
    earlier = last = nan
    for reading in totals:
        if isnan(total := reading.value):
            yield reading
            continue
        dropped_out = last < earlier / 2 and total >= earlier and total - last > DROPOUT
        start = earlier + max(last, 0) if dropped_out else 0 if total < last / 2 else last
        if not isnan(start):
            yield reading._replace(value=round(max(total - start, 0.0), 9))
        earlier, last = last, total
