"""Do neighbours bring an alarm sooner, and can retraining hide a creep?

python -m benchmarks.safeguards
"""

from dataclasses import replace
from statistics import fmean

import numpy as np

from benchmarks.detection import real
from damwatch.backtest import Backtest
from damwatch.config.training import Training
from damwatch.dam import Loads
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


def neighbours(seeds=range(200, 206)):
    """Four stations move together, with and without being declared neighbours."""
    found = {(shape, linked): [] for shape in ("step", "drift", "none") for linked in (True, False)}
    for seed in seeds:
        dam = simulate(13, stations=4, seed=seed)
        run = trained(dam.dam, dam.readings(), START + 10 * YEAR)
        sigma = {name: m.record.scores[m.record.combiner] for name, m in run.baselines.items()}
        apart = {
            name: each.model_copy(update={"line": None})
            for name, each in run.dam.instruments.items()
        }
        for linked, plan in (
            (True, run.dam),
            (False, run.dam.model_copy(update={"instruments": apart})),
        ):
            clean = alarms(run, dam=plan)
            found["none", linked].append(len(clean) / 3 / 4)
            for onset in run.until + np.array([60, 240, 420]) * DAY:
                shapes = {"step": lambda years: 3.0, "drift": lambda years: 3 * years}
                for shape, size in shapes.items():

                    def added(r, size=size, onset=onset, sigma=sigma):
                        return (
                            (r.time >= onset)
                            * sigma.get(r.channel, 0)
                            * size((r.time - onset) / YEAR)
                        )

                    known = {(alarm.instrument, alarm.raised_at) for alarm in clean}
                    new = [
                        a
                        for a in alarms(run, added, dam=plan)
                        if (a.instrument, a.raised_at) not in known
                    ]
                    first = min((alarm.raised_at for alarm in new), default=run.readings[-1].time)
                    found[shape, linked].append((first - onset) / DAY)
    labels = {"step": "days to a step", "drift": "days to a drift", "none": "false alarms a year"}
    for shape, label in labels.items():
        mean = np.median if shape == "step" else fmean
        together, apart = mean(found[shape, True]), mean(found[shape, False])
        print(f"{label}: {together:.2f} as neighbours, {apart:.2f} apart")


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
