"""Late, doubled and misdated readings; batches and restarts."""

from functools import cache
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from damwatch.records import Reading
from tests.rig import FOOT, MIDDLE, TOP, Rig, changed, day, days, moved


def own(readings):
    return [reading for reading in readings if reading.channel == TOP]


def test_a_late_reading_is_judged_and_can_raise_an_alarm_but_never_clear_one():
    gap = [r for r in days(1, 30) if r.channel != TOP or r.time not in (day(5), day(6))]
    rig = Rig().feed(moved(gap, 20, 30, 15)).feed(own(days(5, 6)))
    assert [rig.verdict(n).quality for n in (5, 6)] == ["late", "late"]
    assert rig.story() == [("bound", "critical", 20, None)]

    rig = Rig().feed(gap).feed(own(moved(days(5, 5), 5, 5, 15)))
    assert rig.story() == [("bound", "critical", 5, None)]


def test_one_wrong_date_does_not_blind_the_detectors():
    (ahead,) = own(days(200, 200))
    rig = Rig().feed(days(1, 10)).feed([ahead], received=day(10)).tick(day(11))
    rig.feed(moved(days(11, 40), 30, 40, 2))
    assert rig.story("jump") == [("jump", "warning", 31, None)]
    assert rig.verdict(20).quality == "good"


def test_a_load_with_a_wrong_date_does_not_let_readings_run_ahead_of_their_loads():
    readings = sorted(days(1, 10), key=lambda r: (r.time, r.channel != TOP))
    strays = [Reading("reservoir", day(300), 1850.0), Reading("air", day(300), 10.0)]
    first = [r for r in readings if r.time == day(1)]
    found = Rig().feed([*strays, *first[1:], first[0], *readings[len(first) :]]).verdicts
    usual = Rig().feed(readings).verdicts
    np.testing.assert_allclose([v.expected for v in found], [v.expected for v in usual], atol=1e-9)


def test_a_second_value_for_a_time_is_flagged_and_leaves_the_first_in_force():
    (first,) = own(days(5, 5))
    second = first._replace(value=first.value + 1, status=1)
    rig = Rig().feed([*days(1, 5), second, *days(6, 10)])
    assert [v.quality for v in rig.verdicts if v.time == day(5)] == ["good", "conflict"]
    assert rig.verdict(6).forecast == Rig().feed(days(1, 10)).verdict(6).forecast


@cache
def eventful():
    """Movements, a failed gauge, error codes and a gap, and then all of it a little shuffled."""
    readings = moved(moved(days(1, 120), 15, 40, 6), 90, 120, 1.5, MIDDLE)
    readings = changed(readings, "reservoir", 50, 58, lambda *_: 0.0)
    readings = changed(readings, FOOT, 70, 75, lambda *_: -7999)
    readings = list(changed(readings, "air", 100, 110, lambda *_: None))
    order = np.argsort(
        np.arange(len(readings)) + np.random.default_rng(0).exponential(3, len(readings))
    )
    return [readings[at] for at in order]


def rig():
    return Rig(TOP, MIDDLE, FOOT, warning={"rate": 2})


@cache
def undisturbed():
    return rig().feed(eventful())


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.integers(1, 580), st.booleans(), min_size=1, max_size=25))
def test_any_batching_and_any_restarts_give_the_same_verdicts_and_alarms(cuts):
    found = rig()
    for start, end in pairwise([0, *sorted(cuts), None]):
        found.feed(eventful()[start:end])
        if cuts.get(end):
            found.restart()
    whole = undisturbed()
    assert {alarm.kind for alarm in whole.alarms.values()} >= {"bound", "limit", "loads", "sensor"}
    assert [v[:3] + v[8:] for v in found.verdicts] == [v[:3] + v[8:] for v in whole.verdicts]
    numbers = ([v[3:8] for v in each.verdicts] for each in (found, whole))
    np.testing.assert_allclose(*numbers, atol=1e-8)
    assert {a.id: a.sentence() for a in found.alarms.values()} == {
        a.id: a.sentence() for a in whole.alarms.values()
    }
    assert sorted(found.story(), key=str) == sorted(whole.story(), key=str)


def test_a_gap_filled_from_a_file_is_judged_as_it_happened_and_leaves_an_open_alarm_alone():
    readings = moved(moved(days(1, 90), 20, 25, 15), 80, 90, 15)
    gap = [r._replace(imported=True) for r in own(readings) if day(10) <= r.time <= day(50)]
    rest = [r for r in readings if r._replace(imported=True) not in gap]

    rig = Rig().feed(r for r in rest if r.time <= day(70)).feed(gap)
    ((_, _, raised, cleared),) = rig.story()
    assert (raised, cleared < 40) == (20, True)

    assert Rig().feed(rest).feed(gap).story() == [("bound", "critical", 80, None)]
