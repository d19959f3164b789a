"""The Grafana dashboard's queries, on what the publisher writes to a real InfluxDB."""

import json
import re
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


def test_it_asks_only_what_influxdb_3_answers():
    """There, a test of a tag that no point has is false, and SHOW looks back only a day."""
    text = json.dumps(DASHBOARD)
    assert '\\"conflict\\"' not in text
    assert all("$timeFilter" in query for query in re.findall(r'"(?:SELECT|SHOW).*?[^\\]"', text))
    days = int(re.fullmatch(r"now-(\d+)d", DASHBOARD["time"]["from"])[1])
    assert days * 24 * 6 < 432  # Core reads so many files, of ten minutes each
