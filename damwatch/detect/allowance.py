"""The dam's allowance of false incidents a year, shared among the tests that use it up."""

from damwatch.dam import Dam
from damwatch.detect.across.groups import groups

ACROSS = 0.6  # of an instrument's allowance, for comparing it with the others


def each(dam: Dam) -> float:
    """An instrument's. False alarms that come together make the dam quieter than this allows."""
    shared = dam.alarms.false_incidents_per_year / max(len(dam.instruments), 1)
    return min(dam.alarms.false_alarms_per_year, shared)


def alone(dam: Dam) -> dict[str, float]:
    """What is left for each instrument's own detectors."""
    compared = {name for group in groups(dam) for name in group.names}
    return {name: each(dam) * (1 - ACROSS * (name in compared)) for name in dam.instruments}
