import pytest
from pydantic import ValidationError

from damwatch.notify import paging
from damwatch.notify.reminders import SETTLING, follow_up
from damwatch.records import DAY, HOUR, MINUTE, Alarm, Event
from tests.desk.kit import Room, settings

DUTY, CHIEF = {"name": "duty"}, {"name": "chief", "after": "15m"}


@pytest.mark.parametrize(
    ("alarm", "told"),
    [
        (("PL1", "drift", "warning"), "dam"),
        (("PL1", "jump", "critical"), "sms dam"),
        (("PZ1", "sensor", "warning"), "technician"),
        (("PZ1", "jump", "warning"), ""),
    ],
)
def test_an_alarm_goes_by_its_severity_kind_and_instrument(tmp_path, alarm, told):
    room = Room(
        tmp_path,
        {"name": "sms", "severity": "critical"},
        {"name": "dam", "kinds": ["behaviour", "limit"], "instruments": ["PL*"]},
        {"name": "technician", "kinds": ["sensor", "silent"]},
        {"name": "owner", "kinds": []},
    )
    room.sound("a", *alarm)
    assert room.pages() == [f"{name} raised" for name in told.split()]
    room.clear()
    assert room.pages() == [f"{name} cleared" for name in told.split()]


def test_a_receiver_that_first_hears_of_an_alarm_as_it_worsens_is_told_that_it_is_raised(tmp_path):
    room = Room(tmp_path, DUTY, {"name": "sms", "severity": "critical"})
    room.sound()
    assert room.pages() == ["duty raised"]
    room.worsen()
    assert room.pages() == ["duty escalated", "sms raised"]


@pytest.mark.parametrize("keys", [{"kinds": ["silent"]}, {"after": "1h"}])
def test_no_gap_in_the_routes_loses_or_delays_a_critical_alarm(tmp_path, keys):
    room = Room(tmp_path, DUTY | keys)
    room.sound(severity="critical")
    assert len(room.store.unsent("duty")) == 1


def test_a_misspelt_route_is_refused(tmp_path):
    with pytest.raises(ValidationError, match="duty takes pl1, which matches no instrument"):
        settings(tmp_path, DUTY | {"instruments": ["pl1"]})


def test_the_next_receiver_is_told_when_nobody_acknowledges(tmp_path):
    room = Room(tmp_path, DUTY, CHIEF)
    room.sound(severity="critical")
    assert room.pages(after=15 * MINUTE - 1) == ["duty raised"]
    assert room.pages(after=1) == ["chief raised"]
    assert "Nobody has acknowledged it in 15 minutes" in room.notices[0].alarm.sentence()
    assert room.pages(after=45 * MINUTE) == ["duty reminder"]
    room.clear()
    assert room.pages() == ["duty cleared", "chief cleared"]


def test_the_next_receiver_sleeps_through_an_alarm_that_is_acknowledged_in_time(tmp_path):
    room = Room(tmp_path, DUTY, CHIEF)
    room.sound(severity="critical")
    room.desk.acknowledge("a")
    assert room.pages(after=DAY) == ["duty raised"]
    room.clear()
    assert room.pages() == ["duty cleared"]


@pytest.mark.parametrize(("severity", "every"), [("critical", HOUR), ("warning", DAY)])
def test_reminders_go_on_until_somebody_answers(tmp_path, severity, every):
    room, ids = Room(tmp_path, DUTY), set()
    room.sound(severity=severity)
    room.pages()
    for _ in range(3):
        assert (room.pages(after=every - 1), room.pages(after=1)) == ([], ["duty reminder"])
        ids.add(room.notices[0].id)
    assert len(ids) == 3


def test_reminders_do_not_pile_up_for_a_receiver_that_is_down(tmp_path):
    room = Room(tmp_path, DUTY)
    room.sound(severity="critical")
    for hours in range(1, 5):
        follow_up(room.store, room.settings.notify, room.now + hours * HOUR, room.started)
    assert room.pages() == ["duty raised"]


def test_a_restart_sends_no_reminder_until_the_backlog_has_had_its_say(tmp_path):
    room = Room(tmp_path, DUTY)
    room.sound(severity="critical")
    room.pages()
    room.started = room.now = room.now + DAY
    assert (room.pages(), room.pages(after=SETTLING)) == ([], ["duty reminder"])


def test_notices_sent_from_memory_follow_the_routes(tmp_path):
    room = Room(tmp_path, DUTY, CHIEF)
    event = Event("raised", Alarm("a", "PL1", "jump", "critical", 0, "moved"))
    assert [n.receiver for n in paging.preview(room.store, [event], room.settings.notify)] == [
        "duty"
    ]
