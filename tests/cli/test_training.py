"""An engineer's way through the life of a model."""

import json

import pytest

from damwatch.cli import main
from damwatch.judging import catch_up
from damwatch.records import BEHAVIOUR, iso
from tests.rig import MIDDLE, TOP, TRAINED, day, days, moved, simulation
from tests.sites import Site


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """PL13-2 was fitted a month ago. PL13-1's model knows two years only, so it can improve."""
    past = simulation().readings(day(-730), TRAINED)
    past = [r for r in past if r.channel != MIDDLE or r.time > day(-30)]
    return Site(tmp_path_factory.mktemp("trained"), [TOP, MIDDLE]).train(past)


@pytest.fixture
def site(trained, tmp_path):
    return trained.copy(tmp_path / "site").configure()


@pytest.fixture
def damwatch(site, capsys):
    def run(*arguments, status=0):
        capsys.readouterr()
        assert main([*arguments, "--config", str(site.config)]) == status
        out, err = capsys.readouterr()
        return err if status else out

    return run


def arrive(site, readings):
    with site.store() as store:
        store.add(readings, now=readings[-1].time)
    catch_up(site.settings)


def deployment(site):
    with site.store() as store:
        return store.deployments()[TOP]


def open_alarms(site):
    with site.store() as store:
        return [alarm for alarm in store.alarms(TOP, open_only=True) if alarm.kind in BEHAVIOUR]


def test_a_young_instrument_is_shown_as_waiting(damwatch):
    (model,) = map(json.loads, damwatch("models", "--json").splitlines())
    assert (model["instrument"], model["active"], model["baseline"]) == (TOP, True, True)
    assert damwatch("models").splitlines()[-1].split(maxsplit=1) == [MIDDLE, "waiting for a model"]
    assert "too little history" in damwatch("drill", MIDDLE)


def test_a_better_candidate_serves_and_can_be_compared_rolled_back_and_pinned(site, damwatch):
    first = deployment(site).active
    arrive(site, simulation().readings(end=day(-730)) + days(1, 200))
    assert "is now active" in damwatch("train", TOP)
    second, baseline, _ = deployment(site)
    assert (baseline, second == first) == (first, False)
    assert "RMSE, hst" in damwatch("models", "compare", first, second)

    damwatch("models", "rollback", TOP, "--reason", "doubt")
    assert deployment(site) == (first, first, True)
    assert "the active model is pinned" in damwatch("train", TOP)
    assert "no earlier model" in damwatch("models", "rollback", TOP, "--reason", "x", status=1)
    damwatch("models", "pin", TOP, second, "--reason", "doubt settled")
    damwatch("models", "unpin", TOP, "--reason", "carry on")
    assert deployment(site) == (second, first, False)
    with site.store() as store:
        assert [act.detail["reason"] for act in store.audit()][-3:] == [
            "doubt",
            "doubt settled",
            "carry on",
        ]


def test_damage_never_trains_and_only_a_rebaseline_accepts_it(site, damwatch):
    readings, old = moved(days(1, 150), 10, 150, 12), deployment(site).active
    arrive(site, [r for r in readings if r.time <= day(120)])
    damwatch("train", TOP)
    *_, candidate = map(json.loads, damwatch("models", "--json").splitlines())
    assert candidate["trained_until"] < iso(day(10))
    assert len(open_alarms(site)) == 1

    assert "give a reason" in damwatch("rebaseline", TOP, "--reason", " ", status=1)
    assert "accepts a movement of +1" in damwatch("rebaseline", TOP, "--reason", "grouting")
    arrive(site, [r for r in readings if r.time > day(120)])
    assert open_alarms(site) == []
    assert "older than the baseline" in damwatch(
        "models", "pin", TOP, old, "--reason", "x", status=1
    )


def test_an_offset_ends_the_alarm_of_a_new_sensor_and_leaves_raw_values(site, damwatch):
    readings = moved(days(1, 30), 10, 30, -40)
    arrive(site, [r for r in readings if r.time <= day(20)])
    offset = "offset", TOP, "--since", iso(day(10)), "--amount", "40", "--reason", "new sensor"
    damwatch(*offset)
    assert "recorded already" in damwatch(*offset, status=1)
    assert open_alarms(site) == []
    arrive(site, [r for r in readings if r.time > day(20)])
    assert open_alarms(site) == []
    with site.store() as store:
        assert store.readings(TOP)[-1].value == store.verdicts(TOP)[-1].observed - 40


def test_an_excluded_period_is_left_out_of_the_next_model(site, damwatch):
    damwatch("exclude", TOP, "--from", "2015-03-01", "--to", "2015-03-10", "--reason", "works")
    damwatch("rebaseline", TOP, "--reason", "without the works")
    first, second = map(json.loads, damwatch("models", "--json").splitlines())
    assert first["readings"] - second["readings"] == 10


def test_a_damaged_baseline_fails_training_and_a_rebaseline_mends_it(site, damwatch):
    with site.store() as store:
        store.model_path(deployment(site).baseline).write_bytes(b"\0" * 99)
    assert "damaged" in damwatch("train", status=1)
    damwatch("rebaseline", TOP, "--reason", "the file was damaged")
    damwatch("train")


def test_a_drill_tells_the_smallest_step_and_drift(damwatch):
    told = damwatch("drill", TOP)
    assert "mm is seen" in told
    assert "mm a year is seen" in told


def test_an_unknown_instrument_is_refused(damwatch):
    assert "there is no instrument PL9" in damwatch("train", "PL9", status=1)
