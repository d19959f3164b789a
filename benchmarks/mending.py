"""Mending on real records: how often a true reading is questioned, and each usual mistake undone.

python -m benchmarks.mending [questions] [mistakes]
"""

import shutil
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from damwatch.config import Settings
from damwatch.desk.questions import Plausibility
from damwatch.records import Reading
from damwatch.store import Store
from tests import mistakes
from tests.running import Service
from tests.servers import free_port

DATA = Path(__file__).parents[2] / "shared/data"
ASKED = 500  # of each channel's readings, about
SETTINGS = """
site.name = "ICOLD arch"
loads = {{ level = "Water_Level", temperature = "Tb", rainfall = "Rainfall", grace = "1s" }}
training = {{ budget = 0.1, jobs = 1, schedule = "never" }}
web.listen = "127.0.0.1:{port}"
[instruments]
CB2_236_196 = {{}}
CB3_195_161 = {{}}
C4_C5 = {{}}
PZCB2.unit = "m"
PZCB3.unit = "m"
Seepage.unit = "l/min"
"""


def icold():
    table = pd.read_excel(DATA / "icold2022.xlsx", index_col="Date", engine="calamine")
    return table.loc[:"2012"].drop(columns="Ta")


def questions():
    """Each channel's readings come in order. After the first quarter, some are typed as well."""
    moehne, tally = pd.read_csv(DATA / "moehne.csv", index_col=0, parse_dates=True), Counter()
    for name, values in [*icold().drop(columns="Rainfall").items(), *moehne.items()]:
        tables = {"site": {"name": name}, "loads": {"level": "h"}, "instruments": {name: {}}}
        readings = [Reading(name, time.timestamp(), v) for time, v in values.dropna().items()]
        first = len(readings) // 4
        asked = set(readings[first :: max(1, (len(readings) - first) // ASKED)])
        with TemporaryDirectory() as folder, Store(Path(folder)) as store, store.transaction():
            check = Plausibility(Settings.model_validate(tables), store, 0)
            for reading in readings:
                for factor in (1, 10) if reading in asked else ():
                    tally[factor] += any(check.of_value(name, reading.time, reading.value * factor))
                store.add([reading], now=0)
        tally["all"] += len(asked)
    print(f"Of {tally['all']:,} true readings, {tally[1]} are questioned.")
    print(f"Typed ten times too large, {tally[10] / tally['all']:.0%} are.")


def engineer(folder):
    folder.mkdir(exist_ok=True)
    (folder / "config.toml").write_text(SETTINGS.format(port=free_port()))
    return mistakes.Engineer(folder / "config.toml", "CB2_236_196", "Water_Level")


def mend(folder):
    record = icold()
    history, later = record.loc[:"2008"], record.loc["2009":]
    clean, careless = engineer(folder / "clean"), engineer(folder / "careless")
    clean.load(history)
    clean.run("train")
    mistakes.wrong_values_train(careless, history)
    for way in "without", "with":
        sites = [shutil.copytree(folder / n, folder / f"{n}-{way}") for n in ("careless", "clean")]
        ours, theirs = map(engineer, sites)
        with Service(ours.config) if way == "with" else nullcontext() as service:
            if service:
                service.wait_healthy()
            mistakes.refit(ours, history)
            ours.assert_equals(theirs)
            print(f"{way} a daemon, equal to the clean site: wrong values trained", flush=True)
            for mistake in mistakes.make_and_mend(ours, theirs, later):
                print(f"{way} a daemon, equal to the clean site: {mistake}", flush=True)


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["questions", "mistakes"]
    if "questions" in wanted:
        questions()
    if "mistakes" in wanted:
        with TemporaryDirectory() as folder:
            mend(Path(folder))
