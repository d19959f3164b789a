import random
from math import isnan
from types import SimpleNamespace

import pytest

from damwatch.judging import catch_up, engine
from damwatch.judging.engine import Engine
from damwatch.judging.explain import explain_next
from damwatch.judging.models import ModelCache
from damwatch.monitor.health import SETTLING, HealthAlarms
from damwatch.records import BEHAVIOUR, Offset
from damwatch.store import Deployment, folder
from tests.daemon.conftest import TRAINED

NOW = 1.7e9
NOWHERE = SimpleNamespace(url="http://127.0.0.1:9/")  # no courier runs here


class Bench:
    """An engine on a trained site, stepped by hand."""

    def __init__(self, site, more=""):
        self.settings = site.configure(more, hooks=[NOWHERE]).settings
        self.store, self.now, self.hurried, self.cache = site.store(), NOW, [], ModelCache()
        self.restart()

    def restart(self, cache=None):
        self.cache, dam, receivers = cache or self.cache, self.settings.dam, self.settings.notify
        self.engine = Engine(dam, receivers, self.store, self.cache, self.hurried.extend)
        self.health, self.started = HealthAlarms(self.settings.service.alarm_after, []), self.now

    def feed(self, readings, **options):
        self.store.add(readings, now=self.now, **options)
        self.work()

    def work(self, after=0.0):
        self.now += after
        while self.engine.step(self.now, self.now - self.started):
            pass
        self.engine.report(self.health, self.engine.problems, self.now, self.now)

    def verdicts(self, instrument="PL13-1"):
        return self.store.verdicts(instrument, TRAINED + 1)

    def alarms(self, kinds=BEHAVIOUR):
        """The other instrument is left out: its false alarms are the model's business."""
        return [a for a in self.store.alarms() if a.kind in kinds and a.instrument != "PL13-2"]

    def pages(self, kinds=BEHAVIOUR):
        notices = [self.store.notice(owed.notice, "hook0") for owed in self.store.unsent("hook0")]
        ids = {alarm.id for alarm in self.alarms(kinds)}
        return [n.event for n in notices if n.alarm.id in ids and n.event != "escalated"]

    def fill_the_disk(self, full=True):
        self.store.db.execute(f"PRAGMA query_only = {full}")

    def deploy(self, active):
        """Another instrument's model will do for a new version."""
        deployments = self.store.deployments()
        version = deployments[active].active
        change = Deployment(version, deployments["PL13-1"].baseline)
        self.store.deploy("PL13-1", change, who="engineer", reason="test", now=self.now)
        return version


@pytest.fixture
def bench(site):
    return Bench(site)


def test_an_open_alarm_outlives_a_restart_with_no_second_page_and_clears_once(bench, days):
    bench.feed(days(1, 25))
    (alarm,) = bench.alarms()
    bench.restart()
    bench.feed(days(26, 30))
    assert bench.pages() == ["raised"]
    bench.restart()
    bench.feed(days(31, 150))
    assert [each.id for each in bench.alarms()] == [alarm.id]
    assert bench.pages() == ["raised", "cleared"]


@pytest.mark.parametrize("seed", range(4))
def test_any_batching_and_any_restart_point_give_the_same_verdicts(
    bench, trained, days, tmp_path, monkeypatch, seed
):
    dice = random.Random(seed)
    readings = sorted(days(1, 70), key=lambda reading: (reading.time, dice.random()))
    readings.insert(90, readings.pop(dice.choice(range(40, 60))))  # a late one
    readings.insert(120, readings[100]._replace(value=1.0))  # and a conflict
    bench.feed(readings)

    other = Bench(trained.copy(tmp_path / "other"))
    while readings:
        monkeypatch.setattr(engine, "BATCH", dice.choice([1, 2, 7, 50]))
        size = dice.randint(1, 12)
        batch, readings = readings[:size], readings[size:]
        other.store.add(batch, now=NOW)
        other.fill_the_disk(dice.random() < 0.2)  # then a restart comes before the commit
        other.work()
        other.fill_the_disk(False)
        if other.engine.failure or dice.random() < 0.4:
            other.restart()
    other.work()

    for name in trained.instruments:
        pairs = zip(bench.verdicts(name), other.verdicts(name), strict=True)
        assert all(ours == pytest.approx(theirs, abs=1e-4, nan_ok=True) for ours, theirs in pairs)
    episodes = [[(a.id, a.raised_at, a.cleared_at) for a in b.alarms()] for b in (bench, other)]
    assert episodes[0] == episodes[1] != []


@pytest.mark.parametrize(("last", "pages"), [(30, ["raised"]), (150, [])])
def test_an_import_pages_only_about_what_is_still_open(bench, days, monkeypatch, last, pages):
    monkeypatch.setattr(engine, "BATCH", 16)
    bench.feed(days(1, last), imported=True)
    assert (len(bench.alarms()), bench.pages()) == (1, pages)


def test_a_new_model_is_swapped_in_without_missing_a_reading(bench, days):
    bench.feed(days(1, 3))
    old, new = bench.verdicts()[0].model, bench.deploy("PL13-2")
    bench.feed(days(4, 4))
    assert [verdict.model for verdict in bench.verdicts()] == [old, old, old, new]


def test_an_open_alarm_keeps_its_model_through_a_deployment_and_a_restart(bench, days):
    bench.feed(days(1, 25))
    bench.deploy("PL13-2")
    bench.feed(days(26, 27))
    bench.restart(ModelCache())
    bench.feed(days(28, 30))
    (alarm,) = bench.alarms()
    assert ({v.model for v in bench.verdicts()}, alarm.cleared_at) == ({alarm.model}, None)


def test_an_offset_applies_from_the_next_reading(bench, days):
    (reading,) = [r for r in days(1, 1) if r.channel == "PL13-1"]
    bench.store.add_offset(Offset("PL13-1", 0, 0.5), who="engineer", reason="test", now=NOW)
    bench.feed(days(1, 1))
    assert bench.verdicts()[0].observed == pytest.approx(reading.value + 0.5)


def test_the_baseline_stands_in_for_a_damaged_model(bench, days):
    bench.store.model_path(bench.deploy("PL13-2")).write_bytes(b"damaged")
    bench.restart(ModelCache())
    bench.feed(days(1, 25))
    assert {v.model for v in bench.verdicts()} == {bench.store.deployments()["PL13-1"].baseline}
    assert "model of PL13-1" in [alarm.instrument for alarm in bench.alarms(["system"])]
    assert bench.pages() == ["raised"]


def test_the_active_model_stands_in_for_a_damaged_baseline(bench, days):
    active = bench.deploy("PL13-2")
    bench.store.model_path(bench.store.deployments()["PL13-1"].baseline).unlink()
    bench.restart(ModelCache())
    bench.feed(days(1, 1))
    assert (bench.verdicts()[0].model, bench.pages(["system"])) == (active, ["raised"])


def test_with_no_sound_model_the_limits_watch_on_until_the_file_is_back(site, days):
    bench = Bench(site, "instruments.PL13-1.critical.high = -999")
    path = bench.store.model_path(bench.store.deployments()["PL13-1"].active)
    sound = path.read_bytes()
    path.write_bytes(sound[: len(sound) // 2])
    bench.restart(ModelCache())
    bench.feed(days(1, 2))
    assert (bench.pages(["limit"]), bench.pages(["system"])) == (["raised"], ["raised"])
    assert [verdict.quality for verdict in bench.verdicts()] == ["unwatched"] * 2
    path.write_bytes(sound)
    bench.work(after=engine.MODEL_RETRY + 1)
    bench.work(after=SETTLING)
    bench.feed(days(3, 3))
    assert [isnan(verdict.expected) for verdict in bench.verdicts()] == [False] * 3
    assert bench.pages(["system"]) == ["raised", "cleared"]


def test_a_damaged_model_never_clears_an_open_alarm(bench, days):
    bench.feed(days(1, 25))
    (alarm,) = bench.alarms()
    bench.store.model_path(alarm.model).unlink()
    bench.restart(ModelCache())
    bench.feed(days(26, 30))
    assert [(each.id, each.cleared_at) for each in bench.alarms()] == [(alarm.id, None)]


def test_on_a_full_disk_people_hear_of_it_and_of_the_dam_and_nothing_is_dropped(bench, days):
    bench.store.add(days(1, 25), now=NOW)
    bench.fill_the_disk()
    bench.work()
    bench.work(after=5)
    raised = [notice.alarm.instrument for notice in bench.hurried if notice.event == "raised"]
    assert (raised.count("PL13-1"), raised.count("store"), bench.verdicts()) == (1, 1, [])
    bench.fill_the_disk(False)
    bench.work()
    assert [n.id for n in bench.hurried] == [owed.notice for owed in bench.store.unsent("hook0")]
    bench.work(after=SETTLING)
    assert (len(bench.verdicts()), bench.pages(["system"])) == (25, ["raised", "cleared"])


def test_an_alarm_that_cannot_be_explained_goes_without(bench, days):
    bench.feed(days(1, 25))
    bench.store.model_path(bench.alarms()[0].model).unlink()
    while explain_next(bench.store, ModelCache()):
        pass
    assert bench.alarms()[0].attributions is None
    assert not any(owed.explaining for owed in bench.store.unsent("hook0"))


def test_catching_up_scores_and_explains_unless_a_daemon_is_scoring(bench, days):
    bench.store.add(days(1, 25), now=NOW, imported=True)
    with folder.lock(bench.store.state_dir, "scoring"):
        catch_up(bench.settings)
    assert bench.verdicts() == []
    catch_up(bench.settings)
    (alarm,) = bench.alarms()
    total = alarm.base_value + sum(alarm.attributions.values())
    assert (total, len(bench.verdicts())) == (pytest.approx(alarm.expected, abs=1e-3), 25)
