"""Which verdicts a report or an analysis may use, by their `quality`."""

from functools import cache

from damwatch.quality.flags import UNJUDGED, Flag, flags_of

_NOT_COUNTING = frozenset({Flag.CONFLICT, Flag.REPLACED, Flag.VOID})


@cache
def counts(quality: str) -> bool:
    return _NOT_COUNTING.isdisjoint(flags_of(quality))


@cache
def is_valid(quality: str) -> bool:
    """It counts, and it is a number."""
    return counts(quality) and Flag.INVALID not in flags_of(quality)


@cache
def is_comparable(quality: str) -> bool:
    """Its sensor and its loads' gauges were working, so a model can correct it for the loads."""
    return counts(quality) and UNJUDGED.isdisjoint(flags_of(quality))


@cache
def is_judged(quality: str) -> bool:
    """It could have raised a behaviour alarm, if it has an expected value."""
    return is_comparable(quality) and Flag.FITTED not in flags_of(quality)
