from damwatch.records import DAY, Alarm, Event, Reading, Verdict
from tests.web.kit import NOW, ODD


def moved(webapp, name, size, alarmed=True):
    webapp.store.add_verdicts(
        Verdict(name, NOW - ago * DAY, 0 if ago else size, 0, -1, 1, 0, 0, "good", "m", 0)
        for ago in (2, 1, 0)
    )
    if alarmed:
        numbers = {"observed": size, "expected": 0.0, "lower": -1.0, "upper": 1.0}
        webapp.sound(name.lower(), name, incident="i", **numbers)


def test_an_incident_says_where_how_far_how_fast_and_what_did_not_move(webapp):
    moved(webapp, "PL1", 4.0)
    moved(webapp, "PL2", 0.1, alarmed=False)
    levels = [Reading("reservoir", NOW - 7 * DAY, 230.0), Reading("reservoir", NOW, 231.5)]
    webapp.store.add(levels, now=NOW)
    account = webapp.reader.get("/api/incidents/i").json()["account"]
    assert account.pop("Pattern").startswith("One sensor alone on line PL: PL1")
    assert account == {
        "Where, how far": "PL1 (el. 200) +4.0 mm",
        "How fast": "The residual of PL1 changed by +4.0 mm in the last 24 hours",
        "Since": "The first alarm was at 2024-07-03 11:46 CEST",
        "Level": "231.50 m at 2024-07-03 11:46 CEST, up 1.50 m in a week",
        "Did not move": "PL2",
    }
    assert "chart-departure-0" in webapp.reader.get("/alarms/pl1").text


def test_a_step_that_has_come_to_rest_is_not_called_slow(webapp):
    webapp.judge("PL1", [0.0, 0.1, 6.1, 6.0, 6.2, 6.1], every=DAY)
    alarm = Alarm("a", "PL1", "bound", "critical", NOW - 2 * DAY, "", latest={"time": NOW})
    alarm.latest.update(observed=6.1, expected=0.0, lower=-1.0, upper=1.0)
    webapp.store.add_event(Event("raised", alarm), now=NOW)
    assert webapp.reader.get("/api/incidents").json()[0]["account"]["How fast"] == (
        "The residual of PL1 changed by -0.1 mm in the last 24 hours."
        " It began with a step of +6.0 mm in 24 hours"
    )


def test_a_station_that_was_not_read_since_is_not_called_steady(webapp):
    moved(webapp, "PL1", 4.0)
    webapp.store.add_verdicts([Verdict("PL2", NOW - DAY, 0, 0, -1, 1, 0, 0, "good", "m", 0)])
    account = webapp.reader.get("/api/incidents/i").json()["account"]
    assert account["Cannot tell yet"] == "PL2"
    assert not {"Did not move", "Pattern"} & account.keys()


def test_it_is_answered_as_one_unless_it_has_spread_since_it_was_seen(webapp):
    def act(what, **body):
        return webapp.engineer.post(f"/api/incidents/i/{what}", json=body)

    def states():
        return {a["id"]: a["handling"]["state"] for a in webapp.reader.get("/api/alarms").json()}

    moved(webapp, "PL1", 4.0)
    webapp.sound("other", ODD)
    seen = webapp.reader.get("/api/incidents/i").json()["pages"]
    moved(webapp, "PL2", 3.0)
    assert "spread or grown" in act("acknowledge", pages=seen).json()["detail"]
    assert webapp.reader.post("/api/incidents/i/acknowledge", json={}).status_code == 403
    act("shelve", reason="known", duration="8h")
    assert states() == {"pl1": "shelved", "pl2": "shelved", "other": "unacknowledged"}
    act("unshelve", reason="back")
    assert set(states().values()) == {"unacknowledged"}
    act("acknowledge", pages=seen + 1, comment="on my way")
    act("acknowledge", comment="<b>there")
    assert states() == {"pl1": "acknowledged", "pl2": "acknowledged", "other": "unacknowledged"}
    page = webapp.engineer.get("/incidents/i").text
    assert (page.count("&lt;b&gt;there"), "<b>there" in page) == (1, False)
    assert webapp.reader.get("/incidents/none").status_code == 404


def test_the_overview_leads_with_incidents_and_draws_the_whole_dam(webapp):
    moved(webapp, "PL2", 3.0)
    moved(webapp, "PL1", 4.0)
    page = webapp.reader.get("/").text
    assert page.count('href="/incidents/i"') == 1
    assert page.index("Movement at 2 stations of line PL") < page.index("chart-residuals")
    assert "null,0.0,0.0,4.0],[null" in page
