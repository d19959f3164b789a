"""Records for the study's tests."""

import csv
from pathlib import Path

from damwatch.cli import main
from damwatch.demo.simulate import simulate
from damwatch.records import DAY
from damwatch.study.prepare import prepare
from damwatch.training.history import Archive

XIAOLANGDI = Path(__file__).parents[2] / "examples" / "xiaolangdi.csv"
COLUMNS = ["--days", "day", "--target", "displacement_dm", "--level", "level_m"]
QUICK = ["--budget", "0.1", "--jobs", "1"]
NAME = "PL13-1"


def study(file, out, *options):
    return main(["study", str(file), *COLUMNS, *QUICK, "--out", str(out), *options])


def table(path):
    """A CSV file's rows, by their first cell."""
    with path.open(newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


def prepared(change=lambda day, reading: reading):
    """731 simulated days, 584 to train on. `change` alters a reading, or drops it with None."""
    simulation = simulate(2.001, stations=1)
    start = simulation.times[0]
    changed = (change(round((r.time - start) / DAY), r) for r in simulation.readings())
    return prepare(Archive(simulation.dam, ()), NAME, list(filter(None, changed)), 0.8)
