"""A simulated dam of seven years, with a known drift and a known step, trained twice."""

import json
import shutil

import numpy as np
import pandas as pd
from fastapi.testclient import TestClient

from damwatch.cli import main
from damwatch.config import load
from damwatch.config.web import digest
from damwatch.demo.simulate import simulate
from damwatch.model.version import Model
from damwatch.records import YEAR
from damwatch.store import Store
from damwatch.web.app import Health, create_app

DRIFT, STEP, QUAKE = 1.5, -3.0, "2015-06-10"
WEATHER = 1.0  # the most that sunshine, which no load measures, moves the middle in a month
ODD = "foot <b>"
SETTINGS = f"""
site = {{ name = "Arch", timezone = "Europe/Zurich" }}
loads = {{ level = "reservoir", temperature = "air" }}
training = {{ members = [], budget = 0.1, jobs = 1 }}
web.users.engineer = "{digest("key")}"
instruments.crest = {{ line = "A", axis = "radial", elevation = 1885 }}
instruments.middle = {{ line = "A", axis = "radial", elevation = 1786, neighbours = [] }}
instruments."{ODD}" = {{ channel = "foot", line = "A", axis = "radial", elevation = 1687 }}
instruments.weir = {{ unit = "l/s" }}
"""


def record():
    """The crest drifts, the middle steps, and the weir is never read. No station ages otherwise."""
    dam = simulate(7, seed=5)
    table = pd.DataFrame(dam.channels, pd.to_datetime(dam.times, unit="s").rename("time"))
    for name, ageing in dam.ageing.items():
        table[name] -= ageing
    table.columns = ["reservoir", "air", "crest", "middle", "foot"]
    table["crest"] += DRIFT * (dam.times - dam.times[0]) / YEAR
    table.loc[QUAKE:, "middle"] += STEP
    table.iloc[np.arange(len(table)) % 4 > 0, 2:] = np.nan
    return table.round(3)


def build(folder):
    (folder / "config.toml").write_text(SETTINGS)
    table, config = record(), ("--config", str(folder / "config.toml"))
    for part, train in (
        (table[:"2013"], True),
        (table["2014":"2014-09"], True),
        (table["2014-10":], 0),
    ):
        part.to_csv(folder / "part.csv")
        assert main(["import", str(folder / "part.csv"), "--yes", *config]) == 0
        if train:
            assert main(["train", "crest", "middle", ODD, *config]) == 0
    return folder


class Site:
    def __init__(self, built, folder, capsys):
        self.folder, self._capsys = shutil.copytree(built, folder), capsys
        self.settings, self.store = load(folder / "config.toml"), Store(folder / "state")
        health = Health(status="ok", problems={}, waiting=0)
        self.app = create_app(self.settings, lambda: health, list, Model.load, lambda: 1.5e9)
        self.web = TestClient(
            self.app, "http://127.0.0.1:8080", headers={"Authorization": "Bearer key"}
        )

    def run(self, *arguments, status=0):
        self._capsys.readouterr()
        assert main([*map(str, arguments), "--config", str(self.folder / "config.toml")]) == status
        return "".join(self._capsys.readouterr())

    def listed(self, *arguments):
        return [json.loads(line) for line in self.run(*arguments, "--json").splitlines()]

    def exported(self, *arguments):
        self.run("export", "--parts", "--out", self.folder / "out.csv", *arguments)
        return pd.read_csv(self.folder / "out.csv", dtype={"model": str, "parts_model": str})

    def report(self, *arguments):
        """What the command says, and the body of its file."""
        said = self.run("report", "--out", self.folder / "report.html", *arguments)
        return said, (self.folder / "report.html").read_text().partition("<body>")[2]

    def get(self, path, status=200, **query):
        reply = self.web.get(path, params=query)
        assert reply.status_code == status, reply.text
        return reply.json() if path.startswith("/api") else reply.text

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.close()
