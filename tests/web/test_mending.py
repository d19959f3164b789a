import json
import re
from urllib.parse import quote

import pytest

from damwatch.records import DAY, HOUR, Exclusion, Reading, iso
from tests.web.kit import NOW, ODD

OWN = f"instruments/{quote(ODD, safe='')}"
READINGS = f"/readings/{quote(ODD, safe='')}"


@pytest.fixture
def site(webapp):
    """The instrument with the odd name has read about 0 for 150 hours."""
    values = [n % 3 / 10 for n in range(150)]
    times = [NOW - n * HOUR + 0.123 for n in reversed(range(150))]
    webapp.store.add([Reading(ODD, *each) for each in zip(times, values, strict=True)], now=NOW)
    webapp.judge(ODD, values)
    return webapp


def post(site, path, status=200, **body):
    reply = site.engineer.post(f"/api/{path}", json=body)
    assert reply.status_code == status, reply.text
    return reply.json()


def stored(site, **query):
    rows = site.reader.get(f"/api/{OWN}/readings", params=query).json()
    return [(row["value"], row["status"]) for row in rows]


def figure(page, name):
    return json.loads(re.search('id="figures".*?>(.*?)</script>', page.text)[1])[name]


def test_a_far_value_is_questioned_until_it_is_confirmed_or_discarded(site):
    entry = {"channel": ODD, "time": iso(NOW + 60), "value": "302"}
    (question,) = post(site, "readings", 409, **entry)["questions"]
    assert "302 is far from" in question
    assert "is not stored" in site.reader.get("/").text
    assert site.reader.delete(f"/api/unconfirmed/{quote(ODD, safe='')}").status_code == 403
    site.engineer.delete(f"/api/unconfirmed/{quote(ODD, safe='')}")
    assert "is not stored" not in site.reader.get("/").text
    assert post(site, "readings", confirm=True, **entry)["id"] == 1
    assert stored(site, limit=1) == [(302, "counts")]


def test_one_reading_is_voided_by_the_time_that_the_api_gave_and_that_is_undone(site):
    time = site.reader.get(f"/api/{OWN}/readings").json()[1]["time"]
    line = post(site, f"{OWN}/void", start=time, end=time, reason="wire touched")["id"]
    assert stored(site, limit=3) == [(0.2, "counts"), (0.1, "void"), (0, "counts")]
    assert [act["id"] for act in site.reader.get("/api/amendments").json()] == [line]
    assert f"/api/audit/{line}/undo" in site.engineer.get("/audit").text
    assert "/undo" not in site.reader.get("/audit").text
    undo = post(site, f"audit/{line}/undo", reason="it was right")["id"]
    assert stored(site, end=time, limit=1) == [(0.1, "counts")]
    assert site.reader.get("/api/audit", params={"subject": ODD}).json()[1]["undone"] == undo
    assert f"/api/audit/{line}/undo" not in site.engineer.get("/audit").text


def test_a_conflict_is_shown_and_can_be_accepted(site):
    site.store.add([Reading(ODD, NOW + 0.123, 0.3)], now=NOW)
    assert site.reader.get("/api/conflicts").json() == {ODD: 1}
    assert f"{READINGS}?only=conflicts" in site.reader.get("/").text
    assert site.engineer.get(f"{READINGS}?only=conflicts").text.count('<tr class="') == 1
    post(site, f"{OWN}/accept", start="", end="", first="false", reason="saved again")
    assert stored(site, limit=2) == [(0.3, "counts"), (0.2, "replaced")]


def test_what_does_not_count_is_drawn_apart_and_does_not_flatten_the_chart(site):
    site.store.add([Reading(ODD, NOW - HOUR + 0.123, 5000)], now=NOW)
    site.store.add_exclusion(Exclusion(ODD, NOW - DAY, NOW), who="x", reason="<b>", now=NOW)
    for path, name in (f"/{OWN}", "behaviour"), (READINGS, "raw"):
        page = site.engineer.get(path)
        drawn = figure(page, name)
        (trace,) = (each for each in drawn["data"] if each["name"] == "conflict")
        assert (trace["text"], trace["y"][0] < 2) == (["conflict: 5000"], True)
        assert drawn["layout"]["shapes"][-1]["label"]["text"].endswith("excluded")
        assert "<img" not in page.text


def test_the_readings_around_a_time_are_listed_and_so_are_a_loads(site):
    page = site.reader.get(READINGS, params={"at": iso(NOW - 120 * HOUR)}).text
    assert (page.count("<tr class="), page.count(" sought")) == (35, 1)
    assert "no such reading" in site.reader.get("/readings/reservoir").text
    assert site.reader.get("/readings/nothing").status_code == 404
