"""Train many instruments side by side. A job carries all it needs, so workers share no disk."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Literal, NamedTuple

import joblib
import numpy as np
from scipy.ndimage import median_filter

from damwatch.config.training import Training
from damwatch.model.version import Model
from damwatch.records import DAY, Refusal, iso
from damwatch.training import gate
from damwatch.training.fit import fit
from damwatch.training.history import History, TooLittleHistory
from damwatch.training.replay import residuals

NEW_NORMAL_TIME, NEW_NORMAL_READINGS = 14 * DAY, 3

STEP, STEP_READINGS = 6.0, 5  # times the usual change between readings; and how long it lasts


class Job(NamedTuple):
    history: History
    per_year: float
    active: Model | None = None
    baseline: Model | None = None


class Outcome(NamedTuple):
    instrument: str
    result: Literal["first", "promoted", "rejected", "waiting", "failed"]
    reason: str
    model: Model | None = None


def train(jobs: Sequence[Job], training: Training) -> Iterator[Outcome]:
    """An outcome for each job, in order. The models are the same wherever they are fitted."""
    with ExitStack() as stack:
        workers = min(training.jobs or joblib.cpu_count(), len(jobs)) or 1
        if training.dask:
            stack.enter_context(_cluster(training.dask))
            stack.enter_context(joblib.parallel_config(backend="dask"))
            workers = -1
        parallel = joblib.Parallel(workers, return_as="generator", batch_size=1)
        yield from parallel(joblib.delayed(_attempt)(job, training) for job in jobs)


def _cluster(address: str) -> AbstractContextManager:
    try:
        from distributed import Client
    except ImportError:
        raise Refusal("training.dask needs the extra: pip install '.[dask]'") from None
    try:
        return Client(address)
    except OSError:
        raise Refusal(f"the Dask scheduler at {address} does not answer") from None


def _attempt(job: Job, training: Training) -> Outcome:
    name = job.history.instrument
    try:
        return _train(job, training)
    except TooLittleHistory as lack:
        return Outcome(name, "waiting", str(lack))
    except Exception as error:  # one instrument's failure never stops the rest
        return Outcome(name, "failed", f"{type(error).__name__}: {error}")


def _train(job: Job, training: Training) -> Outcome:
    history, name = job.history.trainable(), job.history.instrument
    if not (job.active and job.baseline):
        model = fit(history, training)
        score = model.record.scores[model.record.combiner]
        return Outcome(
            name, "first", f"RMSE {score:.3g} on forward validation{_step(model, history)}", model
        )
    older, recent = gate.hold_out(history)
    candidate = fit(older, training, job.active.record)
    ruling = gate.rule(candidate, job.active, job.baseline, recent, job.per_year)
    return Outcome(name, "promoted" if ruling.passed else "rejected", ruling.reason, candidate)


def _step(model: Model, history: History) -> str:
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
        raise Refusal(
            f"{record.instrument} has {len(recent.times)} readings since it moved;"
            f" a new baseline needs {NEW_NORMAL_READINGS}"
        )
    count = max(NEW_NORMAL_READINGS, (recent.times >= recent.times[-1] - NEW_NORMAL_TIME).sum())
    size = float(np.median(residuals(model, recent.only(slice(-count, None)))))
    return model.shifted(since, size)
