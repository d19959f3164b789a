"""How often a channel is read."""

from collections.abc import Sequence
from math import inf
from statistics import median_low

from damwatch.records import DAY, MINUTE

GAPS_KEPT = 12
MISSED_READINGS, SHORTEST_SILENCE = 3, 15 * MINUTE


def with_gap(gaps: tuple[float, ...], gap: float) -> tuple[float, ...]:
    return (*gaps[1 - GAPS_KEPT :], gap)


def usual_interval(gaps: Sequence[float]) -> float:
    """The upper quartile of the recent gaps, which neither a repeat nor an outage moves."""
    return sorted(gaps)[len(gaps) * 3 // 4] if gaps else inf


def allowed_age(gaps: Sequence[float], waits: Sequence[float], stated: float | None) -> float:
    """How old the newest reading may get. `waits` are the ages it had reached at past uploads."""
    if stated or not gaps:
        return stated or DAY
    # One upload alone may have been a backlog, so it shows at most a daily routine.
    upload = 1.5 * median_low([*waits, DAY][: max(len(waits), 2)]) if waits else 0
    return max(MISSED_READINGS * usual_interval(gaps), upload, SHORTEST_SILENCE)
