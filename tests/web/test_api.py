import math
from urllib.parse import quote

import pytest

from damwatch.records import DAY, HOUR, Exclusion, Offset, Reading, iso
from tests.web.kit import NOW, ODD


def act(bench, path, **body):
    reply = bench.engineer.post(f"/api/{path}", json=body)
    assert reply.is_success, reply.text
    return reply.json()["message"]


def ask(bench, path, **query):
    return bench.visitor.get(f"/api/{path}", params=query).raise_for_status().json()


def test_instruments_come_worst_first_with_null_for_what_is_unknown(bench):
    bench.judge("PL1", [math.nan], quality="invalid")
    bench.judge("PL2", [2.5])
    bench.sound(name="PL2")
    bench.store.add([Reading("reservoir", NOW, 180.5)], now=NOW)
    worst, *others = ask(bench, "instruments")
    assert (worst["name"], worst["state"], worst["residual"]) == ("PL2", "warning", 2.5)
    assert worst["alarms"] == ["a1"]
    assert {row["name"]: row["residual"] for row in others} == {"PL1": None, ODD: None}
    assert ask(bench, "loads")[0]["reading"] == {"time": iso(NOW), "value": 180.5}


@pytest.mark.parametrize("limit", [1, 2, 3, 100])
def test_paging_gives_every_verdict_once_even_where_two_share_a_time(bench, limit):
    bench.judge(ODD, [1.0, 2.0, 3.0, 4.0], every=HOUR + 0.123)
    bench.judge(ODD, [30.0, 40.0], every=HOUR + 0.123, quality="conflict")
    values, page = [], {"next": "2024-01-01"}
    while page["next"]:
        page = ask(bench, f"instruments/{quote(ODD)}/verdicts", start=page["next"], limit=limit)
        values += [verdict["observed"] for verdict in page["verdicts"]]
    assert values == [1, 2, 3, 30, 4, 40]


def test_an_alarm_is_shelved_and_acknowledged_in_the_users_name(bench):
    bench.sound(attributions={"level": 1.0})
    said = act(bench, "alarms/a1/shelve", duration="8h", reason="works")
    assert "until 2024-07-03 19:46" in said
    assert ask(bench, "alarms")[0]["handling"]["until"] == iso(NOW + 8 * HOUR)
    act(bench, "alarms/a1/unshelve", reason="done")
    act(bench, "alarms/a1/acknowledge", comment="on my way")
    alarm = ask(bench, "alarms/a1")
    assert (alarm["handling"]["state"], alarm["attributions"]) == ("acknowledged", {"level": 1})
    assert ask(bench, "history", instrument="PL1") == [alarm]
    trail = [(each["act"], each["who"]) for each in ask(bench, "audit", subject="PL1")]
    assert trail == [("acknowledge", "engineer"), ("unshelve", "engineer"), ("shelve", "engineer")]
    assert ask(bench, "audit", skip=2)[0]["act"] == "shelve"
    assert ask(bench, "alarms/a1/story")[-1]["words"] == "on my way"


def test_an_alarm_that_worsened_unseen_is_not_acknowledged(bench):
    bench.sound(severity="critical")
    reply = bench.engineer.post("/api/alarms/a1/acknowledge", json={"seen": "warning"})
    assert "has become critical" in reply.json()["detail"]
    assert ask(bench, "alarms/a1")["handling"]["state"] == "unacknowledged"


def test_an_instruments_records_are_made_in_the_sites_zone(bench):
    own, midnight = f"instruments/{quote(ODD, safe='')}", 1_719_784_800  # 1 July, in Paris
    act(bench, f"{own}/offset", since="2024-07-01", amount="-1,5", reason="new sensor")
    act(bench, f"{own}/exclude", start="2024-07-01", end="2024-07-01", reason="works")
    act(bench, f"{own}/out-of-service", reason="works")
    assert bench.store.offsets() == [Offset(ODD, midnight, -1.5)]
    assert bench.store.exclusions() == [Exclusion(ODD, midnight, midnight + DAY - 0.001)]
    assert ask(bench, "instruments")[0]["state"] == "out of service"
    act(bench, f"{own}/in-service", reason="done")
    assert bench.store.marks("out of service") == []


@pytest.mark.parametrize("value", [12.5, "12.5", " 12,5 "])
def test_a_manual_reading_is_stored_as_typed(bench, value):
    act(bench, "readings", channel="PL1", time="2024-07-03T11:46:40", value=value)
    assert [reading[:3] for reading in bench.store.readings("PL1")] == [("PL1", NOW, 12.5)]
    second = act(bench, "readings", channel="PL1", time="2024-07-03T09:46:40Z", value=13)
    assert "an earlier value counts" in second


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"value": "1,234"}, "is not a number"),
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
def test_a_doubtful_manual_reading_is_refused_with_its_cause(bench, wrong, cause):
    entry = {"channel": "PL1", "time": "2024-07-01", "value": 1} | wrong
    reply = bench.engineer.post("/api/readings", json=entry)
    assert reply.is_client_error
    assert cause in reply.json()["detail"]
    assert bench.store.last_reading() == 0


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff", b'{"duration": 5, "reason": "x"}', b""])
def test_a_malformed_request_is_refused_in_json(bench, body):
    bench.sound()
    headers = {"Content-Type": "application/json"}
    reply = bench.engineer.post("/api/alarms/a1/shelve", content=body, headers=headers)
    assert reply.is_client_error
    assert isinstance(reply.json()["detail"], str)


def test_a_change_while_an_import_holds_the_store_says_that_it_was_not_made(bench, monkeypatch):
    monkeypatch.setattr("damwatch.web.context.PATIENCE", 0.05)
    bench.sound()
    with bench.store.transaction():
        reply = bench.engineer.post("/api/alarms/a1/acknowledge", json={})
        assert bench.visitor.get("/").is_success
    assert reply.status_code == 503
    assert "nothing was changed" in reply.json()["detail"]
