"""How quiet is a sound dam, and how soon is a fault in it seen?

    python -m benchmarks.whole_dam [WORD ...]

Each simulated gravity dam is trained on five years and watched for four: sound, and with each
fault at two places and times. The real dam is ICOLD's arch, with its six instruments. Only alarms
about behaviour count. A word, such as hourly or ICOLD, picks dams. All take half an hour.
"""

import sys
from datetime import UTC
from statistics import fmean

import numpy as np
from joblib import Parallel, delayed

from benchmarks.gravity_dam import FAULTS, START, GravityDam
from benchmarks.splits import DATA
from damwatch.backtesting import Backtest
from damwatch.cli.options import columns, moment
from damwatch.config.training import Training
from damwatch.dam import Dam, Instrument, Loads
from damwatch.ingest import files
from damwatch.records import BEHAVIOUR, DAY, HOUR, YEAR, iso

TRAINED, WATCHED = 5, 4  # years
DAMS = {  # blocks of three stations, the time between readings, and how many such dams are tried
    "3 instruments, daily": (1, DAY, 12),
    "24 instruments, daily": (8, DAY, 6),
    "300 instruments, daily": (100, DAY, 1),
    "9 instruments, hourly": (3, HOUR, 3),
    "24 instruments, weekly": (8, 7 * DAY, 3),
}
ICOLD = {"CB2_236_196": "mm", "CB3_195_161": "mm", "C4_C5": "mm"}
ICOLD |= {"PZCB2": "m", "PZCB3": "m", "Seepage": "l/min"}


def trained(dam, readings, until):
    run = Backtest(dam, readings, until, Training(jobs=1))
    list(run.train())
    return run.baselines


def alarms(dam, readings, until, baselines):
    run = Backtest(dam, readings, until, Training(jobs=1), baselines)
    run.run(run.periods(None))
    return [alarm for alarm in run.alarms.values() if alarm.kind in BEHAVIOUR]


def incidents(found):
    return len({alarm.incident for alarm in found})


def quiet(sound, until, end):
    """Incidents a year, critical ones, and the share of days with an alarm open."""
    days, years = np.arange(until, end, DAY), (end - until) / YEAR
    open_on = [(a.raised_at <= days) & (days < (a.cleared_at or np.inf)) for a in sound]
    critical = incidents(alarm for alarm in sound if alarm.severity == "critical")
    return [incidents(sound) / years, critical / years, np.any(open_on, axis=0).mean()]


def measure(blocks, every, seed):
    """`quiet`, the days to see each fault, and the incidents that one fault makes."""
    source = GravityDam(blocks, TRAINED + WATCHED, every, seed)
    dam, until, end = source.dam, START + TRAINED * YEAR, source.times[-1]
    baselines = trained(dam, source.readings(), until)
    sound = alarms(dam, source.readings(), until, baselines)
    usual, waits, counts = {(a.instrument, a.raised_at) for a in sound}, [], []
    for kind in FAULTS:
        for years, block in (0.6, 1 + blocks // 2), (1.9, 1 + blocks // 5):
            onset = until + years * YEAR
            found = alarms(dam, source.readings(source.fault(kind, onset, block)), until, baselines)
            new = [alarm for alarm in found if (alarm.instrument, alarm.raised_at) not in usual]
            first = min((alarm.raised_at for alarm in new), default=end)
            waits.append((first - onset) / DAY)
            counts.append(incidents(a for a in new if a.raised_at <= first + 180 * DAY))
    return [*quiet(sound, until, end), *np.reshape(waits, (-1, 2)).mean(axis=1), fmean(counts)]


def icold(year):
    """Its alarms, in the three years after training."""
    instruments = {name: Instrument(unit=unit) for name, unit in ICOLD.items()}
    loads = Loads(level="Water_Level", temperature="Tb", rainfall="Rainfall")
    dam = Dam(loads=loads, instruments=instruments)
    until, end = (moment("", f"{each}-12-31", UTC) for each in (year, year + 3))
    readings = files.read(DATA / "icold2022.xlsx", list(dam.channels), UTC).readings
    readings = [reading for reading in readings if reading.time <= end]
    found = alarms(dam, readings, until, trained(dam, readings, until))
    figures = "{:.2f} incidents a year, {:.2f} critical, open on {:.2f} of days"
    told = [f"  {iso(a.raised_at)[:10]} {a.severity} {a.kind} {a.instrument}" for a in found]
    return "\n".join([f"ICOLD to {year}: {figures.format(*quiet(found, until, end))}", *told])


def main(words):
    def wanted(name):
        return not words or any(word in name for word in words)

    rows = [["dam", "dams", "incidents/y", "critical", "open", *FAULTS, "per fault"]]
    for name in filter(wanted, DAMS):
        blocks, every, count = DAMS[name]
        found = Parallel(-1)(delayed(measure)(blocks, every, 100 + seed) for seed in range(count))
        rows.append([name, str(count), *(f"{value:.3g}" for value in np.mean(found, axis=0))])
    print(columns(rows))
    if wanted("ICOLD") and DATA.exists():
        print(*Parallel(-1)(map(delayed(icold), (2004, 2006, 2009))), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
