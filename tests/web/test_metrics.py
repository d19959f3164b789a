"""The metrics, and the rules for Prometheus, against the real program."""

import json
import re
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from damwatch.records import HOUR, Reading, Reject
from damwatch.store import Deployment
from damwatch.store.outbox import Notice
from damwatch.web.app import Health
from tests.web.kit import NOW, ODD, program

DEPLOY = Path(__file__).parents[2] / "deploy"


def promtool(*arguments, **options):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def troubled(webapp):
    webapp.judge(ODD, [2.0])
    webapp.store.queue([Notice("n1", "desk", "raised", webapp.sound())], now=NOW - HOUR)
    webapp.store.add([Reading("PL1", NOW, 1.0)], [Reject("t", "x", "why")], now=NOW - HOUR)
    webapp.health = Health(status="failing", problems={"mqtt": "it refuses"}, waiting=0)
    return webapp.reader.get("/metrics").text


def samples(text):
    return [sample for each in text_string_to_metric_families(text) for sample in each.samples]


def test_promtool_accepts_the_metrics_and_they_tell_the_state(webapp):
    text = troubled(webapp)
    promtool("check", "metrics", input=text.encode())
    told = {
        (s.name.removeprefix("damwatch_"), *(v for k, v in s.labels.items() if k != "dam")): s.value
        for s in samples(text)
    }
    assert told["residual_ratio", ODD] == 2
    assert told["alarms", "unacknowledged", "warning"] == 1
    assert told["incidents", "unacknowledged", "warning"] == 1
    assert (told["problem", "mqtt"], told["problem", "receiver desk"]) == (1, 0)
    assert told["oldest_unsent_seconds", "desk"] == told["oldest_unscored_seconds",] == HOUR


def test_the_rules_are_quiet_on_a_sound_daemon_and_each_fires_on_a_troubled_one(webapp, tmp_path):
    def case(text, up, growth, firing):
        inputs = [{"series": 'up{job="damwatch"}', "values": f"{up}x30"}]
        for s in samples(text):
            labels = ",".join(f"{k}={json.dumps(v)}" for k, v in s.labels.items())
            step = growth * s.name.endswith(("_total", "start_time_seconds"))
            series = f'{s.name}{{job="damwatch",{labels}}}'
            inputs.append({"series": series, "values": f"{s.value}+{step}x30"})
        wanted = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        test = {"expr": query, "eval_time": "25m", "exp_samples": wanted}
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": [test]}

    rules = DEPLOY / "prometheus-rules.yml"
    names = re.findall(r"alert: (\w+)", rules.read_text())
    cases = [
        case(webapp.reader.get("/metrics").text, 1, 0, []),
        case(troubled(webapp), 0, 5, names),
    ]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(rules)], "tests": cases}))
    promtool("check", "rules", rules)
    promtool("test", "rules", tmp_path / "test.yml")


def test_a_wild_reading_that_awaits_the_next_is_suspect_wherever_states_are_shown(webapp):
    webapp.store.add_model("v", "PL1", {}, "first", now=NOW)
    webapp.store.deploy("PL1", Deployment("v", "v"), who="", reason="", now=NOW)
    webapp.judge("PL1", [9.0], quality="suspect")
    assert webapp.reader.get("/api/instruments").json()[0]["state"] == "suspect"
    assert "but a reading is suspect" in webapp.reader.get("/").text
    metrics = samples(webapp.reader.get("/metrics").text)
    counts = {s.labels["state"]: s.value for s in metrics if s.name == "damwatch_instruments"}
    assert (counts["suspect"], counts["normal"]) == (1, 0)
