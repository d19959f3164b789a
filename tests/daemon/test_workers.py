import threading
import time
from types import SimpleNamespace

from damwatch.daemon import workers
from tests.servers import wait_until


def started(run, clock):
    runner = workers.Runner(
        SimpleNamespace(name="worker", problem=None, run=run),
        stall_after=10,
        clock=lambda: clock.now,
    )
    runner.start()
    return runner


def end(runner):
    runner.stop()
    assert runner.join(time.monotonic() + 60)


def test_a_worker_that_hangs_is_noticed_until_it_goes_on():
    clock, hanging, freed = SimpleNamespace(now=0), threading.Event(), threading.Event()

    def run(stop):
        hanging.set()
        freed.wait()
        stop.wait(3600)

    runner = started(run, clock)
    assert hanging.wait(60)
    clock.now = 11
    assert runner.problem == ("it has stopped making progress", True, True)
    freed.set()
    clock.now = 3000  # a long pause between polls is no hang
    wait_until(lambda: not runner.problem)
    end(runner)


def test_a_worker_that_fails_is_started_again_and_counts_as_failed_for_a_while(monkeypatch):
    monkeypatch.setattr(workers, "RESTART_PAUSE", 0)
    clock, runs = SimpleNamespace(now=0), []

    def run(stop):
        runs.append(1)
        if len(runs) == 1:
            raise KeyError("hunter2")
        stop.wait()

    runner = started(run, clock)
    wait_until(lambda: len(runs) == 2)
    assert runner.failure == "it stopped on an error (KeyError); see the log"
    clock.now = workers.RECOVERY
    wait_until(lambda: not runner.failure)
    end(runner)
