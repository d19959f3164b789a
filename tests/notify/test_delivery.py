import threading

import pytest

from damwatch.config.service import Receiver
from damwatch.notify import paging
from damwatch.notify.delivery import EXPLANATION_WAIT, FIRST_RETRY, LONGEST_RETRY, DeliveryWorker
from damwatch.notify.transports import transport
from damwatch.records import Alarm, Event
from damwatch.store import Store
from tests.desk.kit import settings
from tests.receivers import Webhook
from tests.servers import wait_until


class Desk:
    """A receiver with its courier, on a clock that the test moves."""

    def __init__(self, store, hook):
        self.store, self.hook, self.now = store, hook, 0.0
        self.receivers = [Receiver(name="desk", url=hook.url, timeout="2m")]
        self.restart()

    def restart(self):
        send = transport(self.receivers[0], settings(self.store.state_dir))
        self.sender = DeliveryWorker("desk", send, self.store.state_dir, lambda: self.now)

    def page(self, alarm_id, name="raised", **fields):
        paging.record(self.store, [event(alarm_id, name, **fields)], self.receivers, 0)

    def round(self, after=0.0):
        self.now += after
        self.sender.step(self.store)
        self.sender.settle(self.store, within=60)
        return [(post["id"], post["event"]) for post in self.hook.posts]


def event(alarm_id, name="raised", **fields):
    return Event(name, Alarm(alarm_id, "PL1", "bound", "warning", 1.0, "moved", **fields))


@pytest.fixture
def desk(tmp_path):
    with Store(tmp_path, patience=0.01) as store, Webhook() as hook:
        yield Desk(store, hook)


def test_a_delivered_notice_is_not_sent_again_after_a_restart(desk):
    desk.page("a")
    assert desk.round() == [("a", "raised")]
    desk.restart()
    assert desk.round(after=999) == [("a", "raised")]


def test_a_failed_notice_is_retried_with_the_same_id_and_holds_up_only_its_own_alarm(desk):
    desk.hook.answer = lambda body: 500 if body["id"] == "a" else 200
    desk.page("a")
    desk.page("a", "cleared")
    desk.page("b")
    assert desk.round() == desk.round() == [("b", "raised")]
    assert "HTTP 500" in desk.sender.problem
    desk.hook.answer = lambda body: 200
    desk.round(after=FIRST_RETRY)
    assert desk.round()[1:] == [("a", "raised"), ("a", "cleared")]
    first, second, _ = [body["notice"] for body in desk.hook.attempts if body["id"] == "a"]
    assert (first, desk.sender.problem) == (second, None)


def test_a_receiver_is_never_given_up_and_its_failure_outlives_a_restart(desk):
    desk.hook.answer = lambda body: 503
    desk.page("a")
    for _ in range(12):
        desk.round(after=LONGEST_RETRY)
    assert len(desk.hook.attempts) == 12
    desk.restart()
    desk.round()
    assert "HTTP 503" in desk.sender.problem


def test_a_delivery_that_hangs_holds_up_no_other_alarm(desk):
    release = threading.Event()
    desk.hook.answer = lambda body: 200 if body["id"] == "b" or release.wait(60) else 500
    desk.page("a")
    desk.sender.step(desk.store)
    wait_until(lambda: desk.hook.attempts)
    desk.page("b")
    desk.sender.step(desk.store)
    desk.hook.wait_for(id="b")
    release.set()
    assert desk.round() == [("b", "raised"), ("a", "raised")]


def test_a_notice_waits_for_its_explanation_but_not_for_long(desk):
    desk.page("quick", model="v1", factors=[1.0])
    desk.page("late", model="v1", factors=[1.0])
    assert desk.round() == []
    desk.store.explain("quick", 1.0, {"level": 2.0})
    desk.round()
    assert desk.round(after=EXPLANATION_WAIT) == [("quick", "raised"), ("late", "raised")]
    assert [post["attributions"] for post in desk.hook.posts] == [{"level": 2.0}, None]


def test_while_nothing_can_be_stored_notices_go_out_and_only_once(desk):
    desk.page("stored")
    with Store(desk.store.state_dir) as other, other.transaction():
        desk.sender.send_unstored(paging.preview(desk.store, [event("unstored")], desk.receivers))
        assert len(desk.round()) == len(desk.round(after=999)) == 2
    desk.page("unstored")
    assert len(desk.round(after=999)) == 2
    assert desk.store.unsent("desk") == []
