"""How fast is a stored record judged, beside River on the same readings?

damwatch's time is the engine's, from the stored readings to the committed verdicts, with every
member of the ensemble in use. River is given its ten factors ready made, and stores nothing.
Both are CPU time on one core.
"""

import time
from collections import defaultdict
from math import inf
from tempfile import TemporaryDirectory

import numpy as np
from river import anomaly, linear_model, preprocessing
from threadpoolctl import threadpool_limits

from benchmarks.stations import TRAINED, hearing_all, models, simulation
from benchmarks.table import compared
from damwatch.dam import Dam, Instrument
from damwatch.demo.simulate import START
from damwatch.judging.engine import Engine
from damwatch.judging.models import ModelCache
from damwatch.records import YEAR, Reading
from damwatch.store import Store
from tests.rig import LOADS, deploy

READINGS, ROUNDS = 60_000, 3
NOISE = 0.03  # mm, by which the copies of a station differ


def record(count):
    """A dam with so many instruments, in lines that copy the four stations; the station of each;
    and the readings after training, in time order."""
    source, rng = simulation(), np.random.default_rng(0)
    stations, instruments, copies = list(source.dam.instruments.items()), {}, {}
    for number in range(count):
        (station, own), line = stations[number % 4], f"L{number // 4}"
        copies[name := f"{line}-{number % 4}"] = station
        instruments[name] = Instrument(line=line, axis=own.axis, elevation=own.elevation)
    rows = np.flatnonzero(source.times > TRAINED)[: READINGS // count]
    columns = {name: source.channels[name][rows] for name in LOADS}
    for name, station in copies.items():
        columns[name] = (source.channels[station][rows] + rng.normal(0, NOISE, len(rows))).round(2)
    readings = [
        Reading(name, at, float(values[row]))
        for row, at in enumerate(source.times[rows].tolist())
        for name, values in columns.items()
    ]
    return Dam(loads=source.dam.loads, instruments=instruments), copies, readings


@threadpool_limits.wrap(1)  # as in the daemon: a second thread would only spin
def damwatch_rate(dam, copies, readings, trained, imported):
    with TemporaryDirectory() as folder, Store(folder) as store:
        past = simulation().readings(end=TRAINED)
        store.add([r for r in past if r.channel in LOADS], now=TRAINED, imported=True)
        for name, station in copies.items():
            model = hearing_all(trained[station], name)
            deploy(store, name, model, model, now=TRAINED)
        engine, now = Engine(dam, (), store, ModelCache(), quiet=True), readings[-1].time
        while engine.step(now, inf):
            pass
        store.add(readings, now=now, imported=imported)
        began = time.process_time()
        while engine.step(now, inf):
            pass
        spent = time.process_time() - began
        judged = [v for name in copies for v in store.verdicts(name) if v.model]
    assert len(judged) == sum(reading.channel in copies for reading in readings)
    return len(judged) / spent


def ten_factors():
    """The hydrostatic-season-time terms and the air temperature, by time."""
    times, channels = simulation().times, simulation().channels
    head, years = (channels["reservoir"] - 1800) / 85, (times - START) / YEAR
    waves = [wave(2 * np.pi * k * years) for k in (1, 2) for wave in (np.sin, np.cos)]
    table = np.column_stack([head, head**2, head**3, head**4, *waves, years, channels["air"]])
    rows = (dict(zip("abcdefghij", row, strict=True)) for row in table.tolist())
    return dict(zip(times.tolist(), rows, strict=True))


@threadpool_limits.wrap(1)
def river_rate(readings):
    """A scaler, a linear regression and a Gaussian score of the residual: predict, score, learn."""
    factors, own = ten_factors(), [r for r in readings if r.channel not in LOADS]
    watches = defaultdict(
        lambda: (
            preprocessing.StandardScaler() | linear_model.LinearRegression(),
            anomaly.GaussianScorer(),
        )
    )
    began = time.process_time()
    for channel, at, value, *_ in own:
        (regression, scorer), x = watches[channel], factors[at]
        residual = value - regression.predict_one(x)
        scorer.score_one(None, residual)
        scorer.learn_one(None, residual)
        regression.learn_one(x, value)
    return len(own) / (time.process_time() - began)


def rows():
    for count in 24, 300:
        dam, copies, readings = record(count)
        for how, imported in ("imported", True), ("sent live", False):
            pairs = [
                (damwatch_rate(dam, copies, readings, models(), imported), river_rate(readings))
                for _ in range(ROUNDS)
            ]
            work = f"judging a stored record of {count} instruments, {how}"
            yield compared(work, *np.median(pairs, axis=0), "a second", "River", "at least 1")
