import json
import re

import pandas as pd
import pytest

from damwatch.cli import main
from damwatch.demo.simulate import simulate
from damwatch.records import DAY
from tests.web.kit import FITS, browser

UNTIL = "2015-12-31"


@pytest.fixture(scope="module")
def table():
    dam = simulate(8.5, seed=1)
    table = pd.DataFrame(dam.channels, pd.to_datetime(dam.times, unit="s").rename("Date"))
    table.loc[table.index.day_of_week != 3, "PL13-1"] = None  # weekly, beside daily loads
    return table


def backtest(table, folder, *more, until=UNTIL, target="PL13-1"):
    folder.mkdir(exist_ok=True)
    table.to_csv(folder / "record.csv")
    columns = "--time", "Date", "--target", target, "--level", "reservoir", "--temperature", "air"
    arguments = "backtest", folder / "record.csv", *columns, "--train-until", until, "--out", folder
    return main([str(argument) for argument in (*arguments, *more)])


def results(folder):
    alarms = [json.loads(line) for line in (folder / "alarms.jsonl").read_text().splitlines()]
    return pd.read_csv(folder / "predictions.csv"), [a for a in alarms if a["attributions"]]


@pytest.fixture(scope="module")
def first(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    assert backtest(table, folder) == 0
    return folder


def test_it_writes_a_row_for_each_later_reading_and_a_report_that_needs_no_network(table, first):
    rows, _ = results(first)
    later = table.loc["2016":, "PL13-1"].dropna()
    assert table.loc[UNTIL, "PL13-1"] > -1e9  # the day itself has a reading, which trains
    assert rows["observed"].tolist() == later.tolist()
    assert rows["time"][0] == "2016-01-07T00:00:00+00:00"
    assert (rows["lower"] < rows["expected"]).all()
    assert (rows["expected"] < rows["upper"]).all()
    assert "<script src" not in (first / "report.html").read_text()


def test_the_report_opens_with_a_conclusion_in_plain_words_and_fits_a_phone(first):
    with browser() as page:
        page.goto((first / "report.html").as_uri())
        page.get_by_text("is built").click()
        text, fits = page.inner_text("body"), page.evaluate(FITS)
    assert re.match(r"Backtest of record.csv\s+The model of PL13-1 can be trusted", text)
    assert re.search(r"error was \d+% smaller than classic HST", text)
    assert re.search(r"it saw a step of [\d.]+ mm", text)
    assert not re.search(r"\b(hst|rf|bigru|RMSE|stack)\b", text)
    assert ("level, m" in text, fits) == (True, True)


def test_a_saved_model_gives_the_same_rows_and_the_future_changes_none(table, first, tmp_path):
    assert backtest(table.loc[:"2016"], tmp_path, "--model", first / "model", "--no-report") == 0
    rows, _ = results(tmp_path)
    pd.testing.assert_frame_equal(rows, results(first)[0].head(len(rows)), atol=1e-8)
    assert not (tmp_path / "report.html").exists()


def test_retraining_neither_delays_nor_ends_the_alarm_on_a_creep(table, first, tmp_path):
    onset, creeping = pd.Timestamp("2016-09-01"), table.copy()
    creeping["PL13-1"] += 5 * ((table.index - onset).days / 365).to_numpy().clip(0)
    delays = []
    for name, more in ("frozen", ()), ("retrained", ("--retrain-every", "180d")):
        assert backtest(creeping, tmp_path / name, "--model", first / "model", *more) == 0
        *_, alarm = results(tmp_path / name)[1]
        assert alarm["cleared_at"] is None
        assert alarm["base_value"] + sum(alarm["attributions"].values()) == pytest.approx(
            alarm["expected"]
        )
        delays.append((pd.Timestamp(alarm["raised_at"][:10]) - onset).total_seconds() / DAY)
    assert 0 < delays[1] <= 1.25 * delays[0]
    assert "held-out readings" in (tmp_path / "retrained/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "more", "cause"),
    [
        ({"target": "PL99"}, (), "PL99"),
        ({"target": "air"}, (), "a column of its own"),
        ({"until": "01/12/2015"}, (), '"01/12/2015" is not a date'),
        ({"until": "31/12/2030"}, (), "after 2030-12-31T23:59:59.999"),
        ({"target": "x" * 201}, (), "200 characters"),
        ({"until": "2030-01-01"}, (), "no reading to test on"),
        ({"until": "2010-06-01"}, (), "a model needs 20 over 360 days"),
        ({"until": "2000-01-01"}, (), "0 usable readings"),
        ({}, ("--retrain-every", "often"), "--retrain-every"),
        ({}, ("--model", "nowhere"), "missing or damaged"),
    ],
)
def test_a_mistake_is_named(table, tmp_path, capsys, options, more, cause):
    assert backtest(table, tmp_path, *more, **options) == 1
    assert cause in capsys.readouterr().err


def test_a_model_is_not_tested_on_what_it_was_trained_on(table, first, tmp_path, capsys):
    assert backtest(table, tmp_path, "--model", first / "model", until="2014-01-01") == 1
    assert "past --train-until" in capsys.readouterr().err


def test_a_model_with_no_history_of_the_loads_says_so(table, first, tmp_path):
    assert backtest(table.loc["2016":], tmp_path, "--model", first / "model") == 0
    assert results(tmp_path)[0]["quality"][0] == "no_loads"
    assert "needs a year's history" in (tmp_path / "alarms.jsonl").read_text()


def test_settings_name_the_loads_of_each_instrument_and_touch_no_state(table, tmp_path, capsys):
    table = table.loc["2013":].assign(T1=table["air"].ewm(30).mean(), gate=table["air"] % 3)
    table.to_csv(tmp_path / "record.csv")
    (tmp_path / "dam.toml").write_text("""
        site.name = "dam"
        loads = { level = "reservoir", others = { T1 = "temperature", gate = "other" } }
        instruments = { PL13-1 = {}, PL13-2 = { loads = ["T1"] } }
        training = { members = [], budget = 0.01, jobs = 1 }
    """)
    given = "backtest", tmp_path / "record.csv", "--train-until", UNTIL, "--out", tmp_path / "out"
    given = [*map(str, given), "--no-report"]
    assert main([*given, "--config", str(tmp_path / "dam.toml")]) == 0
    records = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("out/model/*.json"))]
    assert [(each["loads"], each["thermometers"]) for each in records] == [
        (["level", "other:gate"], ["temperature:T1"]),
        ([], ["temperature:T1"]),
    ]
    assert results(tmp_path / "out")[0]["expected"].notna().all()
    assert not (tmp_path / "state").exists()

    given += ["--target", "PL13-1", "--model", str(tmp_path / "out/model")]
    for options, cause in [
        (["--level", "reservoir"], "needs --load gate=other"),
        (["--load", "gate=wind"], "KIND is one of"),
        (["--load", "PL13-1=other"], "a column of its own"),
        ([], "name a load"),
        (["--config", str(tmp_path / "dam.toml")], "give no others"),
    ]:
        assert main([*given, *options]) == 1
        assert cause in capsys.readouterr().err
