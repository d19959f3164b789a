"""A lasting step in a record: pointing one out, and accepting one as the new normal."""

import numpy as np
from scipy.ndimage import median_filter

from damwatch.model.version import Model
from damwatch.records import DAY, UserError, iso
from damwatch.training.history import History
from damwatch.training.replay import residuals

STEP, STEP_READINGS = 6.0, 5  # times the usual change between readings; and how long it lasts
NEW_NORMAL_TIME, NEW_NORMAL_READINGS = 14 * DAY, 3


def remark(model: Model, history: History) -> str:
    """A word on a lasting step in the history. A model takes it for normal, and is the blunter."""
    raw = residuals(model, history)
    left = median_filter(raw, 2 * STEP_READINGS + 1, mode="nearest")
    steps, usual = np.diff(left), np.quantile(np.abs(np.diff(raw)), 0.9)
    at = int(np.abs(steps).argmax())
    if abs(steps[at]) <= max(STEP * usual, left.std()):
        return ""
    return (
        f"; the record steps by {steps[at]:+.3g} on {iso(history.times[at + 1])[:10]}, which widens"
        " the band: record an offset or an exclusion, and rebaseline"
    )


def recentred(model: Model, record: History, since: float) -> Model:
    """The model, moved to where the instrument now stands. Years of history would outvote the
    new position in any refit, so the movement is kept apart, as a dated shift."""
    recent = record.only(record.times >= since)
    if len(recent.times) < NEW_NORMAL_READINGS:
        raise UserError(
            f"{record.instrument} has {len(recent.times)} readings since it moved;"
            f" a new baseline needs {NEW_NORMAL_READINGS}"
        )
    count = max(NEW_NORMAL_READINGS, (recent.times >= recent.times[-1] - NEW_NORMAL_TIME).sum())
    size = float(np.median(residuals(model, recent.only(slice(-count, None)))))
    return model.shifted(since, size)
