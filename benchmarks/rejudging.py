"""What does it cost to correct last week's level, on a short record and on a long one?

    python -m benchmarks.rejudging [--instruments 300] [--years 1 10]

Every instrument is read hourly. Only the last four weeks of each record are really judged: the
years before them are copied into the store by SQL, as a stand-in for years of running.
"""

import argparse
import logging
import time
from dataclasses import replace
from math import inf
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from damwatch.dam import Dam
from damwatch.demo.simulate import START, simulate
from damwatch.judging.engine import Engine
from damwatch.judging.models import ModelCache
from damwatch.monitor.state import STATE, State
from damwatch.records import DAY, HOUR, YEAR, Checkpoint, Reading, Tenure
from damwatch.store import Store
from damwatch.store.amendments import Amendments
from damwatch.training.fit import fit
from damwatch.training.history import Archive
from tests.rig import LOADS, QUICK, TOP, deploy

TRAINED = START + 3 * YEAR
END = TRAINED + 28 * DAY
HOURS = "WITH RECURSIVE hours (t) AS (SELECT ?1 UNION ALL SELECT t + 3600 FROM hours WHERE t < ?2)"


def fill(store, names, years):
    period = END - years * YEAR, TRAINED - 2 * HOUR
    readings = "INSERT INTO readings (channel, time, value, received, imported, status)"
    verdicts = "INSERT INTO verdicts (instrument, time, id, observed, quality, reading)"
    with store.transaction():
        for name in names:
            store.db.execute(
                f"{HOURS} {readings} SELECT ?3, t, 1, t, 1, 0 FROM hours", (*period, name)
            )
            rows = "SELECT ?3, t, ?4 + row_number() OVER (), 1, 'fitted', 0 FROM hours"
            store.db.execute(f"{HOURS} {verdicts} {rows}", (*period, name, store.last_verdict()))


def measure(simulation, model, count, years):
    names = [f"P{number}" for number in range(count)]
    dam = Dam(loads=simulation.dam.loads, instruments={name: {} for name in names})
    with TemporaryDirectory() as folder, Store(folder) as store:
        store.add([r for r in simulation.readings(end=END) if r.channel in LOADS], now=END)
        fill(store, names, years)
        store.set_cursor("scored", str(store.last_reading()))
        for name in names:
            own = replace(model, record=model.record._replace(instrument=name))
            deploy(store, name, own, own, now=0)
            store.add_tenure(name, Tenure(-inf, own.version, own.version, 0, TRAINED))
        engine = start(dam, store)
        recent = [r for r in simulation.readings(TRAINED, END) if r.channel == TOP]
        store.add([r._replace(channel=name) for r in recent for name in names], now=END)
        while engine.step(END, 0):
            pass

        level = store.newest_reading("reservoir", END - 7 * DAY)
        right = Reading("reservoir", level.time, level.value + 0.05)
        Amendments(store, dam.alarms.is_valid, "engineer", END).add("correct", "", {}, [right])
        steps, more = [], True
        while more:
            started, more = time.perf_counter(), engine.step(END, 0)
            steps.append(time.perf_counter() - started)
        return store.last_reading(), sum(steps), max(steps)


def start(dam, store):
    """With a checkpoint at the end of the copied years."""
    state = STATE.dump_json(State(count=2**20, time=TRAINED)).decode()
    store.save_checkpoints(Checkpoint(name, 21, TRAINED, state) for name in dam.instruments)
    return Engine(dam, (), store, ModelCache())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instruments", type=int, default=300)
    parser.add_argument("--years", type=float, nargs="+", default=[1, 10])
    options, simulation = parser.parse_args(), simulate(3.3, HOUR, 1)
    logging.disable()
    past = simulation.readings(end=TRAINED)
    model = fit(Archive(simulation.dam, past).record(TOP, past), QUICK)
    for years in options.years:
        with threadpool_limits(1):
            readings, total, longest = measure(simulation, model, options.instruments, years)
        print(
            f"{years:g} years, {readings:,} readings: judged again in {total:.1f} s;"
            f" a live reading waits {longest:.2f} s at most"
        )


if __name__ == "__main__":
    main()
