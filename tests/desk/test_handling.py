from math import inf, nan

import pytest

from damwatch.desk.overview import listed, story
from damwatch.records import DAY, HOUR, MINUTE, YEAR, Alarm, UserError


def shown(room):
    return [(row.alarm.id, row.handling.state) for row in listed(room.store, room.now)]


def trail(room):
    return [(act.who, act.act) for act in room.store.audit()]


def test_an_acknowledged_alarm_stays_listed_and_pages_only_its_end(room):
    room.sound(severity="critical")
    assert room.pages() == ["first raised"]
    room.desk.acknowledge("a", "on my way")
    assert (room.pages(after=90 * DAY), shown(room)) == ([], [("a", "acknowledged")])
    room.clear()
    assert (room.pages(), shown(room)) == (["first cleared"], [])
    assert [(step.what, step.who) for step in story(room.store, "a")] == [
        ("raised", ""), ("acknowledge", "engineer"), ("sent", "first"),
        ("cleared", ""), ("sent", "first"),
    ]  # fmt: skip


def test_an_alarm_that_returned_to_normal_is_listed_until_it_is_acknowledged(room):
    room.sound()
    room.clear()
    assert room.pages(after=YEAR) == ["first raised", "first cleared"]
    assert shown(room) == [("a", "returned to normal")]
    room.desk.acknowledge("a")
    assert (shown(room), room.state()) == ([], "closed")


def test_an_episode_in_imported_history_asks_for_no_acknowledgement(room):
    room.tell("raised", Alarm("a", "PL1", "jump", "critical", 0, "moved"), imported=True)
    assert room.pages(after=DAY) == []
    room.clear()
    assert (shown(room), room.pages()) == ([], [])


def test_a_second_acknowledgement_is_a_comment_and_the_first_stands(room):
    room.sound()
    room.desk.acknowledge("a", "mine")
    with pytest.raises(UserError, match="engineer has acknowledged it already"):
        room.desk.acknowledge("a")
    room.desk.acknowledge("a", "the wire \x1b[2Jis free")
    assert listed(room.store, room.now)[0].handling.words == "mine"
    assert room.store.audit("a")[-1].words == "the wire  [2Jis free"


@pytest.mark.parametrize(
    "answer", [lambda desk: desk.acknowledge("a"), lambda desk: desk.shelve("a", 9 * DAY, "known")]
)
def test_an_alarm_that_worsens_comes_back(room, answer):
    room.sound()
    answer(room.desk)
    room.worsen()
    assert (room.pages(), room.state()) == (["first raised", "first escalated"], "unacknowledged")
    assert room.pages(after=HOUR) == ["first reminder"]
    assert trail(room)[-1] == ("damwatch", "reopen")


def test_nobody_acknowledges_a_critical_alarm_while_looking_at_a_warning(room):
    room.sound()
    room.worsen()
    with pytest.raises(UserError, match="become critical"):
        room.desk.acknowledge("a", seen="warning")
    assert (room.state(), trail(room)) == ("unacknowledged", [])


def test_a_shelf_runs_out_and_the_alarm_pages_again(room):
    room.sound()
    room.pages()
    room.desk.acknowledge("a")
    room.desk.shelve("a", 2 * HOUR, "until the morning")
    assert (room.pages(after=2 * HOUR - 1), shown(room)) == ([], [("a", "shelved")])
    room.now += 1
    assert room.state() == "unacknowledged"  # with or without a daemon
    assert (room.pages(), room.pages(after=MINUTE)) == (["first reminder"], [])
    assert trail(room)[-1] == ("damwatch", "unshelve")


def test_a_shelved_alarm_that_ends_is_closed(room):
    room.sound()
    room.desk.shelve("a", DAY, "known")
    room.clear()
    assert (room.pages(after=2 * DAY), shown(room)) == (["first raised", "first cleared"], [])


@pytest.mark.parametrize(
    ("severity", "duration"),
    [
        ("critical", DAY + 1),
        ("warning", 31 * DAY),
        ("warning", inf),
        ("warning", nan),
        ("warning", 0),
    ],
)
def test_a_shelf_is_capped(room, severity, duration):
    room.sound(severity=severity)
    with pytest.raises(UserError, match=r"at most|length of time"):
        room.desk.shelve("a", duration, "known")
    assert room.state() == "unacknowledged"


def test_a_clock_that_is_set_back_lengthens_no_silence_and_starts_no_flood(room):
    room.sound()
    room.pages()
    room.desk.shelve("a", HOUR, "known")
    assert room.pages(after=-YEAR) == ["first reminder"]
    assert (room.pages(after=MINUTE), room.pages(after=DAY)) == ([], ["first reminder"])


def test_an_outage_keeps_a_warning_quiet_but_listed_until_it_ends(room):
    room.desk.out_of_service("PL1", "new wire", 3 * DAY)
    room.sound()
    room.sound("passing", kind="sensor")
    room.clear("passing")
    assert (room.pages(after=3 * DAY - 1), shown(room)) == ([], [("a", "out of service")])
    assert room.pages(after=1) == ["first raised"]
    assert trail(room)[-2:] == [("damwatch", "in service")] * 2  # PL1, and the sum that it is in


def test_an_outage_hides_a_critical_movement_for_a_day_at_most(room):
    room.desk.out_of_service("PL1", "new wire", 90 * DAY)
    room.sound(severity="critical")
    assert room.pages(after=DAY - 1) == []
    assert room.pages(after=1) == ["first raised"]
    assert "out of service, but" in room.notices[0].alarm.sentence()
    assert (room.pages(after=MINUTE), room.pages(after=HOUR)) == ([], ["first reminder"])


def test_a_critical_alarm_that_came_and_went_in_an_outage_waits_to_be_acknowledged(room):
    room.desk.out_of_service("PL1", "new wire")
    room.sound(severity="critical")
    room.clear()
    assert (room.pages(), shown(room)) == ([], [("a", "returned to normal")])


def test_an_outage_keeps_back_neither_a_critical_limit_nor_another_instrument(room):
    room.desk.out_of_service("PL1", "new wire")
    room.sound("limit", kind="limit", severity="critical")
    room.sound("other", "PL2")
    room.sound("sum", "crest")
    room.pages()
    assert [notice.alarm.id for notice in room.notices] == ["limit", "other"]
    room.desk.in_service("PL1", "done")
    assert (room.pages(), room.notices[0].alarm.id) == (["first raised"], "sum")


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda desk: desk.acknowledge("b"), "no alarm b"),
        (lambda desk: desk.acknowledge("a", "x" * 9999), "at most 2000"),
        (lambda desk: desk.shelve("a", HOUR, " \x07"), "give a reason"),
        (lambda desk: desk.unshelve("a", "why"), "not shelved"),
        (lambda desk: desk.out_of_service("PL9", "why"), "no instrument PL9"),
        (lambda desk: desk.out_of_service("PL1", "why", YEAR), "at most 90 days"),
        (lambda desk: desk.in_service("PL1", "why"), "in service already"),
    ],
)
def test_a_mistaken_act_is_refused_and_leaves_no_trace(room, act, cause):
    room.sound()
    with pytest.raises(UserError, match=cause):
        act(room.desk)
    assert (trail(room), room.store.last_reading()) == ([], 0)


def test_a_comment_changes_no_state(room):
    room.sound()
    room.desk.comment("a", "seen from the car")
    assert room.state() == "unacknowledged"
    room.desk.shelve("a", DAY, "wire being cleaned")
    room.desk.comment("a", "half done")
    assert room.state() == "shelved"
    assert [act.act for act in room.store.audit("a")] == ["comment", "shelve", "comment"]
