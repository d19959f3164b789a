"""Which readings of a formula's inputs go together. It depends on their times alone."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple


class Round(NamedTuple):
    places: list[int]  # of one reading in each input
    matched: bool  # or else they were read in one round, but too far apart


def rounds(inputs: Sequence[Sequence[float]], tolerance: float) -> Iterator[Round]:
    """At most one for each time of the first input. Each input's times are in order."""
    first, *others = inputs
    if not all(others):
        return
    for at, time in enumerate(first):
        own = [_own(first, at, other) for other in others]
        partners = [_partner(time, *each, tolerance) for each in zip(others, own, strict=True)]
        if len(found := [place for place in partners if place is not None]) == len(others):
            yield Round([at, *found], matched=True)
        elif len(found := [place for place in own if place is not None]) == len(others):
            places = list(zip(inputs, [at, *found], strict=True))
            spread = max(times[n] for times, n in places) - min(times[n] for times, n in places)
            if spread < min((times[n] - times[n - 1] for times, n in places if n), default=inf) / 4:
                yield Round([at, *found], matched=False)


def _own(first: Sequence[float], at: int, other: Sequence[float]) -> int | None:
    """The other input's reading of the same round: each of the two is the other's nearest."""
    place = _nearest(other, first[at])
    return place if _nearest(first, other[place]) == at else None


def _partner(time: float, other: Sequence[float], own: int | None, tolerance: float) -> int | None:
    """That of the same round, or else the last one before."""
    for place in own, bisect_right(other, time) - 1:
        if place is not None and place >= 0 and abs(other[place] - time) <= tolerance:
            return place
    return None


def _nearest(times: Sequence[float], time: float) -> int:
    after = bisect_left(times, time)
    earlier = after == len(times) or (after and time - times[after - 1] <= times[after] - time)
    return after - bool(earlier)
