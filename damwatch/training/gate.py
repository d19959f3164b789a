"""Whether a candidate may replace the active model. Neither has trained on the readings that
decide it, unless the active one has, which only favours staying as we are."""

from typing import NamedTuple

import numpy as np

from damwatch.model.calibration import BAND
from damwatch.model.version import Model
from damwatch.records import DAY
from damwatch.training.folds import rmse
from damwatch.training.history import History
from damwatch.training.replay import Injection, Replay, residuals, rows

HELD_OUT_TIME, HELD_OUT_READINGS = 60 * DAY, 6
INJECTED_BANDS = 1.0, 1.5, 2.5  # steps, in half-widths of the baseline's band
WITHIN = 3  # readings


class Ruling(NamedTuple):
    passed: bool
    reason: str


def hold_out(history: History) -> tuple[History, History]:
    """What a candidate trains on, and the recent readings that judge it."""
    recent = history.times.searchsorted(history.times[-1] - HELD_OUT_TIME)
    first = min(int(recent), len(history.times) - HELD_OUT_READINGS)
    return history.only(slice(first)), history.only(slice(first, None))


def rule(
    candidate: Model, active: Model, baseline: Model, recent: History, per_year: float
) -> Ruling:
    new, old = (rmse(residuals(model, recent)) for model in (candidate, active))
    errors = f"RMSE {new:.3g} against {old:.3g} on {len(recent.times)} held-out readings"
    if new > old:
        return Ruling(False, f"it does worse: {errors}")
    # Sized by the baseline, so that a line of candidates cannot each grow a little blunter.
    band = BAND * np.median([each.sigma for each in baseline.expect(rows(baseline, recent))])
    caught, before = (_caught(model, recent, band, per_year) for model in (candidate, active))
    faults = f"catches {caught} injected steps against {before}"
    if caught < before:
        return Ruling(False, f"it {faults}")
    return Ruling(True, f"{errors}; {faults}")


def _caught(model: Model, recent: History, band: float, per_year: float) -> int:
    replay = Replay(model, recent, per_year)
    starts = np.linspace(1, len(recent.times) - WITHIN, 3).astype(int).tolist()
    sizes = [sign * size * band for size in INJECTED_BANDS for sign in (1, -1)]
    trials = [Injection(start, np.full(WITHIN, size)) for start in starts for size in sizes]
    return sum(replay.first_alarm(trial) is not None for trial in trials)
