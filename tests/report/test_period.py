import numpy as np
import pytest

from damwatch.dam import Dam, Loads
from damwatch.desk import incidents
from damwatch.quality.gauge import gauges
from damwatch.records import DAY, HOUR, Reading
from damwatch.report import figures, period
from tests.desk.kit import NOW, Room, fill, verdict


@pytest.mark.parametrize(
    ("lost", "share"),
    [
        (slice(0), 1),
        (slice(40, 60), 0.8),
        (slice(1, None, 10), 0.9),
        (slice(50, None), 0.5),
        (slice(None), 0),
    ],
)
def test_availability_is_the_share_of_the_period_with_valid_readings(lost, share):
    time, value = np.arange(100) * DAY, np.ones(100)
    value[lost] = np.nan
    assert figures.series(time, value, 0, 100 * DAY).availability == pytest.approx(share, abs=0.011)


def test_a_weekly_instrument_has_missed_nothing_in_three_days_but_has_in_three_weeks():
    time, value = np.arange(-20, 0) * 7 * DAY, np.ones(20)
    assert figures.series(time, value, -6 * DAY, -3 * DAY).availability == 1
    assert figures.series(time, value, -6 * DAY, 15 * DAY).availability == 0


def test_extremes_leave_out_error_codes_and_tell_a_record(tmp_path):
    store = Room(tmp_path).store
    fill(store, drift=0)
    flood, code = verdict("PL1", NOW - HOUR, 30, 9), verdict("PL1", NOW - 9, 30, -9999, "invalid")
    store.add_verdicts([flood, code])
    own = figures.of_instrument(store, "PL1", NOW - 30 * DAY, NOW)
    assert (own.series.high, own.residual.value, own.outside) == ((39, NOW - HOUR), 9, 1)
    assert (own.records, own.series.invalid, own.series.low.value > 24) == ((False, True), 1, True)


def test_a_level_that_the_monitor_refuses_is_no_extreme(tmp_path):
    store, loads = Room(tmp_path).store, Loads(level="h", level_range=(1800, 1900))
    values = [1850, 0, -9999, 1e30, 1851]
    store.add([Reading("h", NOW - n * DAY, value) for n, value in enumerate(values)], now=NOW)
    gauge = gauges(Dam(loads=loads, instruments={}), store.readings("h"))["level"]
    level = figures.of_load(store, gauge, NOW - 9 * DAY, NOW)
    assert (level.low.value, level.high.value, level.invalid) == (1850, 1851, 3)


def test_of_many_instruments_the_alarmed_are_charted(tmp_path, monkeypatch):
    monkeypatch.setattr(period, "MAX_CHARTED", 2)
    room = Room(tmp_path)
    fill(room.store, ["PL2", "PL1", "PZ1"])
    room.sound("a", "PZ1")
    context = period.gather(room.store, room.settings, (NOW - 30 * DAY, NOW), NOW)
    assert list(context["charted"]) == ["PL1", "PZ1"]


def test_the_alarms_of_one_event_are_one_incident_with_one_answer(tmp_path):
    room = Room(tmp_path)
    for name in "PL1", "PL2":
        room.sound(name, name, incident="both")
    room.sound("alone", "PZ1")
    incidents.acknowledge(room.desk, "both", "the wire is free")
    context = period.gather(room.store, room.settings, (NOW - 30 * DAY, NOW), NOW)
    assert [(len(o.incident.alarms), len(o.acts)) for o in context["outcomes"]] == [(2, 1), (1, 0)]
    assert "Alarms raised: 3, in 2 incidents" in context["findings"]


@pytest.mark.parametrize(
    ("earlier", "days", "interval", "available"),
    [
        (14, [*range(60), *range(60, 365, 14)], 14, 1.0),  # extra readings in a flood
        (14, [*range(40), *range(260, 365, 14)], 14, 0.43),  # and then an outage
        (1, [*range(100), *range(100, 365, 14)], 1, 0.33),  # a logger that has begun to fail
        (14, [*range(200), *range(210, 365)], 1, 0.97),  # a new logger
    ],
)
def test_extra_readings_make_no_gaps_and_a_failing_logger_does(earlier, days, interval, available):
    time = DAY * np.array([*range(-365, 0, earlier), *days], float)
    found = figures.series(time, np.ones(len(time)), 0, 365 * DAY)
    assert (found.interval / DAY, found.availability) == pytest.approx(
        (interval, available), abs=0.01
    )
