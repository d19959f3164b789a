"""Evidence across instruments, through the engine: three stations of a line that share weather."""

import pytest

from damwatch.dam import Dam
from damwatch.detect import allowance
from damwatch.judging import engine
from damwatch.judging.offline import would_end
from damwatch.records import BEHAVIOUR, DAY, Offset
from tests.rig import FOOT, MIDDLE, TOP, Rig, changed, day, days, model, moved, number

SLIP = 0.45  # mm, about a third of the middle station's band


def story(rig):
    return [
        (a.instrument, a.kind, number(a.raised_at), number(a.cleared_at)) for a in rig.behaviour
    ]


def test_a_sound_line_is_quiet():
    assert Rig.whole_line().feed(days(1, 200)).behaviour == []


def test_a_slip_inside_the_band_is_seen_against_the_other_stations_and_blames_none_of_them():
    rig = Rig.whole_line().feed(moved(days(1, 200), 30, 200, SLIP, MIDDLE))
    assert story(rig) == [(MIDDLE, "jump", 32, None)]
    (page,) = rig.pages(*BEHAVIOUR)
    assert page.alarm.lower < page.alarm.observed < page.alarm.upper
    assert "mm further downstream than the other stations by 2016-01-31" in page.alarm.message


def test_the_least_step_and_drift_that_the_drill_states_are_seen():
    least = Rig.whole_line().engine.monitor.structure.detectable(MIDDLE)
    records = (
        moved(days(1, 36), 30, 36, least.step, MIDDLE),
        moved(days(1, 36), 30, 36, least.step / 3, MIDDLE),
        changed(days(1, 200), MIDDLE, 1, 200, lambda value, day: value + least.drift * day / 365),
    )
    assert [bool(Rig.whole_line().feed(each).behaviour) for each in records] == [True, False, True]


def test_it_ends_when_the_station_is_back_and_the_return_is_no_new_movement():
    rig = Rig.whole_line().feed(moved(days(1, 200), 30, 120, SLIP, MIDDLE))
    assert story(rig) == [(MIDDLE, "jump", 32, 124)]


@pytest.mark.parametrize(
    "fault", [lambda value, _: value + 9, lambda *_: 12.0, lambda *_: -7999.0, lambda *_: None]
)
def test_a_neighbour_that_has_moved_or_failed_makes_no_other_look_wrong(fault):
    rig = Rig.whole_line().feed(changed(days(1, 200), TOP, 30, 150, fault))
    assert {alarm.instrument for alarm in rig.behaviour} <= {TOP}


def test_two_stations_that_move_together_do_not_put_the_third_in_alarm():
    rig = Rig.whole_line().feed(moved(moved(days(1, 200), 30, 200, 3), 30, 200, 3, MIDDLE))
    assert {alarm.instrument for alarm in rig.behaviour} == {TOP, MIDDLE}


def test_a_movement_of_all_stations_is_not_taken_for_weather():
    readings = days(1, 60)
    for name, size in (TOP, 3), (MIDDLE, 2), (FOOT, 1):
        readings = moved(readings, 30, 60, size, name)
    alarms = Rig.whole_line().feed(readings).behaviour
    assert len(alarms) == 3
    assert len({alarm.incident for alarm in alarms}) == 1


def test_late_neighbours_bring_a_slip_to_light_and_a_restart_loses_nothing():
    readings, rig = moved(days(1, 60), 30, 60, SLIP, MIDDLE), Rig.whole_line()
    assert rig.feed(r for r in readings if r.channel not in (TOP, FOOT)).pages("jump") == []
    rig.restart().feed(r for r in readings if r.channel in (TOP, FOOT))
    assert story(rig) == [(MIDDLE, "jump", 32, None)]
    rig.restart().feed(moved(days(61, 90), 61, 90, SLIP, MIDDLE))
    assert (story(rig), len(rig.pages("jump"))) == ([(MIDDLE, "jump", 32, None)], 1)


def test_the_past_of_instruments_that_were_judged_alone_serves_at_once():
    rig = Rig.whole_line().feed(days(1, 20))
    verdicts = rig.verdicts
    rig.store.db.executescript(
        "DELETE FROM residuals; DELETE FROM states WHERE name = 'departures'"
    )
    assert rig.restart().verdicts == verdicts
    assert story(rig.feed(moved(days(21, 60), 30, 60, SLIP, MIDDLE))) == [
        (MIDDLE, "jump", 32, None)
    ]


def test_an_offset_withdraws_it_and_says_so_beforehand():
    rig = Rig.whole_line().feed(moved(days(1, 60), 30, 60, SLIP, MIDDLE))
    with rig.store.transaction():
        offset = Offset(MIDDLE, day(30), -SLIP)
        rig.store.add_offset(offset, who="engineer", reason="bracket", now=rig.now)
        assert would_end(rig.dam, rig.store) == rig.behaviour
    assert [alarm.withdrawn for alarm in rig.work().behaviour] == [True]


def test_a_new_baseline_ends_it_for_good():
    readings = moved(days(1, 200), 30, 200, SLIP, MIDDLE)
    rig = Rig.whole_line().feed(r for r in readings if r.time <= day(60))
    accepted = model(MIDDLE).shifted(day(30), SLIP)
    rig.deploy(accepted, accepted, MIDDLE).feed(r for r in readings if r.time > day(60))
    assert story(rig) == [(MIDDLE, "jump", 32, 60)]


def line(**settings):
    return Rig(TOP, MIDDLE, FOOT, **settings).feed(days(1, 19))


def test_a_wild_reading_that_its_neighbours_contradict_is_suspect_and_pages_nobody():
    rig = line().feed(moved(days(20, 30), 20, 20, 30))
    assert (rig.verdict(20).quality, rig.of()) == ("suspect", [])


def test_it_pages_if_the_next_confirms_it():
    assert line().feed(moved(days(20, 30), 20, 30, 30)).story() == [("bound", "critical", 21, None)]


def test_its_fixed_limit_still_acts_at_once():
    rig = line(critical={"high": 200}).feed(moved(days(20, 20), 20, 20, 300))
    assert rig.story() == [("limit", "critical", 20, None)]


@pytest.mark.parametrize(("also", "paged"), [(0, []), (3, [TOP, MIDDLE])])
def test_it_waits_for_neighbours_that_are_read_with_it(also, paged):
    scan, rig = moved(moved(days(20, 20), 20, 20, 30), 20, 20, also, MIDDLE), line()
    assert rig.feed(r for r in scan if r.channel not in (MIDDLE, FOOT)).pages() == []
    rig.feed(r for r in scan if r.channel == FOOT).feed(r for r in scan if r.channel == MIDDLE)
    assert sorted(page.alarm.instrument for page in rig.pages("bound")) == paged
    assert sorted(page.alarm.instrument for page in rig.wait(61).pages("bound")) == paged


@pytest.mark.parametrize("killed", [False, True])
def test_it_pages_after_the_grace_if_they_do_not_come(killed):
    rig = line().feed(r for r in moved(days(20, 20), 20, 20, 30) if r.channel not in (MIDDLE, FOOT))
    assert rig.wait(59).pages("bound") == []
    assert (rig.restart() if killed else rig.wait(2)).paged("bound") == [("raised", 20)]


def test_it_pages_at_once_where_neighbours_are_read_at_other_times():
    later = [r._replace(time=r.time + DAY / 2 * (r.channel == MIDDLE)) for r in days(1, 19)]
    rig = Rig(TOP, MIDDLE).feed(later)
    rig.feed(r for r in moved(days(20, 20), 20, 20, 30) if r.channel != MIDDLE)
    assert rig.paged("bound") == [("raised", 20)]


@pytest.mark.parametrize(("count", "each"), [(1, 0.4), (2, 0.4), (4, 0.25), (300, 1 / 300)])
def test_instruments_share_the_dams_allowance_up_to_their_own(count, each):
    instruments = {f"P{number}": {} for number in range(count)}
    dam = Dam.model_validate({"loads": {"level": "level"}, "instruments": instruments})
    assert allowance.each(dam) == pytest.approx(each)


def twice_slipped():
    return moved(moved(days(1, 200), 30, 60, SLIP, MIDDLE), 120, 150, -1.5 * SLIP, MIDDLE)


def told(rig):
    return sorted((page.alarm.id, page.event) for page in rig.pages(*BEHAVIOUR))


@pytest.mark.parametrize("stopped_on", [10, 45])
@pytest.mark.parametrize("cause", ["a wait for the loads", "a late reading"])
def test_a_backlog_that_meets_a_replay_is_told_as_if_it_had_come_calmly(
    monkeypatch, cause, stopped_on
):
    calm, rig = Rig.whole_line().feed(twice_slipped()), Rig.whole_line()
    channel, on = ("reservoir", stopped_on) if "wait" in cause else (TOP, stopped_on - 2)
    first = [
        r for r in twice_slipped() if r.time <= day(stopped_on) and r[:2] != (channel, day(on))
    ]
    rig.feed(first)
    monkeypatch.setattr(engine, "BATCH", 200)
    rig.store.add([r for r in twice_slipped() if r not in first], now=day(200))
    for _ in range(3):
        rig.restart(work=False).engine.step(day(200), 0)
    rig.work()
    assert (story(rig), told(rig)) == (story(calm), told(calm))
    assert len(told(calm)) == 4


def test_a_slip_that_is_over_pages_nobody_when_an_import_shows_it_beside_live_readings():
    readings, rig = twice_slipped(), Rig.whole_line()
    rig.feed(r for r in readings if r.channel not in (TOP, FOOT) or r.time > day(180))
    before = told(rig)
    rig.store.add([r for r in readings if r.channel in (TOP, FOOT)], now=day(201), imported=True)
    assert len(rig.feed(days(201, 202)).behaviour) == 2
    assert told(rig) == before
