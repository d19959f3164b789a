"""Does cost grow with the record? One year and ten of two loads, read every minute.

Every load is stored and screened as in service, which takes some minutes. Four instruments are read
hourly in the last days.
"""

import time
import tracemalloc
from math import inf
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import stations
from benchmarks.stations import TRAINED, memory, models, simulation
from benchmarks.table import compared
from damwatch.demo.simulate import START
from damwatch.judging.engine import Engine
from damwatch.judging.models import ModelCache
from damwatch.records import DAY, HOUR, MINUTE, YEAR, Reading
from tests.rig import deploy
from tests.running import Service
from tests.sites import Site

YEARS = 1, 10
END = TRAINED + 4 * DAY
NOISE = {"reservoir": (0.002, 3), "air": (0.05, 1)}  # a deviation, and decimals
MESSAGES = 20  # of each kind


def readings(times):
    """The simulated dam, with its first three years repeated into the past."""
    source, rng = simulation(), np.random.default_rng(int(times[0]))
    within, found = np.where(times < START, START + (times - START) % (3 * YEAR), times), []
    for name, values in source.channels.items():
        noise, decimals = NOISE.get(name, (0.03, 2))
        rows = np.flatnonzero((name in NOISE) | (times > TRAINED) & (times % HOUR == 0))
        read = np.interp(within[rows], source.times, values) + rng.normal(0, noise, len(rows))
        found += map(
            Reading, [name] * len(rows), times[rows].tolist(), read.round(decimals).tolist()
        )
    return found


def site_of(folder, years):
    return Site(folder / f"{years} years", list(simulation().dam.instruments))


def build(folder):
    for years in YEARS:
        if (site := site_of(folder, years)).config.exists():
            continue
        with site.store() as store, threadpool_limits(1):
            for name, model in models().items():
                deploy(store, name, model, model, now=TRAINED)
            engine = Engine(site.configure().settings.dam, (), store, ModelCache(), quiet=True)
            for part in np.array_split(np.arange(TRAINED - years * YEAR, END, MINUTE), 5 * years):
                store.add(readings(part), now=END, imported=True)
                while engine.step(END, inf):
                    pass


def daemon(site):
    """Seconds until it is healthy, and its memory then."""
    began = time.perf_counter()
    with Service(site.configure().config) as service:
        service.wait_healthy()
        return time.perf_counter() - began, memory(service)


def engine_alone(site):
    """The same for the engine alone, which every command that judges starts."""
    dam, cache, spent = site.settings.dam, ModelCache(), []
    with site.store() as store:
        for _ in range(9):
            began, _kept = time.process_time(), Engine(dam, (), store, cache)
            spent.append(time.process_time() - began)
        tracemalloc.start()
        _kept = Engine(dam, (), store, cache)
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return median(spent), size / 2**20


def lateness(site):
    """Median seconds to store and judge a message, by whether it holds the instruments as well as
    the loads, and whether it is two hours late."""
    spent, held = {}, {}
    with site.store() as store, threadpool_limits(1):
        engine = Engine(site.settings.dam, (), store, ModelCache(), quiet=True)

        def send(at, now):
            message, began = readings(np.array([at])), time.perf_counter()
            store.add(message, now=now)
            while engine.step(now, now - END):
                pass
            spent.setdefault((at % HOUR == 0, at < now), []).append(time.perf_counter() - began)

        for now in np.arange(END, END + MESSAGES * 4 * HOUR, MINUTE).tolist():
            if now % (4 * HOUR) in (0, 30 * MINUTE):
                held[now + 2 * HOUR] = now
            else:
                send(now, now)
            if now in held:
                send(held.pop(now), now)
    return {kind: median(each) for kind, each in spent.items()}


def rows():
    with TemporaryDirectory() as scratch:
        short, long = (
            site_of(stations.kept, years).copy(Path(scratch, str(years))) for years in YEARS
        )
        for name, measure in ("daemon", daemon), ("engine alone", engine_alone):
            start, size = zip(measure(long), measure(short), strict=True)
            work, against = f"start of the {name}, on ten years of minute loads", "one year"
            yield compared(work, *np.multiply(start, 1000), "ms", against, "at most 1.2")
            yield compared("its memory", *size, "MB", against, "at most 1.2")
        spent = lateness(long)
    for name, whole in ("the loads", False), ("loads and instruments", True):
        pair = (spent[whole, late] * 1000 for late in (True, False))
        work = f"a message of {name}, two hours late, on that record"
        yield compared(work, *pair, "ms", "one in order", "at most 10")
