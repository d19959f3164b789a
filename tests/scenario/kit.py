"""A site with six years of a simulated dam, and a model of its top station."""

from functools import cache

import pandas as pd

from damwatch.cli import main
from damwatch.store import Deployment
from tests.rig import MIDDLE, TOP, TRAINED, model, simulation
from tests.sites import Site

PARTS = ["base", "hydrostatic", "thermal", "other", "irreversible"]
END = pd.Timestamp(TRAINED, unit="s", tz="UTC")  # of the stored record: 2015-12-31


@cache
def _table():
    times = pd.to_datetime(simulation().times, unit="s", utc=True).rename("time")
    return pd.DataFrame(simulation().channels, index=times)


def table(first=None, last=None):
    """The whole record, from one day after its stored end to another."""
    first, last = (None if day is None else END + pd.Timedelta(days=day) for day in (first, last))
    return _table().loc[first:last].copy()


def trained(folder, more=""):
    site = Site(folder, [TOP, MIDDLE]).configure(more)
    with site.store() as store:
        own = (r for r in simulation().readings(end=TRAINED) if r.channel != "PL13-3")
        store.add(own, now=0, imported=True)
        version = model().version
        model().save(store.model_path(version))
        store.add_model(version, TOP, model().record._asdict(), "first", now=0)
        store.deploy(TOP, Deployment(version, version), who="test", reason="first", now=0)
    return site


def command(site, *arguments):
    return main([str(each) for each in ("predict", *arguments, "--config", site.config)])


def predicted(site, loads, *options):
    """The top station's rows, as the command writes them for a table of loads."""
    loads.to_csv(plan := site.folder / "plan.csv")
    assert command(site, plan, "--out", site.folder / "out.csv", *options) == 0
    found = pd.read_csv(site.folder / "out.csv", index_col="time", parse_dates=True)
    return found[found.instrument == TOP]
