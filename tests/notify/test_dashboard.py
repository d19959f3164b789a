"""The Grafana dashboard's queries, on what the publisher writes to a real InfluxDB."""

import json
import re
from dataclasses import replace
from math import nan
from pathlib import Path

import pytest

from damwatch.notify.publish import publishers
from damwatch.records import DAY, Alarm, Event, Verdict
from damwatch.store import Store
from tests.ingest.kit import NOW, T0, running, settings

DASHBOARD = json.loads((Path(__file__).parents[2] / "deploy/grafana-dashboard.json").read_text())
FILLED = {
    "$measurement": "damwatch",
    "${measurement}": "damwatch",
    "${dam:regex}": "Test dam",
    "${instrument:regex}": "PL1",
    "$timeFilter": f"time >= {T0 - DAY:.0f}s AND time <= {NOW:.0f}s",
    "$__interval": "1d",
}


class Grafana:
    def __init__(self, folder, server):
        table = {"url": server.url, "database": "dam", "write": "damwatch"}
        self.server, self.settings = server, settings(folder, influxdb=table)

    def publish(self, *verdicts, events=()):
        with Store(self.settings.site.state_dir) as store:
            store.add_verdicts(verdicts)
            for event in events:
                store.add_event(Event(*event), now=NOW)
        with running(*publishers(self.settings)):
            pass

    def ask(self, query):
        return self.server.query(re.sub(r"\$(\w+|{.*?})", lambda m: FILLED[m[0]], query), "dam")

    def panels(self):
        """The rows of readings, band, residual, corrected reading and alarm events."""
        return [self.ask(t["query"]) for panel in DASHBOARD["panels"] for t in panel["targets"]]


@pytest.fixture
def grafana(tmp_path, influxdb):
    return Grafana(tmp_path, influxdb)


def verdict(second, observed, quality="good", instrument="PL1"):
    return Verdict(instrument, T0 + second, observed, 0, -1, 1, 0, observed, quality, "v1", 1)


def test_it_shows_the_readings_that_count_with_their_band_and_the_alarms(grafana):
    grafana.publish(
        *(verdict(0, 9999, "invalid"), verdict(1, -2), verdict(2, 3), verdict(2, 50, "conflict")),
        verdict(0, 70, instrument="PL2"),
        events=[("raised", Alarm("a", "PL1", "jump", "warning", T0, "PL1 has moved"))],
    )
    variables = [v["query"] for v in DASHBOARD["templating"]["list"] if v["type"] == "query"]
    choices = [[row["value"] for row in grafana.ask(query)] for query in variables]
    assert choices == [["Test dam"], ["PL1", "PL2"]]
    [readings], [band], [residual], [corrected], [event] = grafana.panels()
    assert {(row["lowest"], row["highest"]) for row in (readings, residual, corrected)} == {(-2, 3)}
    assert [band[key] for key in ("lower", "expected", "upper")] == [-1, 0, 1]
    assert (event["event"], event["message"]) == ("raised", "PL1 has moved.")


def test_a_verdict_that_changes_or_is_void_leaves_no_old_number_in_view(grafana):
    grafana.publish(verdict(0, 9), verdict(1, -9), verdict(2, 5), verdict(3, 1))
    unpredicted = verdict(2, 5, "blind")._replace(expected=nan, lower=nan, upper=nan, corrected=nan)
    with Store(grafana.settings.site.state_dir) as store:
        store.rewrite_verdicts("PL1", T0, T0 + 3, [verdict(0, 2), unpredicted, verdict(3, 1)])
    grafana.publish()
    [readings], _, [residual], [corrected], _ = grafana.panels()
    shown = [(row["lowest"], row["highest"]) for row in (readings, residual, corrected)]
    assert shown == [(1, 5), (1, 2), (1, 2)]


def test_each_event_is_a_point_at_its_own_time_though_it_is_sent_twice(grafana):
    first = Alarm("a", "PL1", "jump", "warning", T0, "PL1 has moved", observed=3.0)
    grown = [
        replace(first, latest=first.latest | {"time": T0 + 60, "observed": n}) for n in (6, 12)
    ]
    events = [("raised", first), ("raised", replace(first, id="b"))]
    events += [(name, alarm) for alarm in grown for name in ("escalated", "updated")]
    events += [("cleared", replace(grown[1], cleared_at=T0 + 60, withdrawn=True))]
    grafana.publish(events=events)
    with Store(grafana.settings.site.state_dir) as store:
        store.set_cursor("influxdb output", "0 0")
    grafana.publish()
    rows = grafana.ask('SELECT * FROM "damwatch_alarms"')
    assert [(r["time"] / 1000 - T0, r["event"], r["latest_observed"]) for r in rows] == [
        *[(0, "raised", 3)] * 2,
        *[(60, name, size) for size in (6, 12) for name in ("escalated", "updated")],
        (60, "cleared", 12),
    ]
    assert [row["withdrawn"] for row in rows] == [False] * 6 + [True]


def test_it_asks_only_what_influxdb_3_answers():
    """There, a test of a tag that no point has is false, and SHOW looks back only a day."""
    text = json.dumps(DASHBOARD)
    assert '\\"conflict\\"' not in text
    assert all("$timeFilter" in query for query in re.findall(r'"(?:SELECT|SHOW).*?[^\\]"', text))
    days = int(re.fullmatch(r"now-(\d+)d", DASHBOARD["time"]["from"])[1])
    assert days * 24 * 6 < 432  # Core reads so many files, of ten minutes each
