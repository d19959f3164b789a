"""Four simulated stations and their models, which the benchmarks of speed copy."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from damwatch.config.training import Training
from damwatch.demo.simulate import START, simulate
from damwatch.model.learners.linear_stack import LinearStack
from damwatch.model.version import Model
from damwatch.records import HOUR, YEAR
from damwatch.training.fit import fit
from damwatch.training.history import Archive

EVERY, TRAINED = 6 * HOUR, START + 3 * YEAR
kept: Path | None = None  # a folder for what takes long to make


@cache
def simulation():
    return simulate(5, EVERY, stations=4, seed=11)


@cache
def models():
    """A model for each station."""
    past, found = simulation().readings(end=TRAINED), {}
    archive = Archive(simulation().dam, past)
    for name in simulation().dam.instruments:
        path = kept and kept / f"{name}.npz"
        if path and path.exists():
            found[name] = Model.load(path)
            continue
        found[name] = fit(archive.record(name, past), Training(budget=0.1, jobs=1))
        if path:
            found[name].save(path)
    return found


def hearing_all(model, name="PL13-1", seed=0):
    """A version of its own, in which no member is spared."""
    combiner = LinearStack(list(model.record.settings))
    combiner.weights = {"shares": np.array([0.5, 0.25, 0.25])}
    record = model.record._replace(instrument=name, seed=seed, combiner="linear")
    return replace(model, record=record, ensemble=replace(model.ensemble, combiner=combiner))


def memory(service):
    """In MB."""
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024
