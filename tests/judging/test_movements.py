"""Movements that must page, and how often."""

from itertools import pairwise
from math import log2

import pytest

from damwatch.alarms import wording
from damwatch.detect.movement import Movement, Rate
from damwatch.records import DAY, HOUR, YEAR, Reading, Reject
from tests.rig import (
    LOADS,
    TOP,
    Rig,
    changed,
    day,
    days,
    level,
    model,
    moved,
    number,
    on_expected,
    series,
)


def one_by_one(rig, readings, then=lambda rig: None):
    """A day's readings at a time."""
    for time in sorted({reading.time for reading in readings}):
        then(rig.feed(r for r in readings if r.time == time).wait(61))
    return rig


def acknowledge(rig):
    for alarm in rig.store.unanswered(cleared=False):
        rig.desk.acknowledge(alarm.id)


def shelve(rig):
    for alarm in rig.store.alarms(open_only=True):
        rig.desk.shelve(alarm.id, DAY, "known")


def out_of_service(rig):
    rig.desk.out_of_service(TOP, "works")


@pytest.mark.parametrize("quieten", [acknowledge, shelve, out_of_service])
def test_a_creep_pages_at_each_doubling_whatever_was_said_of_it(quieten):
    creep = {n: 6 + max(n - 10, 0) * 2.6 for n in range(5, 45)}
    rig = one_by_one(Rig(), on_expected(44, creep), quieten)
    sizes = [page.alarm.latest["observed"] - page.alarm.latest["expected"] for page in rig.pages()]
    assert len(sizes) == 4 - (quieten is out_of_service)  # whose first page is held
    assert all(2 <= later / earlier < 2.5 for earlier, later in pairwise(sizes))
    assert len(rig.of()) == 1


def test_an_alarm_says_how_things_stand_now_and_how_they_stood():
    (alarm,) = Rig().feed(on_expected(40, {n: 1.15 ** (n - 5) + 5 for n in range(5, 41)})).of()
    public, size = alarm.as_json(), alarm.latest["observed"] - alarm.latest["expected"]
    assert public["message"].startswith(f"PL13-1 is {size:.1f} mm further downstream")
    assert f"When raised: PL13-1 is {alarm.observed - alarm.expected:.1f} mm" in public["message"]
    assert (public["latest"]["time"][:10], size > 70) == ("2016-02-09", True)
    assert alarm.notes["rate"].startswith("It is accelerating: ")
    assert float(alarm.notes["rate"].split()[3]) == pytest.approx(0.13 * size, rel=0.3)


def test_a_steady_movement_is_not_said_to_accelerate():
    (alarm,) = Rig().feed(on_expected(60, {n: n for n in range(6, 61)})).of()
    sigma = (alarm.latest["observed"] - alarm.latest["expected"]) / 60
    assert alarm.notes["rate"].startswith("It is growing by ")
    assert float(alarm.notes["rate"].split()[4]) == pytest.approx(sigma, rel=0.15)
    (alarm,) = Rig().feed(on_expected(60, level(6, 60, 9))).of()
    assert "rate" not in alarm.notes


def test_a_runaway_read_hourly_pages_at_each_doubling_and_not_at_each_reading():
    daily = days(1, 6)
    hourly = [r._replace(time=r.time + hour * HOUR) for r in daily for hour in range(24)]
    away = changed(hourly, TOP, 2, 7, lambda value, since: value + 4 * 3**since)
    assert 6 <= len(Rig().feed(away).pages("bound", "jump")) <= 2 + log2(3**5)


def test_a_further_step_pages_though_it_is_no_doubling():
    rig = Rig().feed(on_expected(60, level(5, 60, 30) | level(40, 60, 38)))
    assert rig.paged() == [("raised", 5), ("escalated", 41)]


def test_a_critical_alarm_that_recedes_becomes_a_warning_and_pages_when_it_comes_back():
    rig = Rig().feed(on_expected(30, level(5, 30, 2) | level(5, 14, 9)))
    assert [alarm.severity for alarm in rig.of()] == ["warning"]
    rig.feed(r for r in on_expected(35, level(31, 35, 9)) if r.time > day(30))
    assert rig.paged() == [("raised", 5), ("escalated", 31)]


def test_another_limit_or_a_doubled_excess_pages_after_an_acknowledgement():
    rig = Rig(trained=False, critical={"rate": 2, "high": 10})
    values = [0, 0.1, 0, 3, 6, 9, 12, 13, 15, 17, 19, 21]
    one_by_one(rig, series(values), acknowledge)
    assert [page.alarm.latest["observed"] for page in rig.pages("limit")] == [3, 12, 15, 21]


def test_a_limit_alarm_leads_with_the_present_size_and_severity():
    rig = Rig(trained=False, unit="l/s", warning={"high": 10}, critical={"high": 40})
    (alarm,) = rig.feed(series([8, 12, 45, 250])).of()
    assert alarm.message == "PL13-1 reads 250 l/s, above its critical limit of 40"
    assert alarm.when_raised == {
        "severity": "warning",
        "message": "PL13-1 reads 12 l/s, above its warning limit of 10",
    }
    (alarm,) = rig.feed(series([8, 12, 45, 250, 20, 21, 20])).of()
    assert (alarm.severity, alarm.cleared_at) == ("warning", None)


@pytest.mark.parametrize("times", [(1, 2, 3), (10, 10, 10)], ids=["older", "conflicts"])
def test_only_the_newest_readings_clear_anything(times):
    rig = Rig(trained=False, critical={"high": 50})
    rig.feed([Reading(TOP, day(10), 60), Reading(TOP, day(11), 70)])
    for n, time in enumerate(times):
        rig.feed([Reading(TOP, day(time), 40 + n)])
    assert rig.story("limit") == [("limit", "critical", 10, None)]


def flood(off):
    """The level rises by 20 m on day 30, and the instrument is read weekly, and so much off."""
    flooded = moved(days(1, 40), 30, 40, 20, "reservoir")
    weekly = [
        r for r in flooded if r.channel in LOADS or (r.channel, number(r.time) % 7) == (TOP, 2)
    ]
    expected = Rig().feed(weekly).verdict(30).expected
    return list(changed(weekly, TOP, 30, 30, lambda *_: expected + off))


def test_what_no_flood_could_explain_pages_at_once():
    rig = Rig().feed(r for r in flood(25) if r.time <= day(30))
    assert rig.paged("bound") == [("raised", 30)]
    assert "stale_loads" in rig.verdict(30).quality
    assert len(rig.feed(r for r in flood(25) if r.time == day(31)).pages("bound")) == 1


def test_the_rest_is_judged_when_the_next_level_confirms_the_flood():
    readings = flood(5)
    rig = Rig().feed(r for r in readings if r.time <= day(30))
    assert (rig.behaviour, "unwatched" in rig.verdict(30).quality) == ([], True)
    rig.feed(r for r in readings if r.time == day(31))
    assert (rig.paged("bound"), rig.verdict(30).quality) == ([("raised", 30)], "suspect")
    assert rig.story("bound") == [("bound", "critical", 31, None)]  # when it could be known


def test_waits_and_silence_do_not_hang_on_a_wall_clock_that_is_set_back():
    rig = one_by_one(Rig(), days(1, 5))
    rig.now += 30 * DAY
    rig.restart().feed([r for r in days(6, 6) if r.channel == TOP], rig.now)
    rig.now = day(-24)
    assert rig.wait(61).verdict(6).quality == "stale_loads"
    assert len(rig.wait(4 * DAY).of("silent")) == 3


def test_readings_that_a_fast_wall_clock_dated_do_not_make_the_later_ones_silent():
    rig = one_by_one(Rig(), days(1, 5)).feed(days(35, 35))
    for n in range(6, 16):
        rig.feed(days(n, n), day(n)).wait(DAY)
    assert rig.of("silent") == []


@pytest.mark.parametrize("off", [-YEAR, 25 * HOUR], ids=["a year slow", "25 hours fast"])
def test_a_wrong_clock_is_named_and_fixed_limits_still_act(off):
    rig = Rig(critical={"high": 100}).feed(days(1, 5))
    for n in 6, 7, 8:
        wrong = Reading(TOP, day(n) + off, 900)
        rig.feed([r for r in days(n, n) if r.channel in LOADS])
        readings, rejects = ([wrong], []) if off < 0 else ([], [Reject("dam", "", "ahead", wrong)])
        rig.store.add(readings, rejects, now=rig.now)
        rig.work()
    clock, limit = (a for a in rig.store.alarms(open_only=True))
    assert "this computer's clock" in clock.message
    assert (limit.severity, limit.message[:17]) == ("critical", "PL13-1 reads 900 ")
    assert not rig.feed(days(9, 40)).store.alarms(open_only=True)


def test_a_backlog_that_fills_a_gap_is_no_fault_of_the_clock():
    readings = days(1, 100)
    gap = [r for r in readings if r.channel == TOP and day(5) < r.time < day(95)]
    rig = Rig().feed(r for r in readings if r not in gap)
    for reading in gap:
        rig.feed([reading])
    assert rig.of("sensor") == []


def test_many_values_for_one_time_are_one_alarm_about_the_clock():
    rig = Rig().feed(days(1, 2)).feed(Reading(TOP, day(2), 40 + n / 1000) for n in range(2000))
    (page,) = rig.pages()
    assert "its logger's clock has stopped" in page.alarm.message


@pytest.mark.parametrize(("first", "size", "later"), [(11, 30, 0), (150, 30, 0), (150, 5, 1)])
def test_a_gross_jump_needs_no_model(first, size, later):
    rig = Rig(trained=False).feed(moved(days(1, first + 9), first, first + 9, size))
    assert (rig.story(), len(rig.pages())) == ([("jump", "critical", first + later, None)], 1)


def test_without_a_model_neither_the_seasons_nor_a_small_spike_nor_a_last_digit_is_a_jump():
    assert Rig(trained=False).feed(moved(days(1, 700), 150, 150, 5)).of() == []
    assert Rig(trained=False).feed(series([5.0] * 20 + [5.02] * 5)).of() == []


@pytest.mark.parametrize(
    ("known", "wrong", "news"), [(60, 900, True), (110, 900, True), (110, 112, False)]
)
def test_an_open_limit_alarm_mutes_only_misdated_readings_that_are_no_worse(known, wrong, news):
    rig = Rig(trained=False, warning={"high": 50}, critical={"high": 100}).feed(series([known]))
    rig.store.add([], [Reject("dam", "", "ahead", Reading(TOP, day(3), wrong))], now=day(1))
    assert [page.alarm.observed for page in rig.work().pages("limit")] == [known, *[wrong] * news]


def test_a_return_to_within_what_late_loads_could_explain_is_no_further_step():
    movement = Movement(scale=0.7)
    for n, residual in enumerate([-5.0] * 15 + [0.8, 0.8]):
        size = movement.update(day(n), residual, doubt=0.7)
    assert size.stepped_at < day(0)


def test_a_fast_rate_is_written_out():
    (note,) = wording.rate(Rate(240.4, 140.2), "mm").values()
    assert note == "It is accelerating: 240 mm a day, against 140 before"


def test_what_must_double_is_the_size_that_people_were_told_and_not_the_baselines():
    rig = Rig().deploy(model().shifted(0, 1.0), model())
    rig.feed(moved(moved(on_expected(12), 5, 12, 8), 9, 12, 7.2))
    assert rig.paged() == [("raised", 5), ("escalated", 9)]
