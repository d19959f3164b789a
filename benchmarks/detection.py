"""Accuracy and alarms with default settings on many splits, beside HST with a 3-sigma band.

    python -m benchmarks.detection [GROUP ...]

Each record is trained up to a date and watched for two or three years: unchanged, with steps of
2 sigma, and with drifts of 2 sigma a year. Sigma is that of HST's residuals in training.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from damwatch.backtest import Backtest
from damwatch.cli.options import columns, moment
from damwatch.config.training import Training
from damwatch.dam import Dam, Instrument, Loads
from damwatch.demo.simulate import START, simulate
from damwatch.ingest import files
from damwatch.records import BEHAVIOUR, DAY, HOUR, YEAR, Reading
from damwatch.training.folds import rmse
from damwatch.training.history import Archive
from damwatch.training.replay import Injection, Replay

DATA = Path(__file__).parents[2] / "shared/data"
ICOLD = [(2000, 2003), (2000, 2005), (2000, 2007), (2002, 2007), (2004, 2008), (2006, 2008)]
MOEHNE = [("2014-10-01", "2016-12-31"), ("2015-06-01", "2018-06-30"), ("2014-10-01", "2018-12-31")]


class Split(NamedTuple):
    group: str
    dam: Dam
    readings: list[Reading]
    until: float


def real(group: str, file: str, loads: Loads, name: str, dates: list[tuple]) -> Iterator[Split]:
    if not (DATA / file).exists():
        print(f"skipped {group}: there is no ../shared/data/{file}", file=sys.stderr)
        return
    dam = Dam(loads=loads, instruments={name: Instrument()})
    readings = files.read(DATA / file, dam.channels, UTC).readings
    for period in dates:
        start, until, end = (moment("", date, UTC) for date in period)
        kept = [r for r in readings if r.time <= end and (r.time >= start or r.channel != name)]
        yield Split(group, dam, kept, until)


def simulated(group: str, years: int, every: float, seed: int) -> Split:
    """Loads are read at least daily, as at a real dam."""
    step, name = min(every, DAY), f"PL13-{1 + seed % 3}"
    simulation = simulate(years + 3, step, seed=seed)
    dam = Dam(loads=simulation.dam.loads, instruments={name: Instrument()})
    readings = [
        r for r in simulation.readings() if r.channel != name or (r.time - START) % every == 0
    ]
    return Split(group, dam, readings, START + years * YEAR)


def splits() -> Iterator[Split]:
    arch = Loads(level="Water_Level", temperature="Tb")
    years = [(f"{a}-01-01", f"{b}-12-31", f"{b + 3}-12-31") for a, b in ICOLD]
    yield from real("arch crest", "icold2022.xlsx", arch, "CB2_236_196", years)
    yield from real("arch foundation", "icold2022.xlsx", arch, "CB3_195_161", years)
    yield from real("crack meter", "icold2022.xlsx", arch, "C4_C5", years)
    before_2008 = [("2000-01-01", f"{year}-12-31", "2007-12-31") for year in (2003, 2005)]
    for name in "PZCB2", "PZCB3":  # the drains were cleaned in 2008, and both really changed
        yield from real("piezometers", "icold2022.xlsx", arch, name, before_2008)
    wet = arch.model_copy(update={"rainfall": "Rainfall"})
    yield from real("seepage", "icold2022.xlsx", wet, "Seepage", years[1:5])
    gravity = Loads(level="Waterlevel", temperature="Temperature")
    yield from real("Möhne", "moehne.csv", gravity, "RAD_Lot", [(*d, "2019-12-31") for d in MOEHNE])
    for rate, every in {"hourly": HOUR, "daily": DAY, "monthly": 30 * DAY}.items():
        for history in 2, 20:
            for seed in range(100, 104):
                yield simulated(f"simulated {rate}, {history} y", history, every, seed)


def hst(times: np.ndarray, level: np.ndarray, y: np.ndarray, train: np.ndarray) -> np.ndarray:
    head, years = (level - level.min()) / np.ptp(level), (times - times[0] + DAY) / YEAR
    waves = [wave(2 * np.pi * k * years) for k in (1, 2) for wave in (np.sin, np.cos)]
    terms = np.column_stack([*(head**k for k in range(5)), *waves, years, np.log(years)])
    return y - terms @ np.linalg.lstsq(terms[train], y[train])[0]


def measure(split: Split) -> dict[str, float]:
    (name,) = split.dam.instruments
    run = Backtest(split.dam, split.readings, split.until, Training(jobs=1))
    list(run.train())
    run.run(run.periods(None))
    record = Archive(split.dam, split.readings).record(name, split.readings)
    train, level = record.times <= split.until, record.loads["level"].at(record.times)[:, 0]
    theirs = hst(record.times, level, record.values, train)
    sigma, theirs, tested = theirs[train].std(), theirs[~train], record.only(~train)
    replay = Replay(run.baselines[name], tested, split.dam.alarms.false_alarms_per_year)
    out = np.abs(theirs) > 3 * sigma

    waits, steps, days = [], [], (tested.times - tested.times[0]) / DAY
    for start in days.searchsorted(np.linspace(0.05, 0.45, 4) * days[-1]).tolist():
        since = days[start:] - days[start - 1]
        for size in 2 * sigma, -2 * sigma:
            ramp = size * since * DAY / YEAR
            seen = np.nonzero((np.abs(theirs[start:] + ramp) > 3 * sigma) & ~out[start:])[0]
            ours = replay.first_alarm(Injection(start, ramp))
            waits.append([since[-1 if ours is None else ours], since[seen[0] if len(seen) else -1]])
            steps.append(replay.first_alarm(Injection(start, np.full(3, size))) is not None)
    judged = [verdict for verdict in run.verdicts if verdict.model]
    kinds = [alarm.kind for alarm in run.alarms.values()]
    return {
        "rmse": rmse(np.array([v.observed - v.expected for v in judged])) / rmse(theirs),
        "coverage": fmean(v.lower <= v.observed <= v.upper for v in judged),
        "delay": np.divide(*np.mean(waits, axis=0)),
        "steps": fmean(steps),
        "years": days[-1] * DAY / YEAR,
        "alarms": sum(kind in BEHAVIOUR for kind in kinds),
        "faults": sum(kind in ("sensor", "loads") for kind in kinds),
        "share": replay.in_alarm.mean(),
        "hst_alarms": int((np.diff(out.astype(int), prepend=0) == 1).sum()),
        "hst_share": out.mean(),
    }


def row(group: str, results: list[dict[str, float]]) -> list[str]:
    def each(key: str) -> list[float]:
        return [result[key] for result in results]

    rates = [sum(each(key)) / sum(each("years")) for key in ("alarms", "hst_alarms", "faults")]
    means = [fmean(each(key)) for key in ("coverage", "steps", "share", "hst_share")]
    ratios = [geometric_mean(each(key)) for key in ("rmse", "delay")]
    return [group, str(len(results)), *(f"{value:.2f}" for value in (*ratios, *means, *rates))]


def main(wanted: list[str]) -> None:
    chosen = [s for s in splits() if not wanted or any(word in s.group for word in wanted)]
    groups = defaultdict(list)
    for split, result in zip(chosen, Parallel(-1)(map(delayed(measure), chosen)), strict=True):
        groups[split.group].append(result)
    head = "record,splits,RMSE/HST,delay/HST,coverage,steps,in alarm,HST,alarms/y,HST,faults/y"
    rows = [row(group, results) for group, results in groups.items()]
    every = row("all", [result for results in groups.values() for result in results])
    print(columns([head.split(","), *rows, every]))


if __name__ == "__main__":
    main(sys.argv[1:])
