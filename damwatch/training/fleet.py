"""Train many instruments side by side. A job carries all it needs, so workers share no disk."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Literal, NamedTuple

import joblib

from damwatch.config.training import Training
from damwatch.model.version import Model
from damwatch.records import UserError
from damwatch.training import gate
from damwatch.training.fit import fit
from damwatch.training.history import History, TooLittleHistory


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
        raise UserError("training.dask needs the extra: pip install '.[dask]'") from None
    try:
        return Client(address)
    except OSError:
        raise UserError(f"the Dask scheduler at {address} does not answer") from None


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
        reason = "; ".join([f"RMSE {score:.3g} on forward validation", *model.record.remarks])
        return Outcome(name, "first", reason, model)
    older, recent = gate.hold_out(history)
    candidate = fit(older, training, job.active.record)
    ruling = gate.rule(candidate, job.active, job.baseline, recent, job.per_year)
    return Outcome(name, "promoted" if ruling.passed else "rejected", ruling.reason, candidate)
