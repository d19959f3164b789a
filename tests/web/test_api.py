import math
from urllib.parse import quote

import pytest

from damwatch.records import DAY, HOUR, Exclusion, Offset, Reading, iso
from tests.web.kit import NOW, ODD


def act(webapp, path, **body):
    reply = webapp.engineer.post(f"/api/{path}", json=body)
    assert reply.is_success, reply.text
    return reply.json()["message"]


def ask(webapp, path, **query):
    return webapp.reader.get(f"/api/{path}", params=query).raise_for_status().json()


def test_instruments_come_worst_first_with_null_for_what_is_unknown(webapp):
    webapp.judge("PL1", [math.nan], quality="invalid")
    webapp.judge("PL2", [2.5])
    webapp.sound(name="PL2")
    webapp.store.add([Reading("reservoir", NOW, 180.5)], now=NOW)
    worst, *others = ask(webapp, "instruments")
    assert (worst["name"], worst["state"], worst["residual"]) == ("PL2", "warning", 2.5)
    assert worst["alarms"] == ["a1"]
    assert {row["name"]: row["residual"] for row in others} == {"PL1": None, ODD: None}
    assert ask(webapp, "loads")[0]["reading"] == {"time": iso(NOW), "value": 180.5}


@pytest.mark.parametrize("limit", [1, 2, 3, 100])
def test_paging_gives_every_verdict_once_even_where_two_share_a_time(webapp, limit):
    webapp.judge(ODD, [1.0, 2.0, 3.0, 4.0], every=HOUR + 0.123)
    webapp.judge(ODD, [30.0, 40.0], every=HOUR + 0.123, quality="conflict")
    values, page = [], {"next": "2024-01-01"}
    while page["next"]:
        page = ask(webapp, f"instruments/{quote(ODD)}/verdicts", start=page["next"], limit=limit)
        values += [verdict["observed"] for verdict in page["verdicts"]]
    assert values == [1, 2, 3, 30, 4, 40]


def test_an_alarm_is_shelved_and_acknowledged_in_the_users_name(webapp):
    webapp.sound(attributions={"level": 1.0})
    said = act(webapp, "alarms/a1/shelve", duration="8h", reason="works")
    assert "until 2024-07-03 19:46" in said
    assert ask(webapp, "alarms")[0]["handling"]["until"] == iso(NOW + 8 * HOUR)
    act(webapp, "alarms/a1/unshelve", reason="done")
    act(webapp, "alarms/a1/acknowledge", comment="on my way")
    alarm = ask(webapp, "alarms/a1")
    assert (alarm["handling"]["state"], alarm["attributions"]) == ("acknowledged", {"level": 1})
    assert ask(webapp, "history", instrument="PL1") == [alarm]
    trail = [(each["act"], each["who"]) for each in ask(webapp, "audit", subject="PL1")]
    assert trail == [("acknowledge", "engineer"), ("unshelve", "engineer"), ("shelve", "engineer")]
    assert ask(webapp, "audit", skip=2)[0]["act"] == "shelve"
    assert ask(webapp, "alarms/a1/story")[-1]["words"] == "on my way"


def test_an_alarm_that_worsened_unseen_is_not_acknowledged(webapp):
    webapp.sound(severity="critical")
    reply = webapp.engineer.post("/api/alarms/a1/acknowledge", json={"seen": "warning"})
    assert "has become critical" in reply.json()["detail"]
    assert ask(webapp, "alarms/a1")["handling"]["state"] == "unacknowledged"


@pytest.mark.parametrize(
    ("path", "more"), [("acknowledge", {}), ("shelve", {"duration": "1h", "reason": "x"})]
)
def test_nor_is_one_that_has_grown_at_the_same_severity(webapp, path, more):
    webapp.sound(severity="critical", pages=2)
    reply = webapp.engineer.post(f"/api/alarms/a1/{path}", json={"pages": 1} | more)
    assert "has grown" in reply.json()["detail"]
    act(webapp, f"alarms/a1/{path}", pages=2, **more)


def test_an_alarm_leads_with_the_present(webapp):
    first = {"severity": "warning", "message": "PL1 reads 12"}
    webapp.sound(severity="critical", when_raised=first)
    page = webapp.reader.get("/alarms/a1").text
    assert page.index("PL1 has moved") < page.index("it was a warning: PL1 reads 12")
    assert ask(webapp, "alarms/a1")["when_raised"] == first


def test_an_instruments_records_are_made_in_the_sites_zone(webapp):
    own, midnight = f"instruments/{quote(ODD, safe='')}", 1_719_784_800  # 1 July, in Paris
    act(webapp, f"{own}/offset", since="2024-07-01", amount="-1,5", reason="new sensor")
    act(webapp, f"{own}/exclude", start="2024-07-01", end="2024-07-01", reason="works")
    act(webapp, f"{own}/out-of-service", reason="works")
    assert webapp.store.offsets() == [Offset(ODD, midnight, -1.5)]
    assert webapp.store.exclusions() == [Exclusion(ODD, midnight, midnight + DAY - 0.001)]
    assert ask(webapp, "instruments")[0]["state"] == "out of service"
    act(webapp, f"{own}/in-service", reason="done")
    assert webapp.store.marks("out of service") == []


@pytest.mark.parametrize("value", [12.5, "12.5", " 12,5 "])
def test_a_manual_reading_is_stored_as_typed(webapp, value):
    act(webapp, "readings", channel="PL1", time="2024-07-03T11:46:40", value=value)
    assert [reading[:3] for reading in webapp.store.readings("PL1")] == [("PL1", NOW, 12.5)]
    second = act(webapp, "readings", channel="PL1", time="2024-07-03T09:46:40Z", value=13)
    assert "counts in place of 12.5" in second


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"value": "1,234"}, "can mean 1.234 or 1234"),
        ({"value": None}, "finite"),
        ({"value": True}, "value"),
        ({"time": "2023-10-29T02:30"}, "twice"),
        ({"time": "2024-03-31T02:30"}, "skipped"),
        ({"time": "01/02/2024"}, "01/02/2024"),
        ({"time": "2024"}, "is not a date"),
        ({"time": "2031-01-01"}, "future"),
        ({"time": "0001-01-01"}, "too far off"),
        ({"channel": "PL9"}, "no instrument PL9"),
        ({"vaule": 1}, "vaule"),
    ],
)
def test_a_doubtful_manual_reading_is_refused_with_its_cause(webapp, wrong, cause):
    entry = {"channel": "PL1", "time": "2024-07-01", "value": 1} | wrong
    reply = webapp.engineer.post("/api/readings", json=entry)
    assert reply.is_client_error
    assert cause in reply.json()["detail"]
    assert webapp.store.last_reading() == 0


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff", b'{"duration": 5, "reason": "x"}', b""])
def test_a_malformed_request_is_refused_in_json(webapp, body):
    webapp.sound()
    headers = {"Content-Type": "application/json"}
    reply = webapp.engineer.post("/api/alarms/a1/shelve", content=body, headers=headers)
    assert reply.is_client_error
    assert isinstance(reply.json()["detail"], str)


def test_a_change_while_an_import_holds_the_store_says_that_it_was_not_made(webapp, monkeypatch):
    monkeypatch.setattr("damwatch.web.context.STORE_TIMEOUT", 0.05)
    webapp.sound()
    with webapp.store.transaction():
        reply = webapp.engineer.post("/api/alarms/a1/acknowledge", json={})
        assert webapp.reader.get("/").is_success
    assert reply.status_code == 503
    assert "nothing was changed" in reply.json()["detail"]
