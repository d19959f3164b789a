"""A site that release 0.1.0 wrote, beside what that release printed about it. See make.py."""

import csv
import gzip
import json
import shutil
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import pytest

from damwatch.cli import main
from damwatch.config import load
from damwatch.daemon.service import Daemon
from damwatch.desk.handling import handling
from damwatch.judging import catch_up
from damwatch.model.learners.forest import Forest
from damwatch.model.version import Model
from damwatch.records import DAY, Reading
from damwatch.store import Store
from tests.receivers import Webhook
from tests.servers import free_port, wait_until

OLD = Path(__file__).parent / "0.1.0"
STOPPED = float((OLD / "stopped.txt").read_text())  # by the wall clock
WAITING = 1_336_694_400.0  # the time of a reading of PL13-1 whose loads had not come


def old(name):
    return [json.loads(line) for line in (OLD / f"{name}.jsonl").read_text().splitlines()]


OPEN = {alarm["id"]: alarm for alarm in old("alarms") if not alarm["cleared_at"]}
ID = {alarm["instrument"]: alarm["id"] for alarm in OPEN.values()}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The old settings, in the current folder."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(OLD / "config.toml", tmp_path)
    return tmp_path


@pytest.fixture
def state(site):
    with ZipFile(OLD / "backup.zip") as archive:
        archive.extractall(site / "state")
    return site / "state"


@pytest.fixture(params=["state folder", "restore"])
def either(request, site):
    if request.param == "restore":
        assert main(["restore", str(OLD / "backup.zip")]) == 0
    else:
        request.getfixturevalue("state")
    return site / "state"


@pytest.mark.parametrize("command", ["alarms", "models", "audit"])
def test_the_alarms_the_models_and_the_audit_trail_are_as_they_were(either, command, capsys):
    capsys.readouterr()
    assert main([command, "--json"]) == 0
    new = map(json.loads, capsys.readouterr().out.splitlines())
    for was, now in zip(old(command), new, strict=True):
        assert {key: now[key] for key in was} == was


def test_the_readings_and_the_verdicts_are_as_they_were(either):
    assert main(["export", "--out", "export.csv"]) == 0
    with gzip.open(OLD / "export.csv.gz", "rt") as before, Path("export.csv").open() as after:
        for was, now in zip(csv.DictReader(before), csv.DictReader(after), strict=True):
            kept = was.keys() if was["expected"] else ["time", "instrument", "observed"]
            if was["quality"] == "conflict":  # a reading that does not count is no longer judged
                kept = ["time", "instrument", "observed", "quality"]
            assert [now[key] for key in kept] == [was[key] for key in kept]


def test_the_model_files_and_the_engineers_records_are_there(either):
    with Store(either) as store:
        for model in old("models"):
            assert Model.load(store.model_path(model["version"])).version == model["version"]
        active, baseline, pinned = store.deployments()["PL13-1"]
        assert (active != baseline, pinned) == (True, True)
        assert [(o.instrument, o.amount) for o in store.offsets()] == [("inverted", 5)]
        assert [exclusion.name for exclusion in store.exclusions()] == ["inverted", "total"]
        assert answers(store) == ["acknowledged", "shelved", "unacknowledged"]


def answers(store):
    alarms = (store.alarm(ID[name]) for name in ("PL13-1", "weir", "PL13-2"))
    return [handling(store, alarm, STOPPED).state for alarm in alarms]


@contextmanager
def running(state, broker, monkeypatch):
    """The daemon, started a minute after the old one stopped."""
    shift = STOPPED + 60 - time.time()
    with Webhook() as hook, Store(state) as store:
        monkeypatch.setenv("DAMWATCH_MQTT__PORT", str(broker.port))
        monkeypatch.setenv("DAMWATCH_WEB__LISTEN", f"127.0.0.1:{free_port()}")
        monkeypatch.setenv("DAMWATCH_NOTIFY__CONTROL_ROOM__URL", hook.url)
        daemon = Daemon(load("config.toml"), lambda: time.time() + shift)
        thread = threading.Thread(target=daemon.run)
        thread.start()

        def scan(day, **values):
            """Days count from the waiting reading. It returns once all is judged and sent."""
            at = WAITING + day * DAY
            readings = [Reading(channel, at, value) for channel, value in values.items()]
            store.add(readings, now=time.time() + shift)
            wait_until(lambda: store.verdicts("PL13-1", at, at), 180)
            wait_until(lambda: not store.unexplained(1) and not store.unsent("control-room"))

        try:
            yield hook, store, scan
        finally:
            daemon.stop()
            thread.join()


LOADS = {"reservoir": 1815.0, "air": 19.0}
STILL = {"PL13-2": 17.9, "PL13-3": 4.9, "weir": 14.3, "piezometer": -9999}


def test_monitoring_goes_on_with_the_same_alarms_and_no_second_page(state, mosquitto, monkeypatch):
    with running(state, mosquitto, monkeypatch) as (hook, store, scan):
        scan(0, **LOADS, **STILL)
        (verdict,) = store.verdicts("PL13-1", WAITING, WAITING)
        assert verdict.observed - verdict.expected == pytest.approx(8, abs=1)
        unsent = [("raised", ID["piezometer"]), ("raised", ID["air"])]
        assert sorted((post["event"], post["id"]) for post in hook.posts) == sorted(unsent)

        for day in range(1, 6):
            scan(day, **{"PL13-1": 7.6 + day % 2 / 10}, **drifting(LOADS | STILL, day))
        pages = [(post["event"], post["id"]) for post in hook.posts[len(unsent) :]]
        assert pages == [("cleared", ID["air"])]  # the thermometer is back
        assert {alarm.id for alarm in store.alarms(open_only=True)} == OPEN.keys() - {ID["air"]}
        assert len(store.alarms()) == len(old("alarms"))
        assert answers(store) == ["acknowledged", "shelved", "unacknowledged"]


def drifting(values, day):
    """A little different each day, so that no sensor seems stuck."""
    return {name: value if value == -9999 else value - day / 50 for name, value in values.items()}


def test_the_acknowledged_movement_pages_when_it_has_doubled(state, mosquitto, monkeypatch):
    with running(state, mosquitto, monkeypatch) as (hook, store, scan):
        scan(0, **LOADS, **STILL)
        heard = []
        for day in range(1, 13):  # from 8 mm, by 1 mm a day
            scan(day, **{"PL13-1": 7.6 + day}, **drifting(LOADS | STILL, day))
            heard.append([post["event"] for post in hook.matching(instrument="PL13-1")])
        assert (heard[3], heard[-1]) == ([], ["escalated"])
        assert hook.matching(instrument="PL13-1")[0]["id"] == ID["PL13-1"]
        assert answers(store)[0] == "unacknowledged"


def test_a_late_load_leaves_open_movements_as_they_were_raised(state):
    """Judged anew by today's rules, a lone step would be dated later, and a small drift missed."""
    with Store(state) as store:
        before = [(a.id, a.raised_at, a.pages) for a in store.alarms("PL13-1")]
        store.add([Reading("air", WAITING - 8.5 * DAY, 15.0)], now=STOPPED)
        assert catch_up(load("config.toml"))
        assert [
            (a.id, a.raised_at, a.pages) for a in store.alarms("PL13-1", open_only=True)
        ] == before


def test_an_alarm_that_is_over_still_states_its_movement_when_judged_again(state):
    assert main(["rejudge", "inverted", "--yes"]) == 0
    with Store(state) as store:
        (alarm,) = store.alarms("inverted")
    assert (alarm.id, alarm.withdrawn) == (old("alarms")[0]["id"], False)
    assert float(alarm.message.split()[2]) == pytest.approx(8, abs=1)


def test_its_models_are_retrained(state, capsys):
    assert main(["train", "inverted"]) == 0
    assert "held-out readings" in capsys.readouterr().out


def test_a_forest_with_its_default_leaf_size_can_start_a_search():
    sizes = Forest.space["min_samples_leaf"]
    assert abs(sizes.value(sizes.position(8)) - 8) <= 2
