"""How long do the commands take, at a usual size and at ten times that? The engineer's questions
are also asked through the page, the API and Python."""

import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import damwatch
from benchmarks import intake
from benchmarks.table import compared
from damwatch.demo.simulate import simulate
from damwatch.model.version import Model
from damwatch.records import DAY, HOUR
from damwatch.web.app import Health, create_app
from tests.sites import Site

with warnings.catch_warnings(action="ignore"):  # it asks for another HTTP client
    from fastapi.testclient import TestClient

SHORT = "check", "status", "alarms"
STATION, EVENT = "PL13-1", "2018-06-10"


def timed(*arguments: object) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "damwatch", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def called(action, *arguments, **options) -> float:
    began = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - began


def served(site: Site, path: str, **body) -> float:
    """One request to a new server, which remembers no answer and no model."""
    health, settings = Health(status="ok", problems={}, waiting=0), site.settings
    app = create_app(settings, lambda: health, list, Model.load, time.time)
    client, method = TestClient(app, f"http://{settings.web.listen}"), "POST" if body else "GET"
    client.get("/healthz")
    return called(lambda: client.request(method, path, **body).raise_for_status())


def questions(site: Site, table: pd.DataFrame) -> Iterator[tuple[str, float]]:
    """Of all stations, unless a row says otherwise. A plan is the last year's loads again."""
    config, out, opened = ("--config", site.config), site.folder / "out", damwatch.Site(site.config)
    plan = table.loc["2019", ["reservoir", "air"]].shift(365, "D")
    plan.to_csv(file := site.folder / "plan.csv")
    plan[["reservoir"]].to_csv(levels := site.folder / "levels.csv")
    rows = [{"time": at.isoformat(), **row} for at, row in plan.to_dict("index").items()]
    opened.drift(STATION)  # so that no row pays for the imports

    yield "parts, page, 1 station", served(site, f"/analysis/instruments/{STATION}")
    yield "parts, API, 3,000 rows", served(site, f"/api/instruments/{STATION}/parts?limit=3000")
    yield "parts, Python", called(opened.parts)
    yield "lines, page", served(site, "/analysis/lines")
    yield "drift", timed("drift", *config)
    yield "drift, page", served(site, "/analysis")
    yield "drift, API, 1 station", served(site, f"/api/instruments/{STATION}/drift")
    yield "drift, Python", called(opened.drift)
    yield "before-after", timed("before-after", EVENT, *config)
    yield "before-after, page", served(site, f"/analysis/before-after?time={EVENT}")
    yield "before-after, API", served(site, f"/api/before-after?time={EVENT}")
    yield "before-after, Python", called(opened.before_after, EVENT)
    yield "predict a year", timed("predict", file, "--out", out, *config)
    yield "predict a year, level alone", timed("predict", levels, "--out", out, *config)
    upload = {"file": (file.name, file.read_bytes())}
    yield "predict a year, page", served(site, "/predict/csv", files=upload)
    yield "predict a year, API", served(site, "/api/predict", json={"loads": rows})
    each = opened.instruments
    yield "predict a year, Python", called(lambda: [opened.model(n).predict(plan) for n in each])
    drawdown = "--drawdown", 15, "--over", "30d"
    yield "crew's table", timed("predict", *drawdown, "--table", out, *config)
    yield "crew's table, page", served(site, "/predict/table?drawdown=15&over=30")
    yield "report of a year", timed("report", "--year", 2019, "--out", out, *config)
    loads = {"level": "reservoir", "temperature": "air"}
    yield "fit, Python, 1 station", called(damwatch.fit, table[:"2017"], STATION, **loads)


def measure(folder: Path, every: float) -> Iterator[tuple[str, float]]:
    """On ten years of four stations and two loads."""
    dam = simulate(10, every, stations=4, seed=77)
    table = pd.DataFrame(dam.channels, pd.to_datetime(dam.times, unit="s").rename("time"))
    for name, part in {"all": table, "old": table[:"2017"], "new": table["2018":]}.items():
        part.to_csv(folder / f"{name}.csv")
    site = Site(folder, list(dam.dam.instruments)).configure("web.anonymous_read = true")
    site.config.write_text(site.config.read_text().replace("budget = 0.1, jobs = 1, ", ""))
    config = "--config", site.config
    loads = "--level", "reservoir", "--temperature", "air", "--train-until", "2017-12-31"
    yield (
        "backtest, 1 station",
        timed("backtest", folder / "all.csv", "--target", STATION, *loads, "--out", folder),
    )
    yield "import, 8 years", timed("import", folder / "old.csv", *config)
    yield "train", timed("train", *config)
    timed("import", folder / "new.csv", *config)
    yield "train again, judging 2 new years first", timed("train", *config)
    yield "export", timed("export", "--out", folder / "export.csv", *config)
    yield "export --parts", timed("export", "--parts", "--out", folder / "export.csv", *config)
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
    yield from questions(site, table)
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
