"""A record that changes is judged again, and its alarms follow."""

import re

import pytest

from damwatch.desk.handling import handling
from damwatch.desk.overview import instruments
from damwatch.judging import catch_up, rejudge, would_end
from damwatch.judging.models import ModelCache
from damwatch.records import Reading
from damwatch.store.amendments import Amendments
from tests.rig import (
    LOADS,
    TOP,
    TRAINED,
    Rig,
    changed,
    day,
    days,
    level,
    model,
    moved,
    number,
    on_expected,
    simulation,
)


def amend(rig):
    return Amendments(rig.store, rig.dam.alarms.is_valid, "engineer", rig.now)


def of(readings, *channels):
    return [reading for reading in readings if reading.channel in channels]


@pytest.mark.parametrize("waited", [8, 600])
def test_readings_imported_before_their_loads_are_judged_as_if_those_had_come_first(waited):
    readings = moved(days(1, 40), 20, 40, 5)
    rig = Rig().feed(of(readings, TOP), imported=True).wait(waited)
    rig.feed(of(readings, *LOADS), imported=True).wait(2)
    assert rig.story("bound", "jump", "drift")[-1] == ("bound", "critical", 20, None)
    assert len(rig.store.alarms(open_only=True)) == 1
    assert waited > 60 or rig.paged() == [("raised", 40)]


def test_an_alarm_whose_cause_is_gone_is_withdrawn_and_whoever_was_told_hears_so():
    rig = Rig().feed(moved(days(1, 12), 10, 12, 9))
    with rig.store.transaction():
        amend(rig).add("replace", "file", {}, of(days(10, 12), TOP))
        (alarm,) = would_end(rig.dam, rig.store)
    assert rig.of() == [alarm]  # the trial has changed nothing
    raised, withdrawn = rig.work().pages()
    assert (withdrawn.event, withdrawn.alarm.as_json()["withdrawn"]) == ("cleared", True)
    assert handling(rig.store, withdrawn.alarm, rig.now).state == "withdrawn"
    assert rig.store.events(alarm.id)[0][2].message == raised.alarm.message


def test_an_alarm_that_outlives_a_mend_keeps_its_id_and_its_answer_and_pages_nobody():
    rig = Rig().feed(moved(days(1, 30), 10, 30, 9))
    (alarm,) = rig.of()
    rig.desk.acknowledge(alarm.id)
    amend(rig).void(TOP, day(8), day(11), TOP, {})
    (now,) = rig.work().of()
    assert (now.id, number(now.raised_at), len(rig.pages())) == (alarm.id, 12, 1)
    assert handling(rig.store, now, rig.now).state == "acknowledged"


@pytest.mark.parametrize(("imported", "pages"), [(True, []), (False, ["raised", "cleared"])])
def test_a_movement_in_a_gap_that_is_over_pages_only_if_it_came_live(imported, pages):
    readings = moved(days(1, 70), 20, 25, 15)
    gap = [r for r in of(readings, TOP) if day(10) <= r.time <= day(35)]
    rig = Rig().feed(r for r in readings if r not in gap).feed(gap, imported=imported)
    assert (rig.story(), [page.event for page in rig.pages()]) == (
        [("bound", "critical", 20, 29)],
        pages,
    )


def test_only_the_verdicts_that_change_are_published_again():
    rig = Rig().feed(days(1, 30))
    last = rig.store.last_verdict()
    amend(rig).void(TOP, day(28), day(28), TOP, {})
    again = [(number(v.time), v.quality) for _, v in rig.work().store.verdicts_after(last, 99)]
    assert sorted(again) == [(28, "void"), (29, "good"), (30, "good")]
    assert day(28) not in [verdict.time for verdict in rig.verdicts]


def test_each_reading_is_judged_again_by_the_model_that_served_then():
    rig, newer = Rig().feed(days(1, 10)), model().shifted(0, 0.2)
    before = [v.model for v in rig.deploy(newer, model()).feed(days(11, 20)).verdicts]
    amend(rig).add("replace", "file", {}, of(moved(days(3, 3), 3, 3, 0.1, "air"), "air"))
    assert (
        [v.model for v in rig.work().verdicts]
        == before
        == [model().version] * 10 + [newer.version] * 10
    )


def test_the_training_years_get_verdicts_that_are_marked_and_raise_no_alarm():
    past = moved(of(simulation().readings(end=TRAINED), TOP), -400, -390, 30)
    rig = Rig(trained=False).feed(past, imported=True)
    assert len(rig.behaviour) == 1
    verdicts = rig.deploy(model(), model()).store.verdicts(TOP)
    assert ({v.quality for v in verdicts}, len(verdicts), rig.of()) == ({"fitted"}, len(past), [])
    assert sum(v.lower < v.observed < v.upper for v in verdicts) > 0.98 * len(past)


def test_the_cost_of_a_mend_follows_the_period_and_not_the_record(monkeypatch):
    rig, judged = Rig().feed(days(1, 700)), []
    advance = rig.engine.monitor.advance

    def counting(parts):
        judged.extend(sample for _, samples in parts for sample in samples)
        return advance(parts)

    monkeypatch.setattr(rig.engine.monitor, "advance", counting)
    amend(rig).void(TOP, day(693), day(693), TOP, {})
    rig.work()
    assert 7 <= len(judged) <= 4 * 7


def test_a_live_reading_pages_during_a_long_replay_which_outlives_a_kill(monkeypatch):
    rig = Rig().feed(on_expected(300))
    monkeypatch.setattr(rejudge, "STEP", 30)
    amend(rig).void(TOP, day(2), day(2), TOP, {})
    rig.store.add(moved(days(301, 301), 301, 301, 9), now=day(301))
    assert rig.engine.step(day(301), 0)
    assert (rig.paged("bound"), list(rig.store.pending())) == ([("raised", 301)], [TOP])
    assert (rig.restart().store.pending(), rig.paged("bound")) == ({}, [("raised", 301)])
    assert len(rig.verdicts) == 300


def test_an_instrument_whose_readings_are_not_judged_is_not_shown_as_normal():
    rig = Rig().feed(days(1, 5))
    assert instruments(rig.dam, rig.store, rig.now)[0].state == "normal"
    rig.store.add([Reading(TOP, day(6), 99)], now=rig.now)
    assert instruments(rig.dam, rig.store, day(7))[0].state == "not fully watched"


@pytest.mark.parametrize("mended_on", [15, 40], ids=["while open", "once over"])
def test_an_alarm_that_is_over_does_not_keep_a_size_that_was_mended(mended_on):
    right = on_expected(40, level(10, 20, 3))
    rig = Rig().feed(r for r in moved(right, 10, 20, 200) if r.time <= day(mended_on))
    amend(rig).add("replace", "file", {}, [r for r in right if r.time <= day(mended_on)])
    (alarm,) = rig.work().feed(r for r in right if r.time > day(mended_on)).of()
    assert (alarm.severity, alarm.cleared_at > day(20)) == ("warning", True)
    step = rig.verdict(20).observed - rig.verdict(20).expected
    assert float(re.search(r" is (\S+) mm", alarm.message)[1]) == pytest.approx(step, abs=0.1)
    assert [page.event for page in rig.pages()] == ["raised", "cleared"]


def test_a_later_baseline_stands_in_for_a_lost_one_when_the_past_is_judged_again():
    rig, later = Rig().feed(days(1, 10)), model().shifted(0, 0.0)
    rig.deploy(later, later).store.model_path(model().version).unlink()
    rig.cache = ModelCache()
    amend(rig.restart()).void(TOP, day(2), day(2), TOP, {})
    assert [verdict.model for verdict in rig.work().verdicts[1:]] == [later.version] * 8


def test_an_answer_given_between_an_import_and_the_daemons_start_stands():
    rig = Rig()
    for last, size in (12, 9), (14, 30):
        rig.store.add(moved(days(1, last), last - 1, last, size), now=day(last), imported=True)
        catch_up(rig.settings)
        (alarm,) = rig.store.alarms(open_only=True)
        assert handling(rig.store, alarm, rig.now).state == "unacknowledged"
        rig.desk.acknowledge(alarm.id)
        assert handling(rig.restart().store, alarm, rig.now).state == "acknowledged"
    assert rig.paged() == [("raised", 12), ("escalated", 14)]


def backlog_after_the_present(rig, readings, first, last):
    """A logger that is back sends its newest reading, and then those that it had kept."""
    kept = [r for r in of(readings, TOP) if day(first) <= r.time <= day(last)]
    rig.feed(r for r in readings if r not in kept)
    for reading in kept:
        rig.feed([reading])
    return rig


@pytest.mark.parametrize("last", range(21, 25))  # so that a checkpoint falls on its last reading
def test_a_movement_in_a_backlog_is_paged_at_its_size_and_stays_on_record(last):
    readings = moved(on_expected(51), 15, last, 30)
    rig = backlog_after_the_present(Rig(), readings, 10, 50)
    assert rig.story() == Rig().feed(readings).story()
    assert [(page.event, "is 30.0 mm" in page.alarm.message) for page in rig.pages()] == [
        ("raised", True),
        ("cleared", True),
    ]


def test_a_backlog_that_shows_how_a_movement_grew_does_not_page_it_again():
    readings = changed(on_expected(51), TOP, 20, 51, lambda v, since: v + min(2 * since, 30))
    rig = backlog_after_the_present(Rig(), list(readings), 10, 50)
    assert rig.paged() == [("raised", 51)]


@pytest.mark.parametrize("last", [32, 33])  # a checkpoint falls on the first of these
def test_an_alarm_is_open_again_when_the_readings_that_ended_it_are_voided(last):
    rig = Rig().feed(moved(on_expected(50), 11, last, 30))
    amend(rig).void(TOP, day(last + 1), day(50), TOP, {})
    assert rig.work().story() == [("bound", "critical", 11, None)]
    assert [page.event for page in rig.pages()] == ["raised", "cleared", "raised"]
