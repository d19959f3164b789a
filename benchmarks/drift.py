"""How often the intervals of the drift, and of before and after, hold the truth.

    python -m benchmarks.drift [noise] [dams] [events]

noise   5 sets of 200 corrected records with known drifts, of many noises, lengths and samplings
dams    48 simulated dams that are imported, trained and judged, some retrained or with an offset
events  before and after, at dates of real records when nothing is known to have happened
"""

import io
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.splits import DATA
from damwatch.analysis.analyst import Analyst
from damwatch.analysis.change import Event, changes
from damwatch.analysis.drift import Drift, drift
from damwatch.cli import main as damwatch
from damwatch.cli.options import columns
from damwatch.config import load
from damwatch.demo.simulate import simulate
from damwatch.records import DAY, HOUR, YEAR
from damwatch.store import Store

SEED, SETS = 2027, 5
ONE_YEAR = pd.Timedelta(days=365)


class Trial(NamedTuple):
    groups: tuple[str, ...]
    truth: float
    found: Drift


def coloured(count: int, exponent: float, rng: np.random.Generator) -> np.ndarray:
    """Noise whose power falls as the frequency to that exponent, cut from a far longer series."""
    size = 1 << (4 * count).bit_length()
    gains = np.arange(1, size // 2 + 2) ** (-exponent / 2)
    return np.fft.irfft(np.fft.rfft(rng.normal(size=size)) * gains)[:count]


def switching(count: int, rng: np.random.Generator) -> np.ndarray:
    """It holds one level for about eight months, and then takes another."""
    return rng.normal(size=count)[(rng.random(count) < 1 / 240).cumsum()]


def floods(count: int, rng: np.random.Generator) -> np.ndarray:
    """A few bursts a year, all one way, that die away in weeks."""
    bursts = lfilter([1], [1, -0.95], rng.exponential(size=count) * (rng.random(count) < 0.01))
    return bursts - bursts.mean()


def cycles(count: int, rng: np.random.Generator) -> np.ndarray:
    """A seasonal error whose size and phase change from year to year."""
    angle = 2 * np.pi * np.arange(count) * DAY / YEAR
    return coloured(count, 2, rng) * np.sin(angle) + coloured(count, 2, rng) * np.cos(angle)


NOISES = {  # daily
    "heavy tails": lambda count, rng: rng.standard_t(2.5, count),
    "AR(1), 100 days": lambda count, rng: lfilter([1], [1, -0.99], rng.normal(size=2 * count))[
        count:
    ],
    "flicker": lambda count, rng: coloured(count, 1, rng),
    "power 1.5": lambda count, rng: coloured(count, 1.5, rng),
    "random walk": lambda count, rng: rng.normal(size=count).cumsum(),
    "switching": switching,
    "floods": floods,
    "changing seasons": cycles,
}
YEARS = 2.2, 4, 7, 12, 25
SAMPLINGS = "weekly", "monthly", "irregular", "gaps", "manual, then hourly"


def sampled(kind: str, years: float, rng: np.random.Generator) -> np.ndarray:
    span = years * YEAR
    if kind == "irregular":
        return np.unique([0, span, *rng.uniform(0, span, int(30 * years))])
    if kind == "gaps":
        times = np.arange(0, span, DAY)
        starts = rng.uniform(0.02, 0.85, 3) * span
        return times[~((times[:, None] > starts) & (times[:, None] < starts + span / 9)).any(1)]
    if kind == "manual, then hourly":
        return np.r_[np.arange(0, span - YEAR, 14 * DAY), np.arange(span - YEAR, span, HOUR)]
    return np.arange(0, span, {"weekly": 7, "monthly": 30.4}[kind] * DAY)


def noise_trials() -> Iterator[Trial]:
    """A fifth have no drift. The others move 0.3 to 30 deviations of the noise in all, and half of
    those slow down. Some have a step, of which the estimate is told only if it is an offset."""
    cases = product(range(1, SETS + 1), NOISES, YEARS, SAMPLINGS)
    for number, (batch, name, years, sampling) in enumerate(cases):
        rng = np.random.default_rng([SEED, number])
        times, count = sampled(sampling, years, rng), int(years * 366) + 1
        daily, age = NOISES[name](count, rng), times / times[-1]
        values = daily[(times // DAY).astype(int)] / daily.std() + 0.3 * rng.normal(size=len(times))
        total = rng.choice([-1, 1]) * 10 ** rng.uniform(-0.5, 1.5) * (rng.random() > 0.2)
        values += total * (np.log1p(3 * age) / np.log(4) if rng.random() < 0.5 else age)
        since, event = rng.uniform(0.15, 0.85) * times[-1], rng.choice(["", "", "step", "offset"])
        values += (times >= since) * {"": 0, "step": 10, "offset": rng.normal()}[event]
        values[rng.random(len(times)) < 0.005] += 50
        loads = 20 * np.sin(2 * np.pi * times / YEAR) + 5 * np.sin(times / (0.4 * YEAR))
        found = drift(times, values, loads, [since] * (event == "offset"))
        assert found
        groups = f"set {batch}", name, f"{years:g} years", sampling, f"with {event or 'no step'}"
        yield Trial(groups, total / times[-1] * YEAR, found)


def run(folder: Path, *arguments: object) -> None:
    with redirect_stdout(io.StringIO()):
        assert damwatch([*map(str, arguments), "--config", str(folder / "config.toml")]) == 0


def build(folder: Path, table: pd.DataFrame, loads: dict[str, str], ends: Iterable) -> Analyst:
    """A site of the regression alone, which is trained at each of `ends`."""
    lines = ['site.name = "dam"', "training = { members = [], budget = 0.3, jobs = 1 }"]
    lines += [f'loads.{kind} = "{channel}"' for kind, channel in loads.items()]
    lines += [f"instruments.{name} = {{}}" for name in table if name not in loads.values()]
    (folder / "config.toml").write_text("\n".join(lines))
    done = table.index[0] - pd.Timedelta(days=1)
    for end in [*map(pd.Timestamp, ends), None]:
        part = table[table.index > done][:end]
        if len(part):
            part.to_csv(folder / "part.csv", index_label="time")
            run(folder, "import", folder / "part.csv", "--yes")
        if end:
            run(folder, "train")
            done = end
    settings = load(folder / "config.toml")
    return Analyst(settings.dam, Store(settings.site.state_dir))


def dam_trials() -> Iterator[Trial]:
    """The crest of a dam, with its own ageing and a drift of up to 1.5 mm a year on top."""
    plans = {"trained on all": [1.0], "trained on half": [0.5], "retrained": [0.5, 0.7, 0.9]}
    cases = product((3, 5, 8, 12), plans, (0.0, 0.1, -0.4, 1.5))
    for number, (years, plan, added) in enumerate(cases):
        rng, dam = (
            np.random.default_rng([SEED, number]),
            simulate(years, stations=1, seed=SEED + number),
        )
        (name,), age = dam.truth, (dam.times - dam.times[0]) / YEAR
        table = pd.DataFrame(dam.channels, pd.to_datetime(dam.times, unit="s"))
        table[name] += added * age
        table.loc[rng.random(len(table)) > rng.choice([1 / 7, 1 / 3, 1]), name] = np.nan
        ends = [table.index[int(share * (len(table) - 1))] for share in plans[plan]]
        since, swapped = table.index[int(0.93 * len(table))], number % 5 == 0
        table.loc[since:, name] += 12 * swapped  # a new sensor, whose offset is 1 mm wrong
        with TemporaryDirectory() as scratch:
            loads = {"level": "reservoir", "temperature": "air"}
            analyst = build(Path(scratch), table, loads, ends)
            if swapped:
                offset = "--since", since.isoformat(), "--amount=-11", "--reason", "new", "--yes"
                run(Path(scratch), "offset", name, *offset)
            found = Analyst(analyst.dam, analyst.store).drift(name)
            analyst.store.close()
        own = np.interp([found.start, found.end], dam.times, dam.ageing[name])
        truth = added + float(np.diff(own)[0]) / (found.end - found.start) * YEAR
        yield Trial((f"{years} years", plan, *["with an offset"] * swapped), truth, found)


def summary(trials: Iterable[Trial]) -> str:
    """Signs are counted among the records that drift, and false drifts among the others."""
    groups = defaultdict(list)
    for trial in trials:
        for group in "all", *trial.groups:
            groups[group].append(trial)
    head = "records", "holds", "right sign", "wrong sign", "false drift", "false in later half"
    rows = [["", *head, "half-width"]]
    for group, own in sorted(groups.items()):
        truth = np.array([trial.truth for trial in own])
        lower, upper = np.array([trial.found.rate[1:] for trial in own]).T
        sign, later = np.array([(t.found.rate.sign, t.found.later.sign) for t in own]).T
        still, holds = truth == 0, (lower <= truth) & (truth <= upper)
        marks = (sign * truth > 0)[~still], (sign * truth < 0)[~still], sign[still] != 0
        counts = [f"{each.sum()} of {len(each)}" for each in (*marks, later[still] != 0)]
        width = f"{np.median(upper - lower) / 2:.2g}"
        rows.append([group, str(len(own)), f"{holds.mean():.1%}", *counts, width])
    return columns(rows)


def events() -> str:
    """Every 53rd day after each of two trainings. The ICOLD dam's drains were cleaned in 2008."""
    icold = pd.read_excel(DATA / "icold2022.xlsx", index_col="Date", engine="calamine")
    icold = icold.drop(columns=["Ta"])["1999":"2012"]
    moehne = pd.read_csv(DATA / "moehne.csv", index_col=0, parse_dates=True)["2014-10":]
    moehne = moehne[["RAD_Lot", "Waterlevel", "Temperature"]]
    arch = {"level": "Water_Level", "temperature": "Tb", "rainfall": "Rainfall"}
    gravity = {"level": "Waterlevel", "temperature": "Temperature"}
    held, widths = defaultdict(list), defaultdict(list)
    cases = [(icold, arch, f"{year}-12-31") for year in (2004, 2009)]
    cases += [(moehne, gravity, f"{year}-12-31") for year in (2016, 2017)]
    for table, loads, trained in cases:
        with TemporaryDirectory() as scratch:
            analyst = build(Path(scratch), table, loads, [trained])
            dates = pd.date_range(trained, table.index[-40], freq="53D")
            for name, date, days in product(analyst.dam.instruments, dates, (7, 30, 90)):
                if not (name.startswith("PZ") and "2007-11" < str(date) < "2009"):
                    event = Event(date.timestamp(), date.timestamp(), days * DAY)
                    for each in changes(analyst, event, [name]).found:
                        fresh = ["first year after training"] * (date - dates[0] < ONE_YEAR)
                        for group in "all", name, f"window of {days} days", trained, *fresh:
                            held[group].append(not each.size.sign)
                        widths[name].append(each.size.upper - each.size.value)
            analyst.store.close()
    rows = [
        [
            group,
            str(len(own)),
            f"{np.mean(own):.1%}",
            f"{np.median(widths[group]):.2g}" if group in widths else "",
        ]
        for group, own in sorted(held.items())
    ]
    return columns([["", "comparisons", "holds zero", "half-width"], *rows])


def main(wanted: list[str]) -> None:
    parts = {"noise": lambda: summary(noise_trials()), "dams": lambda: summary(dam_trials())}
    for name, part in (parts | {"events": events}).items():
        if name == "events" and not DATA.exists():
            print("skipped the real records: there is no ../shared/data", file=sys.stderr)
        elif name in wanted or not wanted:
            print(name, part(), "", sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
