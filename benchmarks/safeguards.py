"""Can retraining hide a creep?

python -m benchmarks.safeguards
"""

from dataclasses import replace

from benchmarks.splits import real
from damwatch.backtesting import Backtest
from damwatch.config.training import Training
from damwatch.dam import Loads
from damwatch.records import BEHAVIOUR, DAY, YEAR


def trained(dam, readings, until):
    run = Backtest(dam, readings, until, Training())
    list(run.train())
    return run


def alarms(run, added, retrain_every):
    readings = [r._replace(value=r.value + added(r)) for r in run.readings]
    again = replace(run, readings=readings, verdicts=[], alarms={}, retrainings=[])
    again.run(again.periods(retrain_every))
    return [alarm for alarm in again.alarms.values() if alarm.kind in BEHAVIOUR]


def creep():
    """5 mm a year on the arch's crest, from July 2010."""
    loads, crest = Loads(level="Water_Level", temperature="Tb"), "CB2_236_196"
    split = real(
        "crest", "icold2022.xlsx", loads, crest, ("2000-01-01", "2009-12-31", "2012-12-31")
    )
    run, onset = trained(*split[1:]), split.until + 182 * DAY
    for rate in 5, -5:

        def added(r, rate=rate):
            return (r.channel == crest) * rate * max(r.time - onset, 0) / YEAR

        for name, every in ("frozen", None), ("retrained", 180 * DAY):
            spans = [
                f"day {(a.raised_at - onset) / DAY:.0f} to "
                + (f"{(a.cleared_at - onset) / DAY:.0f}" if a.cleared_at else "the end")
                for a in alarms(run, added, every)
            ]
            print(f"creep of {rate:+} mm a year, {name}: in alarm from {', '.join(spans)}")


if __name__ == "__main__":
    creep()
