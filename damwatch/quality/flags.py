"""The flags of a verdict's `quality`. docs/alarms.md gives their meanings."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cache


class Flag(StrEnum):
    INVALID = "invalid"
    UNMATCHED = "unmatched"
    UNDEFINED = "undefined"
    DATED_AT_RECEIPT = "dated_at_receipt"
    OUT_OF_RANGE = "out_of_range"
    SUSPECT = "suspect"
    STUCK = "stuck"
    STALE_LOADS = "stale_loads"
    ASSUMED_LOADS = "assumed_loads"  # of a prediction: see docs/predicting.md
    UNWATCHED = "unwatched"
    EXTRAPOLATING = "extrapolating"
    NO_LOADS = "no_loads"
    FITTED = "fitted"
    CONFLICT = "conflict"
    REPLACED = "replaced"
    VOID = "void"
    UNSCORED = "unscored"


# With any of these, the reading was not fully compared with its expected value.
UNJUDGED = frozenset({Flag.INVALID, Flag.STUCK, Flag.UNWATCHED, Flag.NO_LOADS})


def quality(flags: Iterable[Flag]) -> str:
    return " ".join(flags) or "good"


@cache
def flags_of(quality: str) -> frozenset[Flag]:
    return frozenset(flag for flag in Flag if flag in quality.split())
