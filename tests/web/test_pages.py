import json
import re
from html import unescape
from typing import get_args
from urllib.parse import quote

import numpy as np
import pytest

from damwatch.model.version import Record
from damwatch.records import DAY, HOUR, YEAR, Kind, Offset, Reading, iso
from damwatch.store import Deployment
from damwatch.store.pruning import prune_models
from damwatch.web.app import Health
from tests.servers import wait_until
from tests.web.kit import NOW, ODD

MARKUP = "</script><img src=x>"


def page(webapp, path, **query):
    return webapp.engineer.get(path, params=query or None).raise_for_status().text


def figures(html):
    return json.loads(re.search(r'id="figures" type="application/json">(.*?)</script>', html)[1])


def trace(html, figure, name):
    return next(each for each in figures(html)[figure]["data"] if each["name"] == name)


def test_every_link_leads_to_a_page_and_peoples_words_stay_text(webapp):
    for name in "PL1", "PL2", ODD:
        webapp.judge(name, [0.1, 0.2, 3.0])
    for kind in get_args(Kind):
        webapp.sound(kind, ODD, kind)
    webapp.sound("gauge", "reservoir", "loads")
    webapp.sound("removed", "PL9", observed=3.0, attributions={"level": 1.0}, base_value=0.0)
    webapp.engineer.post("/api/alarms/jump/acknowledge", json={"comment": MARKUP})
    seen, waiting = {}, {"/"}
    while waiting:
        path = waiting.pop()
        seen[path] = html = page(webapp, path)
        waiting |= set(map(unescape, re.findall(r'(?:href|src)="(/[^"]*)"', html))) - set(seen)
        assert "<img" not in html
    assert {f"/models/{quote(ODD, safe='')}", "/alarms/gauge", "/alarms/removed"} <= set(seen)
    assert MARKUP in unescape(seen["/audit"])
    assert MARKUP in unescape(seen["/alarms/jump"])


def test_the_overview_is_worst_first_and_draws_the_plumb_line(webapp):
    webapp.judge("PL1", [0.5])
    webapp.judge("PL2", [-3.0])
    webapp.sound(name="PL2", severity="critical")
    html = page(webapp, "/")
    assert re.findall(r'data-name="(PL\d \w+)', html) == ["PL2 critical", "PL1 waiting"]
    measured = trace(html, "line-0", "measured")
    assert (measured["x"], measured["y"]) == ([-3.0, 0.5], [150, 200])
    assert "<title>(1) Overview" in html


def test_every_page_says_when_the_dam_is_not_watched(webapp):
    assert "not being watched" not in page(webapp, "/")
    webapp.health = Health(status="failing", problems={"mqtt": "it refuses"}, waiting=0)
    for path in "/", "/instruments/PL1", "/audit":
        assert re.search(r"not being watched.*\s*mqtt: it refuses", page(webapp, path))


def test_thinning_keeps_each_peak_and_zooming_in_brings_back_every_reading(webapp):
    values = np.random.default_rng(0).normal(0, 0.1, 20_000).round(3)
    peaks = {1: 7.0, 5000: 9.0, 5001: -8.0, 19_998: -6.0}
    values[list(peaks)] = list(peaks.values())
    webapp.judge("PL1", values.tolist())
    webapp.judge("PL1", [9999.0], quality="invalid")
    whole = page(webapp, "/instruments/PL1", span="all")
    for figure, name in ("behaviour", "measured"), ("behaviour", "residual"):
        drawn = trace(whole, figure, name)["y"]
        assert len(drawn) < 4000
        assert [value for value in drawn if abs(value) > 1] == list(peaks.values())
    assert "Thinned" in whole
    close = page(webapp, "/instruments/PL1", start=iso(NOW - 999 * HOUR), end=iso(NOW))
    assert trace(close, "behaviour", "measured")["y"] == values[-1000:].tolist()


def test_an_instrument_shows_its_offsets_alarms_and_loop(webapp):
    webapp.judge("PL1", [0.8 * day * DAY / YEAR for day in range(300)], every=DAY)
    levels = [Reading("reservoir", NOW - DAY, -9999.0), Reading("reservoir", NOW, 180.0)]
    webapp.store.add(levels, now=NOW)
    webapp.store.add_offset(Offset("PL1", NOW - DAY, 2.0), who="engineer", reason="new", now=NOW)
    webapp.sound()
    html = page(webapp, "/instruments/PL1")
    assert figures(html)["behaviour"]["layout"]["shapes"][-1]["label"]["text"] == "offset +2"
    assert [x for each in figures(html)["level"]["data"][:2] for x in each["x"]] == [180]
    assert trace(html, "behaviour", "warning")["x"] == [iso(NOW + 2 * HOUR)[:19]]  # in Paris
    assert "2024-07-03 11:46" in html


def test_the_waterfall_runs_from_the_usual_value_to_the_expected_one(webapp):
    shares = {"temperature": -1.0, "level": 4.0}
    band = {"expected": 13.0, "lower": 12.0, "upper": 14.0}
    webapp.sound(observed=20.0, base_value=10.0, attributions=shares, **band)
    _, bars, ends = figures(page(webapp, "/alarms/a1"))["shap"]["data"]
    assert (bars["base"], bars["x"], ends["x"]) == ([10, 14], [4, -1], [10, 13])


def test_a_model_is_rolled_back_and_a_damaged_file_is_named(webapp):
    parts = (
        {"hst": {}},
        "linear",
        {"linear": 0.4, "hst": 0.4},
        {"hst": 1.0},
        {"hst": [0.6, 0.7, 0.5]},
    )
    record = Record("PL1", 0.0, NOW, 0.0, 100, ["level"], 0, *parts, [])._asdict()
    for version in "old", "new":
        webapp.store.model_path(version).write_text("damaged")
        webapp.store.add_model(version, "PL1", record, "promoted", now=NOW)
        webapp.store.deploy("PL1", Deployment(version, "old"), who="x", reason="x", now=NOW)

    def roles(act, **body):
        webapp.engineer.post(f"/api/instruments/PL1/{act}", json=body | {"reason": "worse"})
        return [each["roles"] for each in webapp.reader.get("/api/instruments/PL1/models").json()]

    assert roles("roll-back") == [["active", "baseline", "pinned"], []]
    assert roles("pin", version="new") == [["baseline"], ["active", "pinned"]]
    assert roles("unpin") == [["baseline"], ["active"]]
    assert trace(page(webapp, "/models/PL1"), "search", "damwatch's own regression")["y"] == [
        0.6,
        0.6,
        0.5,
    ]
    webapp.sound(model="new")
    reply = webapp.engineer.post("/api/instruments/PL1/roll-back", json={"reason": "worse"})
    assert "new raised the open alarm, and goes on judging" in reply.json()["message"]
    assert "<code>new</code> judges PL1 until" in page(webapp, "/models/PL1")
    versions = webapp.reader.get("/api/instruments/PL1/models").json()
    assert [each["judging"] for each in versions] == [False, True]
    wait_until(lambda: "is missing or damaged" in page(webapp, "/models/PL1"))

    webapp.store.add_model("unused", "PL1", record, "rejected", now=0)
    prune_models(webapp.store, NOW)
    assert "so its file has been deleted" in page(webapp, "/models/PL1?version=unused")
    refusal = webapp.engineer.post(
        "/api/instruments/PL1/pin", json={"version": "unused", "reason": "x"}
    )
    assert "unused was never used" in refusal.text


def test_nothing_is_drawn_as_expected_across_a_long_gap(webapp):
    webapp.judge("PL1", [0.0] * 100)
    webapp.store.db.execute("DELETE FROM verdicts WHERE id BETWEEN 21 AND 80")
    drawn = trace(page(webapp, "/instruments/PL1"), "behaviour", "expected")["y"]
    assert drawn == ([0] * 20 + [None]) * 2


def test_a_long_audit_trail_comes_a_page_at_a_time(webapp):
    with webapp.store.transaction():
        for number in range(101):
            webapp.store.record("in service", "PL1", {"reason": f"act {number}."}, who="x", now=NOW)
    first, second = page(webapp, "/audit"), page(webapp, "/audit", page=2)
    assert "?page=2" in first
    assert re.findall(r"act (\d+)\.", first + second) == [str(n) for n in range(100, -1, -1)]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/alarms/none", 404, "no alarm none"),
        ("/instruments/PL9", 404, "no instrument PL9"),
        ("/models/PL1?version=x", 404, "no model x"),
        ("/instruments/PL1?start=soon", 400, "is not a date"),
        ("/instruments/PL1?start=2024-02-02&end=2024-01-01", 400, "ends before it starts"),
        ("/audit?page=0", 422, "Page"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_why(webapp, path, status, cause):
    reply = webapp.reader.get(path)
    assert reply.status_code == status
    assert cause in reply.text


def test_past_alarms_and_acts_are_found_by_instrument_date_and_words(webapp):
    webapp.end(webapp.sound("old", "PL1"))
    webapp.sound("open", "PL2", "silent")
    webapp.engineer.post("/api/alarms/old/acknowledge", json={"comment": "Öl im Schacht"})
    webapp.now += 3 * DAY
    webapp.engineer.post("/api/alarms/open/comment", json={"comment": "logger swapped"})

    def found(path, **query):
        listed = page(webapp, path, **query).partition('id="search"')[2]
        return re.findall(r'href="/alarms/(\w+)"', listed)

    for path, subject in ("/alarms", "instrument"), ("/audit", "subject"):
        assert found(path, **{subject: "PL1"}) == found(path, text="schacht öL") == ["old"]
        assert found(path, start="2024-07-04", end="", text="") == ["open"]
        assert found(path, end="2024-07-02") == found(path, text="%") == []
    assert found("/alarms", text="silence") == ["open"]
    assert len(webapp.reader.get("/api/history", params={"text": "öl"}).json()) == 1
    webapp.sound("noted", "PL1", notes={"rate": "Es wächst"})
    assert found("/alarms", text="WÄCHST pl1 warning") == ["noted"]
    assert found("/audit", text="gallery") == []
    webapp.engineer.post("/api/alarms/noted/comment", json={"comment": "in the gallery"})
    assert found("/audit", text="gallery") == ["noted"]
    assert len(webapp.reader.get("/api/audit", params={"start": "2024-07-04"}).json()) == 2


def test_kinds_flags_and_loads_are_shown_in_words_and_units(webapp):
    webapp.judge("PL1", [3.0], quality="suspect stale_loads")
    webapp.store.add([Reading("reservoir", NOW, 180.0)], now=NOW)
    webapp.sound()
    text = " ".join(re.sub(r"(?s)<script.*?</script>|<[^>]+>", " ", page(webapp, "/")).split())
    for words in "may be a spike loads in doubt", "warning outside the band", "180.00 m":
        assert words in text
    assert not re.search("bound|stale_loads", text)
