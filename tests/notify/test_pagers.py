"""Against stand-ins that behave as the vendors' documents say."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
import requests
from apprise.plugins import opsgenie, pagerduty

from damwatch.notify.delivery import worker_for
from damwatch.notify.reminders import follow_up
from damwatch.records import DAY
from tests.desk.kit import Room
from tests.receivers import Opsgenie, PagerDuty

URLS = {PagerDuty: "pagerduty://routing@key", Opsgenie: "opsgenie://key/@ann/@bob"}


@pytest.fixture
def service(request, monkeypatch):
    with request.param() as stand_in:
        for addresses in (pagerduty.PAGERDUTY_API_LOOKUP, opsgenie.OPSGENIE_API_LOOKUP):
            monkeypatch.setitem(addresses, "us", stand_in.url)
        yield stand_in


def paged(folder, url):
    return Room(folder, {"name": "duty", "url": url})


def deliver(room):
    """With a new worker, as after a restart."""
    worker = worker_for(room.settings.notify[0], room.settings)
    worker.step(room.store)
    worker.settle(room.store, within=60)
    assert room.store.unsent("duty") == [], room.store.deliveries("a")


@pytest.mark.parametrize(
    ("service", "rank", "low", "high", "text"),
    [
        (PagerDuty, "severity", "warning", "critical", "summary"),
        (Opsgenie, "priority", "P3", "P1", "message"),
    ],
    indirect=["service"],
)
def test_each_escalation_notifies_and_an_alarm_has_one_open_incident(
    tmp_path, service, rank, low, high, text
):
    room = paged(tmp_path, URLS[type(service)])
    room.sound("a")
    room.sound("b")  # with the same title, and within a digest's period
    deliver(room)
    assert [each[rank] for each in service.incidents] == [low, low]
    for notified in 3, 4:  # it becomes critical, and then doubles
        service.incidents[-1]["acknowledged"] = True
        room.now += 1
        room.worsen("a", pages=notified - 1)
        deliver(room)
        assert len(service.incidents) == notified
        other, worse = [each for each in service.incidents if each["open"]]
        assert (other[rank], worse[rank]) == (low, high)
        assert "CRITICAL" in worse[text]
    room.clear("a")
    deliver(room)
    assert [each for each in service.incidents if each["open"]] == [other]


@pytest.mark.parametrize("service", URLS, indirect=True)
def test_a_warning_that_doubles_notifies_and_a_reminder_does_not(tmp_path, service):
    room = paged(tmp_path, URLS[type(service)])
    room.sound()
    deliver(room)
    room.now += DAY
    assert follow_up(room.store, room.settings.notify, room.now, room.started)
    deliver(room)
    assert [each["open"] for each in service.incidents] == [True]
    room.tell("escalated", replace(room.store.alarm("a"), pages=2))
    deliver(room)
    assert [each["open"] for each in service.incidents] == [False, True]


@pytest.mark.parametrize("service", URLS, indirect=True)
def test_two_dams_do_not_share_an_incident_and_a_long_text_is_cut(tmp_path, service):
    for name in ("North", "South"):
        room = paged(tmp_path / name, URLS[type(service)])
        site = room.settings.site.model_copy(update={"name": name})
        room.settings = room.settings.model_copy(update={"site": site})
        room.sound("a", "PL" * 600)
        deliver(room)
        room.worsen()
        deliver(room)
    assert sum(each["open"] for each in service.incidents) == 2


@pytest.mark.parametrize("service", [Opsgenie], indirect=True)
def test_opsgenie_keeps_a_chosen_priority_and_its_responders(tmp_path, service):
    room = paged(tmp_path, f"{URLS[Opsgenie]}?priority=P2")
    for act in room.sound, room.worsen:
        act()
        deliver(room)
    assert [(a["priority"], len(a["responders"])) for a in service.incidents] == [("P2", 2)] * 2


@pytest.mark.parametrize(
    ("url", "key", "state", "states"),
    [
        ("ilert://key", "alertKey", "eventType", ["ALERT", "RESOLVE"]),
        ("signl4://key", "X-S4-ExternalID", "X-S4-Status", [None, "resolved"]),
        ("pagertree://int_abcdefg1234", "id", "event_type", ["create", "resolve"]),
        ("splunk://routing@key", "entity_id", "message_type", ["WARNING", "RECOVERY"]),
    ],
)
def test_other_paging_services_get_one_key_too(tmp_path, monkeypatch, url, key, state, states):
    posts = []

    def post(_url, data, **_):
        posts.append(json.loads(data))
        return SimpleNamespace(status_code=200, content=b"{}")

    monkeypatch.setattr(requests, "post", post)
    room = paged(tmp_path, url)
    for act in (room.sound, room.clear):
        act()
        deliver(room)
    assert [each.get(state) for each in posts] == states
    assert posts[0][key] == posts[1][key]
    assert len(posts[0][key]) == 36


@pytest.mark.parametrize("service", URLS, indirect=True)
def test_an_incident_is_one_there_too_and_a_critical_alarm_that_joins_notifies(tmp_path, service):
    room = paged(tmp_path, URLS[type(service)])
    room.sound("a", incident="i")
    room.sound("b", "PL2", incident="i")
    deliver(room)
    (first,) = service.incidents
    first["acknowledged"] = True
    room.sound("c", "crest", severity="critical", incident="i")
    deliver(room)
    for name in "abc":
        (still,) = [each for each in service.incidents if each["open"]]
        assert not still.get("acknowledged")
        room.clear(name)
        deliver(room)
    assert not any(each["open"] for each in service.incidents)


@pytest.mark.parametrize("service", URLS, indirect=True)
def test_incidents_that_a_late_reading_has_merged_are_both_resolved(tmp_path, service):
    room = paged(tmp_path, URLS[type(service)])
    room.sound("a")
    room.sound("b", "PL2")
    deliver(room)
    room.tell("updated", replace(room.store.alarm("b"), incident="a"))
    room.clear("b")
    room.clear("a")
    deliver(room)
    assert [each["open"] for each in service.incidents] == [False, False]
