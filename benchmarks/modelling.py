"""The CPU time of training and explaining, beside the paper's recipe and release 0.1.0."""

import time

from threadpoolctl import threadpool_limits

from benchmarks import baseline, training
from benchmarks.stations import hearing_all
from benchmarks.table import compared, number
from damwatch.config.training import Training
from damwatch.model.explain import explain, warm_up
from damwatch.training import fleet
from damwatch.training.history import Archive

PAPER_FITS = 70


def seconds(work, times=1):
    began = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - began) / times


def faster(work, ours, theirs, unit, name, bar):
    row = compared(work, ours, theirs, unit, name, f"at most 1/{bar}")
    return row._replace(ratio=f"1/{number(theirs / ours)}")


def one_instrument():
    dam, theirs = baseline.dam(), baseline.seconds()
    history = Archive(dam.dam, dam.readings()).record("PL13-1", dam.readings())
    settings, made = Training(jobs=1), []
    with threadpool_limits(1):
        cold = seconds(lambda: made.extend(fleet.train([fleet.Job(history, 0.5)], settings)))
        model = hearing_all(made[0].model)
        warm = seconds(lambda: list(fleet.train([fleet.Job(history, 0.5, model, model)], settings)))
        warm_up()
        ours = seconds(lambda: explain(model, model.background[0].tolist()), 20)
    work, paper = f"training on {baseline.READINGS:,} readings", PAPER_FITS * theirs["fit"]
    yield faster(work, cold, paper, "s", f"{PAPER_FITS} BiGRU fits", 30)
    yield compared("retraining on them", warm, cold, "s", "the first training", "at most 20 s")
    explaining = ours * 1000, theirs["explain"] * 1000
    yield faster("explaining one alarm", *explaining, "ms", "KernelExplainer", 100)


def whole_dam():
    work, bar = "first training of 24 stations", "at most 0.5"
    yield compared(work, *training.first_training(), "s", "release 0.1.0", bar)
