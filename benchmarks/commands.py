"""How long do the commands take, at a usual size and at ten times that?

python -m benchmarks.commands
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks import intake
from damwatch.cli.options import columns
from damwatch.demo.simulate import simulate
from damwatch.records import DAY, HOUR
from tests.sites import Site

# Four stations and two loads, for ten years.
SIZES = {"daily": DAY, "2-hourly": 2 * HOUR}


def timed(*arguments: object) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "damwatch", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def measure(folder: Path, every: float) -> Iterator[tuple[str, float]]:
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
    for command in "check", "status", "alarms":
        yield command, timed(command, *config)
    yield "InfluxDB catch-up", intake.influxdb(folder / "influx", table.size // 20 * 20)


def main() -> None:
    results = []
    for every in SIZES.values():
        with TemporaryDirectory() as scratch:
            results.append(dict(measure(Path(scratch), every)))
    rows = [[name, *(f"{each[name]:.2f} s" for each in results)] for name in results[0]]
    print(columns([["", *SIZES], *rows]))


if __name__ == "__main__":
    main()
