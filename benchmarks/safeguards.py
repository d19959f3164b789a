"""Do neighbours bring an alarm sooner, and can retraining hide a creep?

python -m benchmarks.safeguards
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.detection import real
from damwatch.backtest import Backtest
from damwatch.config.training import Training
from damwatch.dam import Dam, Instrument, Loads
from damwatch.demo.simulate import START, simulate
from damwatch.records import BEHAVIOUR, DAY, YEAR


def trained(dam, readings, until):
    run = Backtest(dam, readings, until, Training())
    list(run.train())
    return run


def alarms(run, added=lambda reading: 0.0, retrain_every=None, **changes):
    readings = [r._replace(value=r.value + added(r)) for r in run.readings]
    again = replace(run, readings=readings, verdicts=[], alarms={}, retrainings=[], **changes)
    again.run(again.periods(retrain_every))
    return [alarm for alarm in again.alarms.values() if alarm.kind in BEHAVIOUR]


def step(run, onset):
    """Every station moves by three of its own deviations."""
    sigma = {name: m.record.scores[m.record.combiner] for name, m in run.baselines.items()}
    return lambda r: (r.time >= onset) * sigma.get(r.channel, 0) * 3


def neighbours(seeds=range(200, 206)):
    """The wait for the first alarm on four stations, with and without their being neighbours."""
    found = defaultdict(list)
    for seed in seeds:
        dam = simulate(13, stations=4, seed=seed)
        run = trained(dam.dam, dam.readings(), START + 3652 * DAY)
        alone = dict.fromkeys(run.dam.instruments, Instrument(neighbours=()))
        plans = run.dam, Dam(loads=run.dam.loads, instruments=alone)
        clean = [alarms(run, dam=plan) for plan in plans]
        found["false alarms a year, each"].append([len(each) / 3 / 4 for each in clean])
        for onset in run.until + DAY * np.array([30, 200, 370, 540]):
            if any(a.raised_at < onset < (a.cleared_at or np.inf) for each in clean for a in each):
                continue
            runs = (alarms(run, step(run, onset), dam=plan) for plan in plans)
            firsts = [min(a.raised_at for a in each if a.raised_at >= onset) for each in runs]
            found["days to a step's first alarm"].append([(at - onset) / DAY for at in firsts])
    for name, pairs in found.items():
        together, apart = np.mean(pairs, axis=0)
        print(f"{name}: {together:.2f} as neighbours, {apart:.2f} alone ({len(pairs)} trials)")


def creep():
    """5 mm a year on the arch's crest, from July 2010."""
    loads, period = (
        Loads(level="Water_Level", temperature="Tb"),
        ("2000-01-01", "2009-12-31", "2012-12-31"),
    )
    for split in real("crest", "icold2022.xlsx", loads, "CB2_236_196", [period]):
        run, onset = trained(*split[1:]), split.until + 182 * DAY
        for rate in 5, -5:

            def added(r, rate=rate, onset=onset):
                return (r.channel == "CB2_236_196") * rate * max(r.time - onset, 0) / YEAR

            for name, every in ("frozen", None), ("retrained", 180 * DAY):
                spans = [
                    f"day {(a.raised_at - onset) / DAY:.0f} to "
                    + (f"{(a.cleared_at - onset) / DAY:.0f}" if a.cleared_at else "the end")
                    for a in alarms(run, added, every)
                ]
                print(f"creep of {rate:+} mm a year, {name}: in alarm from {', '.join(spans)}")


if __name__ == "__main__":
    creep()
    neighbours()
