"""What is questioned, what each amendment says, and which models it puts out of date."""

from dataclasses import replace
from math import inf, nan, sin
from random import Random

import pytest

from damwatch.desk import mending, record
from damwatch.desk.mending import Mender, allow
from damwatch.desk.questions import Unconfirmed
from damwatch.records import DAY, HOUR, YEAR, Exclusion, Reading, UserError
from damwatch.store import Deployment
from tests.desk.kit import NOW, verdict

DAYS = 800
TODAY = NOW + HOUR / 2


def ago(days):
    return NOW - days * DAY


@pytest.fixture
def mender(room):
    """Daily readings up to yesterday, from a logger: PL1 near 30.2, and the level near 1831.7."""
    dice = Random(0)
    room.store.add(
        [
            Reading(channel, ago(day), round(mean + swing * sin(day / 58) + dice.gauss(0, 0.1), 2))
            for day in range(DAYS, 0, -1)
            for channel, mean, swing in (("PL1", 30.2, 5), ("reservoir", 1831.7, 20))
        ],
        now=NOW,
    )
    return Mender(room.settings, room.store, "engineer", TODAY, lambda *_: [])


def confirmed(mender):
    return replace(mender, review=allow)


def said(outcome):
    return " ".join(outcome.sentences)


@pytest.mark.parametrize(
    ("act", "question"),
    [
        (lambda m: mending.enter(m, "reservoir", NOW, 18317), "far from what reservoir read"),
        (lambda m: mending.enter(m, "reservoir", NOW, 1838.7), "far from"),
        (lambda m: mending.enter(m, "PL1", NOW, 302), "far from"),
        (lambda m: mending.enter(m, "PL1", NOW, -30.2), "far from"),
        (lambda m: mending.enter(m, "PL1", ago(5), 302, "why"), "far from"),
        (lambda m: mending.enter(m, "PZ1", NOW, -999), "error code"),
        (lambda m: mending.enter(m, "PL1", NOW - 96 * YEAR, 30.2), "96 years ago"),
        (lambda m: mending.enter(m, "PL1", NOW - YEAR, 30.2), "365 days ago"),
        (
            lambda m: mending.offset(m, "PL1", NOW - 96 * YEAR, 1, "why"),
            "before PL1's first reading",
        ),
        (lambda m: mending.offset(m, "crest", NOW + 49 * YEAR, 1, "why"), "49 years from now"),
        (
            lambda m: mending.exclude(m, Exclusion("PL1", ago(9), NOW + 48 * YEAR), "why"),
            "48 years from",
        ),
        (
            lambda m: mending.exclude(m, Exclusion("PL1", NOW - 48 * YEAR, NOW), "why"),
            "leaves 0 of",
        ),
        (
            lambda m: mending.exclude(m, Exclusion("reservoir", ago(500), NOW), "why"),
            "too few for a model",
        ),
        (lambda m: mending.void(m, "PL1", ago(700), NOW, "why"), "voids 700 readings of the 800"),
    ],
)
def test_the_implausible_is_stored_only_once_it_is_confirmed(mender, act, question):
    store = mender.store
    with pytest.raises(Unconfirmed, match=question):
        act(mender)
    assert (store.audit(), store.last_change(), store.last_reading()) == ([], 0, 2 * DAYS)
    assert act(confirmed(mender)).id == 1


@pytest.mark.parametrize(
    ("channel", "time", "value"),
    [("PL1", NOW, 30.4), ("reservoir", NOW, 1831.2), ("PL1", ago(20.5), 32.0), ("PZ1", NOW, 500)],
)
def test_a_usual_reading_is_not_questioned_and_is_live(mender, channel, time, value):
    line = mending.enter(mender, channel, time, value).id
    (reading,) = mender.store.readings(channel, time, time)
    assert (reading.value, reading.imported, reading.act) == (value, False, line)


def test_a_larger_change_is_usual_after_a_longer_time(mender):
    assert mending.enter(replace(mender, now=NOW + 90 * DAY), "reservoir", NOW + 90 * DAY, 1812)


def test_a_questioned_value_waits_for_an_answer_and_is_not_lost(mender):
    store = mender.store
    for later in 0, HOUR:
        with pytest.raises(Unconfirmed):
            mending.enter(replace(mender, now=TODAY + later), "PL1", NOW + later, 80 + later)
    assert store.unconfirmed() == [("PL1", NOW + HOUR, 3680, "engineer", TODAY)]
    assert "PL1 80 at" in store.rejects()[-1][1].content
    assert record.overdue(store, TODAY + 60) == {}
    assert "entered 3680 for PL1" in record.overdue(store, TODAY + HOUR)["entry of PL1"]
    mending.enter(mender, "PL1", NOW, 30.2)
    assert store.unconfirmed() == []


def test_a_value_typed_again_corrects_the_first_and_a_loggers_needs_a_reason(mender):
    mending.enter(confirmed(mender), "reservoir", NOW, 1838.7)
    assert "in place of 1838.7" in said(mending.enter(mender, "reservoir", NOW, 1831.7))
    assert mender.store.newest_reading("reservoir").value == 1831.7
    with pytest.raises(UserError, match="give a reason to correct"):
        mending.enter(mender, "PL1", ago(1), 30.0)
    line = mending.enter(mender, "PL1", ago(1), 30.0, "field book").id
    assert mender.store.newest_reading("PL1").value == 30.0
    mending.undo(mender, line, "wrong page")
    assert mender.store.newest_reading("PL1").act is None


def test_a_value_typed_again_a_minute_later_says_that_the_first_still_counts(mender):
    first = mending.enter(mender, "PL1", NOW, 30.5).id
    assert f"undo line {first}" in said(mending.enter(mender, "PL1", NOW + 60, 30.2))


def test_conflicts_are_listed_until_the_later_or_the_first_value_is_accepted(mender):
    store = mender.store
    store.add([Reading("PL1", ago(d), v) for d, v in ((2, 1.0), (2, 2.0), (1, 3.0))], now=NOW)
    first = store.newest_reading("PL1").value
    assert [each.later.value for each in record.conflicts(store, "PL1", 9)] == [1, 2, 3]
    mending.accept(mender, "PL1", ago(1), inf, "the logger was right", first=True)
    assert record.conflict_counts(mender.dam, store, "crest") == {"PL1": 2}
    line = mending.accept(mender, "PL1", -inf, inf, "saved again").id
    assert [r.value for r in store.readings("PL1", ago(2))] == [2, first]
    assert record.conflict_counts(mender.dam, store) == {}
    mending.undo(mender, line, "no")
    assert record.conflict_counts(mender.dam, store) == {"PL1": 2}


def test_an_offset_is_proposed_from_the_residuals_and_a_wrong_sign_is_questioned(mender):
    dice = Random(0)
    residuals = [(ago(day), dice.gauss(0, 0.05) + 3 * (day <= 4)) for day in range(60, 0, -1)]
    mender.store.add_verdicts(verdict("PL1", time, 30, value) for time, value in residuals)
    with pytest.raises(Unconfirmed, match=r"would step by \+[56]"):
        mending.offset(mender, "PL1", ago(4), 3, "new sensor")
    with pytest.raises(Unconfirmed, match="median of 5 before to that of 4 after"):
        mending.offset(mender, "PL1", ago(4), None, "new sensor")
    with pytest.raises(UserError, match="give the amount"):
        mending.offset(mender, "PL1", NOW, None, "new sensor")
    mending.offset(confirmed(mender), "PL1", ago(4), None, "new sensor")
    assert mender.store.offsets()[0].amount == pytest.approx(-3, abs=0.1)


def test_an_amendment_that_ends_an_alarm_says_so_first_and_the_alarm_keeps_that(room, mender):
    room.sound()
    mender.would_end = lambda _, store: store.alarms() if store.last_change() else []
    with pytest.raises(Unconfirmed, match="ends the open warning jump alarm a of PL1"):
        mending.void(mender, "PL1", ago(2), NOW, "wire touched")
    assert len(room.store.readings("PL1")) == DAYS
    line = mending.void(confirmed(mender), "PL1", ago(2), NOW, "wire touched").id
    (end,) = room.store.audit("a")
    assert (end.who, end.detail["line"], end.words) == (
        "engineer",
        line,
        "by line 1 (void PL1): wire touched",
    )


def test_a_line_is_undone_once_and_an_undo_can_be_undone(mender):
    void = mending.void(mender, "PL1", ago(3), NOW, "why").id
    undo = mending.undo(mender, void, "why").id
    with pytest.raises(UserError, match=f"undone already, by line {undo}"):
        mending.undo(mender, void, "why")
    assert record.amendments(mender.dam, mender.store) == []
    again = mending.undo(mender, undo, "why")
    assert "in force again" in said(again)
    with pytest.raises(UserError, match="in force already"):
        mending.undo(mender, undo, "why")
    assert [act.id for act in record.amendments(mender.dam, mender.store, "crest")] == [void]
    mending.undo(mender, again.id, "why")
    assert len(mender.store.readings("PL1")) == DAYS


@pytest.mark.parametrize(
    ("act", "outdated"),
    [
        (lambda m: mending.void(m, "PL1", ago(200), ago(190), "why"), ["PL1", "crest"]),
        (lambda m: mending.void(m, "PL1", ago(99), ago(90), "why"), []),
        (
            lambda m: mending.void(m, "reservoir", ago(720), ago(710), "why"),
            ["PL1", "PZ1", "crest"],
        ),
        (lambda m: mending.offset(m, "PL1", ago(100), 1, "why"), ["PL1", "crest"]),
        (lambda m: mending.offset(m, "crest", ago(100), 1, "why"), ["crest"]),
        (lambda m: mending.exclude(m, Exclusion("PZ1", ago(300), ago(290)), "why"), ["PZ1"]),
        (lambda m: mending.import_readings(m, ["f"], [Reading("PL1", ago(200), 1)]), []),
    ],
)
def test_a_model_that_trained_on_changed_values_says_so_until_that_is_undone(mender, act, outdated):
    store = mender.store
    trained = {"trained_from": ago(700), "trained_until": ago(100), "loads": ["level"]}
    for name in "PL1", "PZ1", "crest":
        store.add_model(name, name, trained, "first", now=NOW)
        store.deploy(name, Deployment(name, name), who="operator", reason="first", now=NOW)
    outcome = act(mender)
    assert list(record.pending(mender.dam, store).outdated) == outdated
    assert ("damwatch refit" in said(outcome)) == bool(outdated)
    mending.undo(mender, outcome.id, "why")
    assert record.pending(mender.dam, store).outdated == {}


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda m: mending.enter(m, "crest", NOW, 1), "enter PL1 and PL2"),
        (lambda m: mending.enter(m, "PL9", NOW, 1), "no instrument PL9"),
        (lambda m: mending.enter(m, "PL1", NOW + 49 * YEAR, 30), "future"),
        (lambda m: mending.enter(m, "PL1", NOW, nan), "finite"),
        (lambda m: mending.void(m, "crest", 0, NOW, "why"), "void PL1 and PL2"),
        (lambda m: mending.void(m, "PL1", 0, 1, "why"), "no reading of PL1 counts"),
        (lambda m: mending.void(m, "PL1", ago(1), ago(2), "why"), "ends before it starts"),
        (lambda m: mending.void(m, "PL1", ago(1), NOW, " "), "give a reason"),
        (lambda m: mending.import_readings(m, ["f"], [], replace=True), "give a reason"),
        (lambda m: mending.accept(m, "PL1", -inf, inf, "why"), "no conflict"),
        (lambda m: mending.offset(m, "PL1", NOW, inf, "why"), "finite"),
        (lambda m: mending.undo(m, 10**30, "why"), "no line"),
        (lambda m: mending.undo(m, 1, "why"), "cannot be undone"),
    ],
)
def test_a_mistaken_amendment_is_refused_and_leaves_no_trace(room, mender, act, cause):
    room.desk.out_of_service("PZ1", "works")
    with pytest.raises(UserError, match=cause):
        act(confirmed(mender))
    assert (room.store.revision(), room.store.last_reading()) == (1, 2 * DAYS)
