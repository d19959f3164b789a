"""Each promised speed beside its baseline, in one run: `make bench`. Keep the machine idle."""

import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from benchmarks import baseline, commands, intake, live
from benchmarks.stations import hearing_all
from damwatch.config.training import Training
from damwatch.demo.simulate import simulate
from damwatch.model.explain import explain, warm_up
from damwatch.training import fleet
from damwatch.training.history import Archive

READINGS, PAPER_FITS = 2000, 70


def say(name: str, figure: str) -> None:
    print(f"{name:<56}{figure}", flush=True)


def seconds(work: Callable[[], object], times: int = 1) -> float:
    began = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - began) / times


def models() -> float:
    """Training and explaining. Returns the baseline's seconds for a row."""
    dam = simulate(READINGS / 365.25, stations=1, seed=42)
    history = Archive(dam.dam, dam.readings()).record("PL13-1", dam.readings())
    with threadpool_limits(1):
        theirs = baseline.measure(dam.channels["reservoir"], dam.channels["PL13-1"])
    training, made = Training(jobs=1), []
    cold = seconds(lambda: made.extend(fleet.train([fleet.Job(history, 0.5)], training)))
    model = hearing_all(made[0].model)
    warm = seconds(lambda: list(fleet.train([fleet.Job(history, 0.5, model, model)], training)))
    paper = PAPER_FITS * theirs["fit"]
    say("baseline: a BiGRU fit, the mean of 2", f"{theirs['fit']:.1f} s")
    say(
        "training one instrument",
        f"{cold:.1f} s, {paper / cold:.0f} x faster than {PAPER_FITS} fits",
    )
    say("retraining it, warm-started and gated", f"{warm:.1f} s")
    warm_up()
    ours = seconds(lambda: explain(model, model.background[0].tolist()), 20)
    ratio = (
        f"{theirs['explain'] / ours:.0f} x faster than KernelExplainer's {theirs['explain']:.1f} s"
    )
    say("explaining one alarm", f"{ours * 1000:.1f} ms, {ratio}")
    say("baseline: one row", f"{theirs['row'] * 1000:.1f} ms")
    return theirs["row"]


def main() -> None:
    row = models()
    with TemporaryDirectory() as scratch:
        ours, bare = intake.mqtt(Path(scratch))
    say(
        "MQTT backlog, stored and acknowledged",
        f"{ours:,.0f} a second, {ours / bare:.2f} x bare paho",
    )
    for name, figure in chain(live.backlog_of_100(row), live.large_dam(), live.usual_dam()):
        say(name, figure)
    commands.main()


if __name__ == "__main__":
    main()
