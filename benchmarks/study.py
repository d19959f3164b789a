"""The tables of docs/study.md.

python benchmarks/study.py xiaolangdi    the wavelet paper's networks, over seeds and splits
python benchmarks/study.py dams          whole studies of the records in ../shared, timed
python benchmarks/study.py serving       what each member costs in the daemon
"""

import sys
import tempfile
import time
from datetime import UTC
from pathlib import Path
from typing import get_args

import numpy as np

from damwatch.cli.options import moment
from damwatch.config.training import Member, Training
from damwatch.dam import Dam, Instrument, Loads
from damwatch.ingest import files
from damwatch.model.explain import explain, warm_up
from damwatch.model.learners import named
from damwatch.study import page, recipes, results
from damwatch.study.prepare import prepare
from damwatch.study.tuning import tune
from damwatch.study.workflow import NAMES, Study
from damwatch.training.fit import fit
from damwatch.training.folds import rmse
from damwatch.training.history import Archive

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared/data"
SEEDS, SPLITS = range(5), (0.7, 0.8, 0.9)
XIAOLANGDI = {
    "file": ROOT / "examples/xiaolangdi.csv",
    "days": "day",
    "target": "displacement_dm",
    "level": "level_m",
    "temperature": "temperature_c",
}


def cases():
    if not DATA.is_dir():
        sys.exit("there is no ../shared/data beside the checkout; see docs/data.md")
    arch = {"file": DATA / "icold2022.xlsx", "level": "Water_Level", "temperature": "Tb"}
    moehne = {"file": DATA / "moehne.csv", "level": "Waterlevel", "temperature": "Temperature"}
    return {
        "arch crest": arch | {"target": "CB2_236_196"},
        "arch foundation": arch | {"target": "CB3_195_161"},
        "Möhne": moehne | {"target": "RAD_Lot", "start": "2014-10-01"},
    }


def record(case, split=0.8):
    target, loads = case["target"], Loads(level=case["level"], temperature=case["temperature"])
    dam = Dam(loads=loads, instruments={target: Instrument()})
    start = moment("start", case.get("start", "1900-01-01"), UTC)
    found = files.read(case["file"], dam.channels, UTC, days=case.get("days")).readings
    readings = [r for r in found if r.channel != target or r.time >= start]
    return prepare(Archive(dam, ()), target, readings, split)


def networks(study):
    """Test errors of the two networks, tuned and to the letter, and of least squares."""
    validation, split, y = study.validation, study.record.split, study.record.history.values
    entries = [tune(validation, name)[0] for name in ("wnn", "bp")]
    entries += [recipes.literal_network(validation, name) for name in ("wnn", "bp")]
    said = {entry.name: entry.fitted.predict(study.table.x) for entry in entries}
    four = np.c_[np.ones(len(y)), study.table.x[:, study.table.sets["paper's four"]]]
    said["least squares"] = four @ np.linalg.lstsq(four[:split], y[:split])[0]
    return {name: rmse((y - values)[split:]) for name, values in said.items()}


def xiaolangdi():
    columns = {}
    for split in SPLITS:
        runs = [networks(Study(record(XIAOLANGDI, split), seed)) for seed in SEEDS]
        columns[f"split {split}"] = {name: spread([run[name] for run in runs]) for name in runs[0]}
    print_table(columns)


def spread(errors):
    extremes = f" ({min(errors):.2f} to {max(errors):.2f})" if np.ptp(errors) else ""
    return f"{np.median(errors):.2f}{extremes}"


def dams():
    every = cases() | {"Xiaolangdi": XIAOLANGDI}
    print_table({name: whole(case) for name, case in every.items()})


def whole(case):
    cpu, dated = time.process_time(), "days" not in case
    study = Study(record(case))
    list(study.run(jobs=1))
    with tempfile.TemporaryDirectory() as folder:
        results.write(study, Path(folder), dated)
        page.write(study, Path(folder, "report.html"), "", "", dated)
    leads = np.sign([min(one.chance) - min(one.wolves) for one in study.tunings.values()])
    return {
        **{name: scored(study, name) for name in NAMES},
        "readings": len(study.record.history.times),
        "members": ", ".join(member.name for member in study.selection.members),
        "GWO beats, ties, trails random": ", ".join(str(sum(leads == n)) for n in (1, 0, -1)),
        "CPU": f"{time.process_time() - cpu:.0f} s",
    }


def scored(study, name):
    found = results.scores(study, study.entries[name])
    text = f"{found['validation_rmse']:#.3g} / {found['test_rmse']:#.3g}".replace("nan", "-")
    return f"**{text}**" if name == study.winner.name else text


def serving():
    history = record(cases()["Möhne"]).history
    warm_up()
    columns = {}
    for name in get_args(Member):
        named(name)  # so that no import is timed
        training = Training(members=[name], combiners=["vote"])  # which gives it a share
        model, trained = timed(fit, history, training)
        x = model.factors.at(history.loads, history.times[-1:])
        each = np.median([timed(model.expect, x)[1] for _ in range(50)])
        columns[name] = {
            "training, s": f"{trained:.1f}",
            "a reading, ms": f"{1000 * each:.1f}",
            "an alarm's SHAP, ms": f"{1000 * timed(explain, model, x[0])[1]:.0f}",
        }
    print_table(columns)


def timed(work, *arguments):
    start = time.thread_time()
    return work(*arguments), time.thread_time() - start


def print_table(columns):
    print("| | " + " | ".join(columns) + " |\n|---" + "|---" * len(columns) + "|")
    for row in next(iter(columns.values())):
        print(f"| {row} | " + " | ".join(str(column[row]) for column in columns.values()) + " |")


if __name__ == "__main__":
    tables = {"xiaolangdi": xiaolangdi, "dams": dams, "serving": serving}
    if len(sys.argv) != 2 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    tables[sys.argv[1]]()
