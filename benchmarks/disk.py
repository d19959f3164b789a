"""How does the state folder grow in ten years, with weekly retraining?

    python -m benchmarks.disk [--years 10] [--promoted 0.5]

Four stations and two loads are read every six hours, judged, and their alarms sent. Each station
is really trained once a year. In the other weeks a copy of that model stands for the candidate, and
is promoted by chance.
"""

import argparse
import logging
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.stations import EVERY, TRAINED
from damwatch.cli.options import columns
from damwatch.demo.simulate import simulate
from damwatch.judging.engine import Engine
from damwatch.judging.models import ModelCache
from damwatch.records import DAY
from damwatch.store import Deployment, folder
from damwatch.store.pruning import prune_models
from damwatch.training.registry import Registry
from tests.sites import Site

WEEK = 7 * DAY
RECEIVER = '[[notify]]\nname = "hook"\nurl = "http://127.0.0.1:9/"'  # nothing is sent to it
PARTS = {
    "readings": ("readings", "load_blocks"),
    "verdicts": ("verdicts",),
    "model records": ("models",),
    "alarms": ("alarms", "events", "outbox"),
}


def enter(store, model, week, promoted, now):
    name, copy = model.record.instrument, replace(model, record=model.record._replace(seed=week))
    copy.save(store.model_path(copy.version))
    outcome = "promoted: it does better" if promoted else "rejected: it does worse"
    store.add_model(copy.version, name, copy.record._asdict(), outcome, now=now)
    if promoted:
        deployment = Deployment(copy.version, store.deployments()[name].baseline)
        store.deploy(name, deployment, who="schedule", reason=outcome, now=now)


def sizes(store):
    """In MB."""
    query = "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY 1"
    tables = Counter(dict(store.db.execute(query)))
    found = [sum(tables[table] for table in own) for own in PARTS.values()]
    ((whole,),) = store.db.execute(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    )
    files = sum(path.stat().st_size for path in (store.state_dir / folder.MODELS).iterdir())
    return [f"{size / 1e6:.1f}" for size in (*found, whole - sum(found), files, whole + files)]


def run(site, years, promoted):
    simulation, dice = simulate(3.1 + years, EVERY, stations=4, seed=5), random.Random(0)
    settings, latest = site.configure(RECEIVER).settings, {}
    with site.store() as store:
        store.db.execute("PRAGMA synchronous = OFF")
        store.add(simulation.readings(end=TRAINED), now=TRAINED, imported=True)
        engine = Engine(settings.dam, settings.notify, store, ModelCache())
        for week in range(52 * years + 1):
            now = TRAINED + week * WEEK
            if week:
                store.add(simulation.readings(now - WEEK, now), now=now)
            if week % 52:
                for model in latest.values():
                    enter(store, model, week, dice.random() < promoted, now)
                prune_models(store, now)
            else:
                outcomes = Registry(settings, store, "schedule", lambda at=now: at).train(
                    site.instruments
                )
                latest |= {each.instrument: each.model for each in outcomes if each.model}
            while engine.step(now, 0):
                pass
            for owed in store.unsent("hook"):
                store.mark_sent(owed.notice, "hook", now=now)
            if week % 52 == 0:
                yield [str(week // 52), *sizes(store)]
        models, alarms = store.models(), len(store.alarms())
        versions = f"{len(models)} versions, {sum(model.pruned for model in models)} of them pruned"
        print(f"{store.last_reading():,} readings, {alarms} alarms, {versions}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--promoted", type=float, default=0.5, help="the share of candidates")
    options = parser.parse_args()
    logging.disable()
    with TemporaryDirectory() as scratch:
        site = Site(Path(scratch), [f"PL13-{number}" for number in range(1, 5)])
        rows = list(run(site, options.years, options.promoted))
    print(columns([["year", *PARTS, "the rest", "model files", "MB in all"], *rows]))


if __name__ == "__main__":
    main()
