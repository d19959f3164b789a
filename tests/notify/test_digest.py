import pytest

from damwatch.notify import texts
from damwatch.notify.delivery import FIRST_RETRY, DeliveryWorker
from damwatch.notify.endpoint import Undelivered
from damwatch.notify.news import gather
from tests.desk.kit import Room


class Phone(Room):
    def __init__(self, state_dir):
        super().__init__(state_dir)
        self.messages, self.down = [], False
        self.restart()

    def restart(self):
        folder = self.store.state_dir
        self.sender = DeliveryWorker("first", self.send, folder, lambda: self.now, 30, people=True)

    def send(self, *notices):
        if self.down:
            raise Undelivered("down")
        self.messages.append(notices)

    def round(self, after=0.0):
        """The messages that go out, each as its alarms' ids."""
        self.now, before = self.now + after, len(self.messages)
        self.sender.step(self.store)
        self.sender.settle(self.store, within=60)
        return ["".join(notice.alarm.id for notice in each) for each in self.messages[before:]]


@pytest.fixture
def phone(tmp_path):
    return Phone(tmp_path)


def test_people_get_the_worst_at_once_and_the_rest_as_one_message(phone):
    for name in "abc":
        phone.sound(name, severity="critical" if name == "b" else "warning")
    assert (phone.round(), phone.round(after=29)) == (["b"], [])
    phone.sound("d")
    assert (phone.round(after=1), phone.round(after=999)) == (["acd"], [])
    phone.sound("e")
    assert phone.round() == ["e"]


def test_a_critical_alarm_does_not_wait_behind_a_warning(phone):
    phone.sound("a")
    phone.round()
    phone.sound("b")
    phone.sound("c", severity="critical")
    assert (phone.round(after=1), phone.round(after=30)) == (["c"], ["b"])


def test_the_news_of_one_alarm_is_not_gathered(phone):
    phone.sound("a")
    phone.round()
    phone.clear("a")
    assert phone.round(after=1) == ["a"]


def test_a_digest_gives_each_alarm_as_it_last_stood(phone):
    phone.sound("a", severity="critical")
    phone.round()
    phone.sound("b", "PL2")
    phone.sound("c", "PZ1", severity="critical")
    phone.round()
    phone.clear("b")
    assert phone.round(after=30) == ["bcb"]
    body = texts.text(gather(phone.messages[-1], phone.settings), phone.settings)
    assert body == "Critical: PZ1\nCleared: PL2\nhttp://127.0.0.1:8080"


def test_a_restart_loses_nothing_that_was_being_gathered(phone):
    for name in "abcd":
        phone.sound(name)
    phone.round()
    phone.restart()
    assert phone.round() + phone.round(after=30) == ["b", "cd"]


def test_a_failed_message_is_retried_and_holds_up_no_other(phone):
    phone.down = True
    phone.sound("a")
    phone.round()
    phone.down = False
    phone.sound("b")
    assert (phone.round(), phone.round(after=FIRST_RETRY)) == (["b"], ["a"])
