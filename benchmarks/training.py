"""The CPU time of a dam's first training, beside that of release 0.1.0 on the same readings.

    python -m benchmarks.training

The dam is the simulated gravity dam, with 24 stations that are read daily for five years.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.gravity_dam import GravityDam

ROOT, RELEASE = Path(__file__).parents[1], "2189ed3"
SETTINGS = """
[site]
name = "Simulated gravity dam"
[loads]
level = "reservoir"
temperature = "air"
[training]
jobs = 1
"""


def cpu_seconds(checkout: Path, site: Path) -> float:
    """Of `damwatch train`, the start of Python included."""
    dam = GravityDam(blocks=8, years=5)
    stations, dates = dam.dam.instruments, pd.to_datetime(dam.times, unit="s").rename("Date")
    site.mkdir()
    pd.DataFrame(dam.channels, dates).to_csv(site / "readings.csv")
    (site / "config.toml").write_text(SETTINGS + "".join(f"[instruments.{n}]\n" for n in stations))

    def damwatch(*arguments: str) -> float:
        command = [sys.executable, "-m", "damwatch", *arguments, "--config", "config.toml"]
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        subprocess.run(command, cwd=site, env=environment, check=True, stdout=subprocess.DEVNULL)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    before = damwatch("import", "readings.csv")
    return damwatch("train") - before


def first_training() -> tuple[float, float]:
    """Seconds of CPU: this checkout's, and the release's. It needs git."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        archive = subprocess.check_output(["git", "archive", RELEASE, "damwatch"], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        return cpu_seconds(ROOT, folder / "ours"), cpu_seconds(folder, folder / "theirs")


if __name__ == "__main__":
    ours, theirs = first_training()
    print(f"{ours:.0f} s of CPU, {ours / theirs:.2f} of release 0.1.0's {theirs:.0f} s")
