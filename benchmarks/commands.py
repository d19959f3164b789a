"""How long do the commands take, at a usual size and at ten times that?"""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks import intake
from benchmarks.table import compared
from damwatch.demo.simulate import simulate
from damwatch.records import DAY, HOUR
from tests.sites import Site

SHORT = "check", "status", "alarms"


def timed(*arguments: object) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "damwatch", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def measure(folder: Path, every: float) -> Iterator[tuple[str, float]]:
    """On ten years of four stations and two loads."""
    dam = simulate(10, every, stations=4, seed=77)
    table = pd.DataFrame(dam.channels, pd.to_datetime(dam.times, unit="s").rename("time"))
    for name, part in {"all": table, "old": table[:"2017"], "new": table["2018":]}.items():
        part.to_csv(folder / f"{name}.csv")
    site = Site(folder, list(dam.dam.instruments)).configure()
    site.config.write_text(site.config.read_text().replace("budget = 0.1, jobs = 1, ", ""))
    config = "--config", site.config
    loads = "--level", "reservoir", "--temperature", "air", "--train-until", "2017-12-31"
    yield (
        "backtest, 1 station",
        timed("backtest", folder / "all.csv", "--target", "PL13-1", *loads, "--out", folder),
    )
    yield "import, 8 years", timed("import", folder / "old.csv", *config)
    yield "train", timed("train", *config)
    timed("import", folder / "new.csv", *config)
    yield "train again, judging 2 new years first", timed("train", *config)
    yield "export", timed("export", "--out", folder / "export.csv", *config)
    yield (
        "report",
        timed(
            "report",
            "--from",
            "2010-01-01",
            "--to",
            "2020-01-01",
            "--out",
            folder / "r.html",
            *config,
        ),
    )
    yield "--help", timed("--help")
    for command in SHORT:
        yield command, timed(command, *config)
    yield "InfluxDB catch-up", intake.influxdb(folder / "influx", table.size // 20 * 20)


def rows():
    results = []
    for every in 2 * HOUR, DAY:
        with TemporaryDirectory() as scratch:
            results.append(dict(measure(Path(scratch), every)))
    for name in results[0]:
        work = f"{name}; readings every 2 hours"
        bar = "under 1 s" if name in ("--help", *SHORT) else "at most 12"
        yield compared(work, *(each[name] for each in results), "s", "daily", bar)
