"""The ICOLD arch dam, from import to webhook, by each way in."""

import json
import shutil

import pandas as pd
import pytest

from damwatch.cli import main
from tests.receivers import Webhook
from tests.running import Service
from tests.servers import free_port, wait_until

CREST, BEHAVIOUR = "CB2_236_196", ("bound", "jump", "drift")
SETTINGS = """
site.name = "ICOLD arch"
loads = {{ level = "Water_Level", temperature = "Tb" }}
instruments.CB2_236_196 = {{ unit = "mm", axis = "radial" }}
web.listen = "127.0.0.1:{port}"
training.schedule = "never"
{more}
"""


def damwatch(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def configure(folder, more=""):
    (folder / "config.toml").write_text(SETTINGS.format(port=free_port(), more=more))
    return folder / "config.toml"


def behaviour(lines):
    alarms = [json.loads(line) for line in lines.splitlines()]
    keys = "kind", "severity", "raised_at", "cleared_at", "model"
    return [[alarm[key] for key in keys] for alarm in alarms if alarm["kind"] in BEHAVIOUR]


@pytest.fixture(scope="module")
def record(shared):
    table = pd.read_excel(shared / "data/icold2022.xlsx", index_col="Date", engine="calamine")
    table = table.loc[:"2012", [CREST, "Water_Level", "Tb"]]
    table.loc["2012-07-01":, CREST] += 8
    return table


@pytest.fixture(scope="module")
def backtest(record, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backtest")
    record.to_csv(folder / "record.csv")
    columns = "--time", "Date", "--target", CREST, "--level", "Water_Level", "--temperature", "Tb"
    damwatch(
        "backtest", folder / "record.csv", *columns, "--train-until", "2009-12-31", "--out", folder
    )
    return folder


@pytest.fixture(scope="module")
def trained(record, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    record.loc[:"2009"].to_csv(folder / "history.csv")
    damwatch("import", folder / "history.csv", "--time", "Date", "--config", configure(folder))
    damwatch("train", "--config", folder / "config.toml")
    return folder


def by_mqtt(request, rows):
    broker = request.getfixturevalue("mosquitto")
    messages = [json.dumps({"time": time.isoformat(), **row}) for time, row in rows]
    table = f'mqtt = {{ port = {broker.port}, topics = ["dam/#"] }}'
    return table, lambda: broker.publish("dam/logger", *messages)


def by_influxdb(request, rows):
    server = request.getfixturevalue("influxdb")
    fields = [(time, ",".join(f"{k}={v}" for k, v in row.items())) for time, row in rows]
    lines = [f"readings {values} {time.timestamp():.0f}" for time, values in fields]
    where = f'url = "{server.url}", version = 1, database = "dam", measurement = "readings"'
    return f'influxdb = {{ {where}, poll_every = "1s" }}', lambda: server.write("dam", lines)


@pytest.mark.parametrize("source", [by_mqtt, by_influxdb])
def test_the_daemon_pages_a_movement_and_agrees_with_the_backtest(
    source, request, record, trained, backtest, tmp_path, capsys
):
    rows = [(time, row.dropna().to_dict()) for time, row in record.loc["2010":].iterrows()]
    table, send = source(request, rows)
    expected = pd.read_csv(backtest / "predictions.csv")
    folder = shutil.copytree(trained, tmp_path / "site")

    def exported():
        damwatch("export", "--out", tmp_path / "export.csv", "--config", config)
        found = pd.read_csv(tmp_path / "export.csv").dropna()
        found = found[~found["quality"].str.contains("fitted")].reset_index(drop=True)
        return [found] if len(found) == len(expected) else None

    with Webhook() as hook:
        config = configure(folder, f'{table}\nnotify = [{{ name = "desk", url = "{hook.url}" }}]')
        with Service(config) as service:
            service.wait_healthy()
            send()
            (found,) = wait_until(exported, what="every reading to be scored")
            (alarm,) = wait_until(
                lambda: [a for a in hook.matching(event="raised") if a["raised_at"] > "2012-07"]
            )
            assert service.stop() == 0

    assert alarm["kind"] in BEHAVIOUR
    assert alarm["raised_at"] < "2012-07-31"
    assert "further downstream than expected" in alarm["message"]
    shares = alarm["attributions"]
    assert set(shares) == {"level", "level_history", "temperature", "season", "ageing"}
    assert alarm["base_value"] + sum(shares.values()) == pytest.approx(alarm["expected"])

    pd.testing.assert_frame_equal(found, expected, atol=1e-8)
    capsys.readouterr()
    damwatch("alarms", "--json", "--config", config)
    assert behaviour(capsys.readouterr().out) == behaviour((backtest / "alarms.jsonl").read_text())


def test_a_piezometers_real_drop_is_seen_within_three_readings_and_held(shared, tmp_path):
    damwatch(
        *("backtest", shared / "data/icold2022.xlsx", "--time", "Date", "--target", "PZCB3"),
        *("--level", "Water_Level", "--temperature", "Tb", "--train-until", "2006-12-31"),
        *("--out", tmp_path, "--no-report"),
    )
    times = pd.read_csv(tmp_path / "predictions.csv")["time"]
    third = times[times >= "2008-09-11"].iloc[2]
    alarms = behaviour((tmp_path / "alarms.jsonl").read_text())
    ends = [cleared for _, _, raised, cleared, _ in alarms if "2008-09-11" <= raised <= third]
    assert ends == [None]
