"""Sensors, gauges, limits and silence."""

from math import isnan, nan
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from damwatch.config import Settings
from damwatch.records import DAY, HOUR, MINUTE, Reading
from tests.rig import (
    MIDDLE,
    TOP,
    Rig,
    bare,
    changed,
    day,
    days,
    history,
    moved,
    number,
    on_expected,
    series,
)

ALL = "PL13-1", "PL13-2", "PL13-3"


def frozen(readings, channel, first, last, flicker=0.0):
    value = next(r.value for r in readings if (r.channel, r.time) == (channel, day(first)))
    digits = [0, 1, 0, 0, -1, 1, 1]
    stuck = [round(value + flicker * digit, 2) for digit in digits]
    return list(changed(readings, channel, first, last, lambda _, n: stuck[round(n) % len(stuck)]))


def test_a_sound_record_raises_no_alarm_about_its_instrumentation():
    assert Rig(*ALL).feed(days(1, 700)).of("sensor", "loads") == []


def test_a_loggers_error_codes_are_kept_as_invalid_and_are_no_movement():
    codes = iter([-99999, nan, 3.4e38])
    rig = Rig().feed(changed(days(1, 20), TOP, 10, 12, lambda *_: next(codes)))
    assert [rig.verdict(n).quality for n in range(9, 14)] == ["good", *["invalid"] * 3, "good"]
    assert rig.verdict(10).observed == -99999
    assert rig.story() == [("sensor", "warning", 12, 15)]


def test_a_stuck_sensor_raises_a_sensor_alarm_until_it_moves_again():
    rig = Rig().feed(frozen(days(1, 90), TOP, 30, 59))
    ((_, _, raised, cleared),) = rig.story("sensor")
    assert 32 <= raised <= 37
    assert cleared == 62
    assert "stuck" in rig.verdict(50).quality


@pytest.mark.parametrize(
    ("caught", "kinds"),
    [
        pytest.param(130, ["sensor"], id="slow loads"),
        pytest.param(40, ["jump", "sensor"], id="fast loads, so it departs before anyone can tell"),
    ],
)
def test_a_caught_wire_whose_last_digit_flickers_is_stuck_until_it_is_freed(caught, kinds):
    rig = Rig().feed(frozen(days(1, caught + 40), TOP, caught, caught + 29, 0.01))
    assert [kind for kind, *_ in rig.story()] == kinds
    ((_, _, raised, cleared),) = rig.story("sensor")
    assert (raised < caught + 15, cleared) == (True, caught + 32)


def test_a_movement_is_seen_at_once_by_a_sensor_that_was_taken_for_stuck():
    rig = Rig().feed(moved(frozen(days(1, 160), TOP, 130, 160, 0.01), 150, 160, 10))
    assert "stuck" in rig.verdict(149).quality
    assert rig.story("bound") == [("bound", "critical", 150, None)]


def test_a_sensor_that_keeps_spiking_is_one_alarm_that_says_so():
    rig = Rig().feed(
        on_expected(120, {n: (0, 8, 0, 0, -7, 0, 0, 0, 9)[n % 9] for n in range(20, 80)})
    )
    (alarm,) = rig.of()
    assert "chatters" in alarm.sentence()
    assert [event for event, _ in rig.paged()] == ["raised", "cleared"]


@pytest.mark.parametrize("stated", [{"range": (-90, 90)}, {}])
def test_a_wire_at_the_end_of_its_range_is_critical_and_stays_so(stated):
    rig = Rig(**stated).feed(changed(days(1, 60), TOP, 20, 60, lambda *_: 90.0))
    (sensor,) = rig.of("sensor")
    assert (sensor.severity, sensor.cleared_at) == ("critical", None)
    assert "the dam may have moved" in sensor.message
    assert rig.story("bound") == [("bound", "critical", 20, None)]


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda rs: changed(rs, "reservoir", 30, 59, lambda *_: 0.0), id="zero"),
        pytest.param(lambda rs: changed(rs, "reservoir", 30, 59, lambda v, _: v - 1000), id="leap"),
        pytest.param(lambda rs: changed(rs, "reservoir", 30, 59, lambda *_: -7999), id="code"),
        pytest.param(lambda rs: changed(rs, "reservoir", 30, 59, lambda *_: None), id="absent"),
        pytest.param(lambda rs: frozen(rs, "reservoir", 30, 59), id="stuck"),
    ],
)
def test_a_failed_level_gauge_is_one_critical_alarm_and_jumps_are_still_seen(fault):
    rig = Rig(*ALL).feed(fault(days(1, 90)))
    ((kind, severity, raised, cleared),) = rig.story()
    assert (kind, severity) == ("loads", "critical")
    assert 30 < raised <= 37
    assert 60 <= cleared <= 62
    assert "unwatched" in rig.verdict(50).quality
    assert rig.verdict(70).quality == "good"

    (jump,) = Rig(*ALL).feed(fault(moved(days(1, 90), 45, 90, 8))).behaviour
    assert (jump.instrument, number(jump.raised_at), jump.cleared_at) == (TOP, 46, None)


@pytest.mark.parametrize(("channel", "digit"), [("reservoir", 0.01), ("air", 0.1)])
def test_a_stuck_gauge_whose_last_digit_flickers_is_one_alarm(channel, digit):
    rig = Rig(*ALL).feed(frozen(days(1, 90), channel, 30, 59, digit))
    assert [(a.kind, a.instrument) for a in rig.of()] == [("loads", channel)]


def test_a_reservoir_may_stop_dead_after_a_flood_only_where_it_has_stood_before():
    def gauge_alarms(settles_at):
        pool = [100 + 0.01 * (n // 9 % 3) for n in range(400)]
        flood = [*range(102, 110, 2), *(108 - n / 2 for n in range(1, 13)), *[settles_at] * 8]
        return [kind for kind, *_ in bare().feed(series(pool + flood, channel="pool")).story()]

    assert (gauge_alarms(100.01), gauge_alarms(101.5)) == ([], ["loads"])


@pytest.mark.parametrize("ripple", [0, 0.01])
def test_a_pumped_reservoir_halts_every_day_and_is_stuck_only_when_it_halts_for_too_long(ripple):
    rng, levels = np.random.default_rng(0), [500.0]
    for step in range(240):
        target = rng.uniform(490, 497) + 12 * (step % 2)
        levels += np.linspace(levels[-1], target, 8)[1:].tolist()
        hours = 60 if step % 10 == 0 else rng.integers(3, 14)
        levels += (target + ripple * rng.integers(0, 2, hours)).tolist()
    readings = series(np.round(levels + levels[-1:] * 200, 2).tolist(), HOUR, "pool")
    rig = bare().feed(readings[:1000], imported=True)
    before = len(rig.of())
    assert len(rig.feed(readings[1000:-200]).of()) == before
    assert [alarm.kind for alarm in rig.feed(readings[-200:]).of()[before:]] == ["loads"]


def test_a_failed_thermometer_is_one_alarm():
    rig = Rig(*ALL).feed(changed(days(1, 60), "air", 30, 44, lambda *_: -127.0))
    assert rig.story() == [("loads", "warning", 31, 47)]


def test_a_flood_is_believed_and_announced_once_and_its_band_widens_to_a_cap():
    record = history().loads["level"]
    highest, rise = (
        max(record.values),
        lambda value, since: max(value, highest + 3 * min(since, 40 - since)),
    )
    flood = list(changed(days(1, 90), "reservoir", 20, 60, rise))
    rig = Rig(*ALL, critical={"high": 1000}).feed(flood)
    assert rig.story("extrapolation", "loads") == [("extrapolation", "warning", 21, 60)]
    assert "extrapolating" in rig.verdict(40).quality

    calm = Rig().feed(r for r in flood if r.channel != TOP or r.time in (day(1), day(40)))
    before, peak = calm.verdicts
    assert peak.expected > history().values.max() + 20
    assert 1.5 < (peak.upper - peak.lower) / (before.upper - before.lower) <= 3


def test_a_reading_just_before_its_loads_gets_the_same_verdict():
    readings = days(1, 10)
    early = sorted(readings, key=lambda r: (r.time, r.channel != TOP))
    one_by_one = Rig()
    for reading in early:
        one_by_one.feed([reading]).wait(5)
    for found, usual in zip(one_by_one.verdicts, Rig().feed(readings).verdicts, strict=True):
        assert (found.time, found.quality) == (usual.time, usual.quality)
        assert found[2:8] == pytest.approx(usual[2:8], abs=1e-9)


def test_a_reading_waits_for_its_loads_for_the_grace_but_limits_act_at_once():
    (reading,) = [r for r in days(1, 1) if r.channel == TOP]
    rig = Rig(critical={"high": reading.value - 1}).feed([reading]).wait(59)
    assert (rig.verdicts, rig.story()) == ([], [("limit", "critical", 1, None)])
    rig.restart().wait(59)
    assert rig.verdicts == []
    assert [v.quality for v in rig.wait(2).verdicts] == ["stale_loads"]


def test_fixed_limits_need_no_model_and_hovering_is_one_alarm():
    values = [5, 6, 7, 8, 9, 10.1, 9.9, 10.1, 9.9, 9.9, 9.9, 10.2, 13, 9, 5, 5, 5, 5]
    rig = Rig(trained=False, warning={"high": 10}, critical={"high": 12}).feed(series(values))
    assert rig.story() == [("limit", "critical", 6, 16)]
    assert [event for event, _ in rig.paged()] == ["raised", "escalated", "cleared"]
    assert all(isnan(verdict.expected) for verdict in rig.verdicts)


@pytest.mark.parametrize(
    ("values", "every", "alarms"),
    [
        pytest.param([0, 0.1] * 50, MINUTE, 0, id="scatter is not speed"),
        pytest.param([0, 0.1], 0.001, 0, id="a burst after an outage"),
        pytest.param([0.05 * n for n in range(30)], HOUR, 1, id="1.2 a day, hourly"),
        pytest.param([0.03 * n for n in range(99)], HOUR, 0, id="0.7 a day, hourly"),
        pytest.param([0, 6, 12], 7 * DAY, 0, id="0.9 a day, weekly"),
        pytest.param([0, -8], 7 * DAY, 1, id="1.1 a day down, weekly"),
    ],
)
def test_a_rate_limit_is_a_days_movement_at_any_reading_rate(values, every, alarms):
    rig = Rig(trained=False, warning={"rate": 1}).feed(series(values, every))
    assert len(rig.of("limit")) == alarms


def test_an_alarm_gives_its_times_in_the_sites_zone():
    rig = Rig(trained=False)
    site = rig.settings.site.model_copy(update={"timezone": ZoneInfo("Europe/Paris")})
    rig.dam = Settings(site=site, loads=rig.dam.loads, instruments=rig.dam.instruments).dam
    rig.restart().feed(days(1, 10)).wait(30 * DAY)
    said = {alarm.message for alarm in rig.of("silent")}
    assert "PL13-1 has been silent since 2016-01-10 01:00 CET" in said


def test_one_instrument_stops_and_another_never_reports():
    rig = Rig(*ALL)
    rig.feed(
        r for r in days(1, 20) if r.channel != MIDDLE and (r.channel != TOP or r.time <= day(10))
    )
    assert [alarm.message for alarm in rig.wait(HOUR).of("silent")] == [
        "PL13-1 has been silent since 2016-01-10 00:00 UTC",
        "PL13-2 has never reported",
    ]


def test_silence_marks_an_open_alarm_stale_and_an_old_reading_does_not_end_it():
    rig = Rig().feed(moved(days(1, 10), 8, 10, 15))
    rig.feed(r for r in days(11, 30) if r.channel != TOP).wait(HOUR)
    rig.feed([r for r in moved(days(16, 16), 16, 16, 15) if r.channel == TOP]).wait(5)
    assert rig.story("bound", "silent") == [
        ("bound", "critical", 8, None),
        ("silent", "warning", 30, None),
    ]
    assert rig.behaviour[0].stale

    rig.feed(moved(days(31, 31), 31, 31, 15)).wait(5)
    assert rig.story("bound", "silent") == [
        ("bound", "critical", 8, None),
        ("silent", "warning", 30, 31),
    ]
    assert not rig.behaviour[0].stale


def test_a_daemon_that_was_down_lets_the_backlog_in_before_it_calls_anyone_silent():
    rig = Rig().feed(days(1, 10))
    rig.now = day(30)
    assert rig.restart().wait(10).of("silent") == []
    assert len(rig.wait(HOUR).of("silent")) == 3


def line(**more):
    links = {"direct": {"channel": "wire", "sign": -1, "scale": 10}, "inverted": {}}
    return Rig(trained=False, others=links | {"crest": {"sum": list(links), **more}})


def test_pendulums_add_up_and_a_missing_link_gives_no_value():
    rig = line(critical={"high": 8}).feed(series([-0.1, -0.2, -7999, -0.4], channel="wire"))
    inverted = series([1, 2, 3, 5], channel="inverted")
    rig.feed([r._replace(time=r.time + 20) for r in inverted if r.value != 2])
    sums = [(number(v.time), v.observed) for v in rig.store.verdicts("crest")]
    assert sums == [(1, 2.0), (4, 9.0)]
    assert [(n.alarm.instrument, n.alarm.kind) for n in rig.pages()] == [("crest", "limit")]


@pytest.mark.parametrize(
    ("tolerance", "said"),
    [("5m", "direct and inverted are read more than 5 minutes apart"), ("10m", "crest reads 32")],
)
def test_a_sum_whose_links_are_read_too_far_apart_says_so(tolerance, said):
    rig = line(critical={"high": 8}, tolerance=tolerance)
    for n in 1, 2, 3:
        rig.feed([Reading("wire", day(n), -2)]).feed([Reading("inverted", day(n) + 360, 12)])
    (page,) = rig.pages()
    assert said in page.alarm.message
    assert len(rig.store.verdicts("crest")) == 3


def test_an_alarm_on_an_instrument_that_left_the_settings_is_ended_with_a_word():
    rig = Rig().feed(moved(days(1, 5), 5, 5, 15))
    rig.dam = Rig(MIDDLE).dam
    assert rig.restart().pages()[-1].alarm.sentence().endswith("It is no longer watched.")


def test_last_years_seasons_stand_in_for_a_dead_thermometer():
    dead = list(changed(days(1, 500), "air", 30, 330, lambda *_: None))
    rig = Rig().feed(dead)
    assert [kind for kind, *_ in rig.story("loads", "bound", "jump")] == ["loads"]
    assert max(v.upper - v.expected for v in rig.verdicts) < 4 * (
        rig.verdict(1).upper - rig.verdict(1).expected
    )

    assert [rig.verdict(n).quality for n in (345, 365)] == ["stale_loads", "good"]

    creeping = changed(dead, TOP, 100, 500, lambda value, since: value + 0.05 * since)
    assert any(100 < number(alarm.raised_at) < 220 for alarm in Rig().feed(creeping).behaviour)


@pytest.mark.parametrize(
    ("channel", "glitch"), [("reservoir", 20), ("reservoir", -15), ("air", 70)]
)
def test_one_wild_sample_of_a_load_is_no_movement_of_the_dam(channel, glitch):
    rig = Rig().feed(moved(days(1, 60), 30, 30, glitch, channel))
    assert rig.story() == []
    assert "stale_loads" in rig.verdict(30).quality


def test_a_days_loads_repeated_every_hour_are_not_stuck():
    loads = [r for r in days(1, 30) if r.channel in ("reservoir", "air")]
    hourly = [r._replace(time=r.time + hour * HOUR) for r in loads for hour in range(24)]
    assert Rig().feed(sorted(hourly, key=lambda r: r.time)).story() == []
