"""Accepting a lasting movement as the new normal."""

import numpy as np

from damwatch.model.version import Model
from damwatch.records import DAY, UserError
from damwatch.training.history import History
from damwatch.training.replay import residuals

NEW_NORMAL_TIME, NEW_NORMAL_READINGS = 14 * DAY, 3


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
