"""Accuracy and alarms with default settings on many splits, beside HST with a 3-sigma band.

    python -m benchmarks.detection [GROUP ...]

Each record is trained up to a date and watched for two or three years: unchanged, with steps of
2 sigma, and with drifts of 2 sigma a year. Sigma is that of HST's residuals in training. The
ablation is the whole ensemble's RMSE over that of its untuned regression.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean, geometric_mean

import numpy as np
from joblib import Parallel, delayed

from benchmarks.splits import Split, splits
from damwatch.backtesting import Backtest
from damwatch.cli.options import columns
from damwatch.config.training import Training
from damwatch.detect.allowance import alone
from damwatch.model.learners.hst import Hst
from damwatch.records import BEHAVIOUR, DAY, YEAR
from damwatch.training.fit import Fitting
from damwatch.training.folds import rmse
from damwatch.training.history import Archive, History
from damwatch.training.replay import Injection, Replay, residuals


def untuned(past: History, later: History) -> float:
    """The RMSE of the regression alone, with its default settings and the default soil."""
    fitting = Fitting(past, Training())
    regression = Hst(fitting.columns).fit(fitting.x, fitting.y)
    return rmse(later.values - regression.predict(fitting.factors.at(later.loads, later.times)))


def hst(times: np.ndarray, level: np.ndarray, y: np.ndarray, train: np.ndarray) -> np.ndarray:
    head, years = (level - level.min()) / (np.ptp(level) or 1), (times - times[0] + DAY) / YEAR
    waves = [wave(2 * np.pi * k * years) for k in (1, 2) for wave in (np.sin, np.cos)]
    terms = np.column_stack([*(head**k for k in range(5)), *waves, years, np.log(years)])
    return y - terms @ np.linalg.lstsq(terms[train], y[train])[0]


def measure(make: Callable[[], Split]) -> tuple[str, dict[str, float]]:
    split = make()
    (name,) = split.dam.instruments
    run = Backtest(split.dam, split.readings, split.until, Training(jobs=1))
    list(run.train())
    run.run(run.periods(None))
    record = Archive(split.dam, split.readings).record(name, split.readings)
    train, gauge = record.times <= split.until, record.loads.get("level")
    level = gauge.at(record.times)[:, 0] if gauge else 0 * record.times
    theirs = hst(record.times, level, record.values, train)
    sigma, theirs, tested = theirs[train].std(), theirs[~train], record.only(~train)
    replay = Replay(run.baselines[name], tested, alone(split.dam)[name])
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
    ablation = rmse(residuals(replay.model, tested)) / untuned(*split.histories())
    return split.group, {
        "ablation": ablation,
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
    ratios = [geometric_mean(each(key)) for key in ("rmse", "ablation", "delay")]
    ratios.insert(2, max(each("ablation")))
    return [group, str(len(results)), *(f"{value:.2f}" for value in (*ratios, *means, *rates))]


def main(wanted: list[str]) -> None:
    groups = defaultdict(list)
    for group, result in Parallel(-1)(map(delayed(measure), splits(wanted))):
        groups[group].append(result)
    head = "record,splits,RMSE/HST,ablation,worst,delay/HST,coverage,steps,in alarm,HST"
    head += ",alarms/y,HST,faults/y"
    rows = [row(group, results) for group, results in groups.items()]
    every = row("all", [result for results in groups.values() for result in results])
    print(columns([head.split(","), *rows, every]))


if __name__ == "__main__":
    main(sys.argv[1:])
