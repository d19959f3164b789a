"""What must not page, or must page only once."""

import random

import pytest

from damwatch.records import DAY, HOUR, MINUTE, Reading
from tests.rig import FOOT, LOADS, MIDDLE, TOP, Rig, bare, changed, day, days, number, series


def hourly(first, last):
    """Each day's readings, at every hour of it, on a line to the next day's."""
    pairs = zip(days(first, last), days(first + 1, last + 1), strict=True)
    return [
        a._replace(time=a.time + hour * HOUR, value=a.value + (b.value - a.value) * hour / 24)
        for a, b in pairs
        for hour in range(24)
    ]


def test_a_weekly_level_that_is_once_sent_twice_is_not_missed_afterwards():
    readings = [r for r in days(1, 200) if r.channel != "reservoir" or number(r.time) % 7 == 0]
    (again,) = [r for r in readings if (r.channel, r.time) == ("reservoir", day(98))]
    rig = Rig().feed(r for r in readings if r.time <= day(98))
    before = len(rig.of("loads", "silent"))
    rig.feed([again._replace(time=again.time + MINUTE)])
    for n in range(99, 150):
        rig.feed(r for r in readings if r.time == day(n)).wait(61)
    assert len(rig.of("loads", "silent")) == before


def test_hourly_readings_that_are_uploaded_daily_are_silent_only_when_an_upload_is_missed():
    rig, readings = Rig(trained=False), hourly(1, 6)
    for n in range(1, 7):
        rig.feed(r for r in readings if day(n) <= r.time < day(n + 1))
        for _ in range(4):
            rig.wait(6 * HOUR)
    assert [alarm for alarm in rig.of("silent") if alarm.instrument == TOP] == []
    assert TOP in [alarm.instrument for alarm in rig.wait(DAY).of("silent")]


@pytest.mark.parametrize("seed", range(3))
def test_a_level_gauge_with_many_error_codes_is_one_alarm_that_says_it_chatters(seed):
    dice = random.Random(seed)
    bad = changed(
        hourly(1, 12), "reservoir", 2, 9, lambda v, _: v if dice.random() > 0.3 else -7999
    )
    (alarm,) = Rig().feed(bad).of("loads")
    assert ("chatters" in alarm.sentence(), alarm.cleared_at > day(9)) == (True, True)


@pytest.mark.parametrize(("seed", "trained"), [(0, True), (1, True), (2, False)])
def test_twelve_spikes_in_ten_days_are_one_alarm_that_says_it_chatters(seed, trained):
    at = {2 * hour for hour in random.Random(seed).sample(range(0, 120, 2), 12)}
    spiked = changed(hourly(1, 12), TOP, 2, 12, lambda v, since: v + 20 * (round(24 * since) in at))
    rig = Rig(trained=trained).feed(spiked)
    (alarm,) = rig.of()
    assert ("chatters" in alarm.sentence(), len(rig.pages())) == (True, 1)


@pytest.mark.parametrize(("follow", "severity"), [(False, "warning"), (True, "critical")])
def test_a_level_that_rests_is_critical_only_if_the_instruments_say_that_it_moved(follow, severity):
    held = next(r.value for r in days(30, 30) if r.channel == "reservoir")
    readings = list(changed(days(1, 45), "reservoir", 30, 45, lambda *_: held))
    if not follow:  # the dam answers the level at rest
        verdicts = Rig(TOP, MIDDLE, FOOT).feed(readings).verdicts
        readings = [r for r in readings if r.channel in LOADS]
        readings += [Reading(v.instrument, v.time, v.expected) for v in verdicts]
    assert [each[:2] for each in Rig(TOP, MIDDLE, FOOT).feed(readings).story()] == [
        ("loads", severity)
    ]


def test_agreeing_levels_outvote_a_wrong_first_one():
    levels = [185, *(1850 + n / 10 for n in range(20))]
    rig = bare()
    for reading in series(levels, channel="pool"):
        rig.feed([reading])
    assert list(rig.engine.monitor.gauges["level"].series.values) == levels[1:]
    assert rig.store.alarms(open_only=True) == []


@pytest.mark.parametrize(("pool", "unit"), [(21_000, "m"), (300, "m"), (5, "cm")])
def test_a_flood_in_centimetres_is_believed(pool, unit):
    levels = [pool + n % 7 for n in range(30)] + [pool + 80 + n for n in range(5)]
    rig = bare(level_unit=unit).feed(series(levels, channel="pool"))
    assert (list(rig.engine.monitor.gauges["level"].series.values), rig.of()) == (levels, [])


def test_a_gauge_with_a_local_datum_that_reads_zero_is_not_believed():
    rig = bare().feed(series([4 + n % 5 / 100 for n in range(20)] + [0] * 3, channel="pool"))
    assert "reads zero" in rig.of()[0].message


def test_daily_loads_that_are_uploaded_weekly_have_not_stopped_reporting():
    rig, readings = Rig(), days(1, 49)
    for n in range(1, 50):
        rig.feed(r for r in readings if (r.channel, r.time) == (TOP, day(n))).wait(HOUR)
        if n % 7 == 0:
            rig.feed(r for r in days(n - 6, n) if r.channel in LOADS)
        rig.wait(HOUR)
    assert [alarm for alarm in rig.of("loads", "silent") if alarm.raised_at > day(15)] == []


@pytest.mark.parametrize(("bad", "alarms"), [((3, 9, 15, 21), 1), ((3, 9, 15, 36), 0)])
def test_a_sensor_chatters_only_if_its_faults_come_close_together(bad, alarms):
    values = [-7999 if n in bad else 5 + n % 3 for n in range(50)]
    assert len(Rig(trained=False).feed(series(values)).of("sensor")) == alarms


@pytest.mark.parametrize(("imported", "late"), [(False, 0), (False, 20 * DAY), (True, 20 * DAY)])
def test_an_upload_taken_at_once_leaves_the_arrivals_as_its_readings_would_singly(imported, late):
    dice, whole, singly = random.Random(0), Rig(trained=False), Rig(trained=False)
    for first, last in (0, 3), (3, 40), (20, 45), (10, 46), (45, 90):
        hours = sorted(dice.uniform(first, last) for _ in range(last - first))
        upload = [Reading(TOP, day(1) + hour * HOUR, hour / 100) for hour in hours]
        received = day(1) + last * HOUR + late
        whole.feed(upload, received, imported)
        for reading in upload:
            singly.feed([reading], received, imported)
        assert whole.engine.monitor.arrivals.of[TOP] == singly.engine.monitor.arrivals.of[TOP]
    assert len(whole.engine.monitor.arrivals.of[TOP].gaps) == 12
