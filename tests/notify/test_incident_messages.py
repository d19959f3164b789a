"""What people hear of an incident, and what their answers to it cover."""

import random
from contextlib import suppress

import pytest

from damwatch.config.service import Instructions
from damwatch.desk import incidents
from damwatch.notify import services
from damwatch.notify.delivery import DeliveryWorker
from damwatch.notify.endpoint import Undelivered
from damwatch.notify.news import gather
from damwatch.notify.reminders import follow_up
from damwatch.records import DAY, HOUR, UserError
from tests.desk.kit import Room


class Duty(Room):
    """A person's phone, beside a webhook."""

    def __init__(self, state_dir, **keys):
        super().__init__(
            state_dir, {"name": "sms", "url": "json://127.0.0.1:9"} | keys, {"name": "hook"}
        )
        self.messages, self.delivered, self.down = [], [], False
        self.sender = DeliveryWorker("sms", self.send, state_dir, lambda: self.now, 30, people=True)

    def send(self, *notices):
        if self.down:
            raise Undelivered("down")
        self.delivered += notices
        self.messages.append(services.plain(self.settings, gather(notices, self.settings)))

    def join(self, *names, **fields):
        for name in names:
            self.sound(name, name, **{"incident": "i"} | fields)

    def titles(self, after=31.0):
        self.now, before = self.now + after, len(self.messages)
        follow_up(self.store, self.settings.notify, self.now, self.started)
        for _ in range(3):
            self.sender.step(self.store)
            self.sender.settle(self.store, within=60)
        return [each["title"].removeprefix("Möhne: ") for each in self.messages[before:]]


@pytest.fixture
def duty(tmp_path):
    return Duty(tmp_path)


def test_a_dead_logger_is_one_message_one_reminder_and_one_end_but_a_webhook_gets_each(duty):
    names = [f"S{n:03}" for n in range(102)]
    duty.join(*names, kind="silent")
    where = "S000, S001, S002 and 99 more"
    assert duty.titles() == [f"WARNING, {where}"]
    assert duty.titles(DAY) == [f"REMINDER, WARNING, {where}"]
    assert duty.titles(HOUR) == []
    for name in names[1:]:
        duty.clear(name)
    assert duty.titles() == []
    duty.clear(names[0])
    assert duty.titles() == [f"CLEARED, {where}"]
    events = [each.event for each in duty.store.unsent("hook")]
    assert (events.count("raised"), events.count("cleared")) == (102, 102)


@pytest.mark.parametrize("shelved", [False, True])
def test_an_answer_covers_neither_what_joins_or_doubles_later_nor_another_event(duty, shelved):
    def answer():
        if shelved:
            incidents.shelve(duty.desk, "i", DAY, "known")
        else:
            incidents.acknowledge(duty.desk, "i")

    duty.join("PL1", severity="critical")
    duty.titles()
    answer()
    assert duty.titles(2 * HOUR) == []
    duty.join("PL2", severity="critical")
    assert duty.titles() == ["CRITICAL, SPREADING, 2 stations of line A"]
    assert "It has spread to PL2" in duty.messages[-1]["body"]
    assert duty.titles(HOUR) == ["REMINDER, CRITICAL, 2 stations of line A"]
    duty.sound("other", "PZ1")
    answer()
    assert (duty.titles(), duty.state("other")) == (["WARNING, PZ1"], "unacknowledged")
    assert duty.titles(2 * HOUR) == []
    duty.worsen("PL1", doubled=True)
    assert duty.titles() == ["CRITICAL, GROWING, 2 stations of line A"]


def test_a_short_incident_is_told_before_its_end(duty):
    duty.join("PL1", "PL2")
    duty.clear("PL2")
    duty.clear("PL1")
    assert [title.partition(",")[0] for title in duty.titles()] == ["WARNING", "CLEARED"]


def test_whoever_takes_only_a_part_of_it_is_told_that_the_rest_is_open(tmp_path):
    duty = Duty(tmp_path, severity="critical")
    duty.join("PL1", severity="critical")
    duty.join("PL2")
    duty.titles()
    duty.clear("PL1")
    assert duty.titles() == ["PARTLY CLEARED, PL2"]
    assert "still open at PL2" in duty.messages[-1]["body"]


def test_a_shelf_is_as_short_as_its_worst_alarm_allows_and_ends_with_one_reminder(duty):
    duty.join("PL1")
    duty.join("PL2", severity="critical")
    duty.titles()
    with pytest.raises(UserError, match="at most a day"):
        incidents.shelve(duty.desk, "i", 2 * DAY, "known")
    incidents.shelve(duty.desk, "i", DAY, "known")
    assert (duty.state("PL1"), duty.titles(DAY - 1)) == ("shelved", [])
    assert (len(duty.titles(1)), duty.titles()) == (1, [])


def test_the_site_s_instructions_go_with_their_severity(duty):
    site = duty.settings.site.model_copy(update={"instructions": Instructions(critical="Call 5.")})
    duty.settings = duty.settings.model_copy(update={"site": site})
    for act in (duty.sound, duty.worsen, duty.clear):
        act()
        duty.titles()
    assert ["Instructions: Call 5." in each["body"] for each in duty.messages] == [0, 1, 0]


@pytest.mark.parametrize("seed", range(8))
def test_whatever_is_answered_people_hear_all_that_a_webhook_does_and_each_end(tmp_path, seed):
    duty, dice = Duty(tmp_path), random.Random(seed)
    for step in range(40):
        opened, incident = duty.store.alarms(open_only=True), dice.choice("ij")
        alarm, duty.now = opened and dice.choice(opened), duty.now + 1
        match dice.choice(["join", "join", "grow", "clear", "answer", "fail", "wait"]):
            case "join":
                duty.join(f"S{step}", incident=incident)
                assert duty.state(f"S{step}") == "unacknowledged"
            case "grow" if alarm:
                duty.worsen(alarm.id, pages=alarm.pages + 1)
                assert duty.state(alarm.id) == "unacknowledged"
            case "clear" if alarm:
                duty.clear(alarm.id)
            case "answer":
                with suppress(UserError):  # it is over, or has not begun
                    incidents.shelve(duty.desk, incident, DAY, "known")
            case "fail":
                duty.down = not duty.down
            case "wait":
                duty.titles(dice.choice([1, 40, HOUR]))
    for alarm in duty.store.alarms(open_only=True):
        duty.clear(alarm.id)
    duty.down = False
    while duty.titles(61):
        pass

    def pages(notices):
        return sorted(
            (n.alarm.id, n.alarm.pages) for n in notices if n.event in ("raised", "escalated")
        )

    hooked = [duty.store.notice(owed.notice, "hook") for owed in duty.store.unsent("hook")]
    assert pages(duty.delivered) == pages(hooked) != []
    assert set({n.alarm.incident: n.event for n in duty.delivered}.values()) == {"cleared"}
