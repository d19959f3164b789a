"""On which days the stations of a departure count as back.

`left` is the share of it that each day's readings show, or NaN. No day rests on more than
`recalled` days before it.
"""

import numpy as np

from damwatch.model import Array

GONE, LEFT, DRIFT_LEFT = 0.05, 1 / 3, 0.6
READINGS, DRIFT_DAYS = 3, 21
PROOF_SHARE, LONGEST_PROOF = 0.5, 45  # of its age, and in days


def after_step(days: np.ndarray, left: Array, opened: int, recalled: int) -> np.ndarray:
    """One that only fades must stay away for a while: a crack closes as the reservoir falls."""
    apart = np.maximum.accumulate(np.where(left >= LEFT, days, opened))
    back, since = left < LEFT, np.maximum(apart, days - recalled)
    start, end = (days[back].searchsorted(each, "right") for each in (since, days))
    totals = np.r_[0, left[back].cumsum()]
    gone = totals[end] - totals[start] < GONE * (end - start)
    proved = days - since >= np.minimum(PROOF_SHARE * (apart - opened), LONGEST_PROOF)
    return back & (end - start >= READINGS) & (gone | proved)


def after_drift(days: np.ndarray, left: Array, opened: int, recalled: int) -> np.ndarray:
    """By the mean of the last weeks, and of three readings at least."""
    read = np.isfinite(left)
    dates, totals = days[read], np.r_[0, left[read].cumsum()]
    end = dates.searchsorted(days, "right")
    start = np.minimum(dates.searchsorted(days - DRIFT_DAYS, "right"), end - READINGS)
    enough = (start >= dates.searchsorted(days - recalled)) & (days - opened >= DRIFT_DAYS)
    return read & enough & (totals[end] - totals[start.clip(0)] < DRIFT_LEFT * (end - start))
