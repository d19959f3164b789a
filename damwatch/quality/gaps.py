"""How often a channel is read."""

from math import inf

GAPS_KEPT = 12


def with_gap(gaps: tuple[float, ...], gap: float) -> tuple[float, ...]:
    return (*gaps[1 - GAPS_KEPT :], gap)


def usual_interval(gaps: tuple[float, ...]) -> float:
    """The upper quartile of the recent gaps, which neither a repeat nor an outage moves."""
    return sorted(gaps)[len(gaps) * 3 // 4] if gaps else inf
