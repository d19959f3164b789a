import html
import json
import os
import re
import shutil
import subprocess
import tomllib

import numpy as np
import pytest

from damwatch.cli import main
from damwatch.demo.simulate import simulate
from damwatch.model.version import Model
from damwatch.records import DAY, Exclusion, Offset
from damwatch.study.prepare import stored
from damwatch.study.workflow import NAMES
from tests.sites import Site
from tests.study.kit import COLUMNS, NAME, QUICK, XIAOLANGDI, study, table

LEARNERS = ["hst", "rf", "svr", "knn", "bilstm", "bigru", "wnn", "bp"]
WHOLE = ["--temperature", "temperature_c", "--unit", "<b>dm"]
# The wavelet paper's Table 2, with theta's value for its logarithm.
TABLE_2 = {"temperature": -0.9013, "sin_T": 0.3113, "cos_T": 0.8629, "sin^2_T": -0.1186}
TABLE_2 |= {"level": 0.1396, "theta": 0.0296, "ln_theta": 0.0296}
TABLE_2 |= {f"{base}^{n}": TABLE_2[base] for base in ("level", "theta") for n in range(2, 6)}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("xiaolangdi")
    assert study(XIAOLANGDI, folder, *WHOLE) == 0
    return folder


def test_the_screening_finds_the_wavelet_papers_table(out):
    rows = table(out / "screening.csv")
    assert {name: float(rows[name]["rho"]) for name in TABLE_2} == pytest.approx(TABLE_2, abs=0.003)
    passed = {
        name: float(rows[name]["t"]) for name in TABLE_2 if rows[name]["significant"] == "True"
    }
    assert passed == pytest.approx({"temperature": -14.716, "sin_T": 2.317, "cos_T": 12.074}, 0.01)


def test_every_model_runs_on_xiaolangdi_and_its_score_is_that_of_its_predictions(out):
    models, rows = table(out / "models.csv"), table(out / "predictions.csv").values()
    tested = [row for row in rows if row["period"] == "test"]
    assert (list(models)[:8], list(models), len(tested)) == (LEARNERS, list(NAMES), 11)
    for name, model in models.items():
        errors = np.array([float(row["observed"]) - float(row[name]) for row in tested])
        assert float(model["test_rmse"]) == pytest.approx(np.sqrt(np.mean(errors**2)))
        assert float(model["test_mae"]) <= float(model["test_rmse"])


def test_a_well_with_no_level_is_studied_with_its_other_loads(tmp_path):
    rng, days = np.random.default_rng(0), np.arange(0, 900, 10)
    rain, pump = rng.exponential(20, len(days)), rng.uniform(0, 1, len(days))
    columns = np.c_[days, 5 - 2 * pump + rng.normal(0, 0.05, len(days)), rain, pump]
    file = tmp_path / "well.csv"
    np.savetxt(file, columns, "%.3f", ",", header="day,head,rain,pump", comments="")
    loads = ["--rainfall", "rain", "--load", "pump=other"]
    named = [str(file), "--days", "day", "--target", "head", *loads]
    assert main(["study", *named, *QUICK, "--out", str(tmp_path)]) == 0
    models = table(tmp_path / "models.csv")
    assert models["hst"]["factors"] == "damwatch"
    assert float(models["hst"]["test_rmse"]) < 0.1 < float(models["literal"]["test_rmse"])


def test_the_winner_validates_best_and_its_shap_values_add_up(out):
    rivals = [row for row in table(out / "models.csv").values() if row["validation_rmse"]]
    (winner,) = [row for row in rivals if row["winner"] == "True"]
    assert float(winner["validation_rmse"]) == min(float(row["validation_rmse"]) for row in rivals)
    predictions = table(out / "predictions.csv")
    for day, row in table(out / "shap.csv").items():
        _, _, *parts = map(float, row.values())
        assert sum(parts) == pytest.approx(float(predictions[day][winner["model"]]), abs=1e-6)


def test_other_test_readings_and_more_jobs_change_no_choice_and_no_prediction(out, tmp_path):
    lines = XIAOLANGDI.read_text().splitlines()
    lines[42:] = [f"{line.rpartition(',')[0]},{n}" for n, line in enumerate(lines[42:])]
    (tmp_path / "other.csv").write_text("\n".join(lines))
    assert study(tmp_path / "other.csv", tmp_path, *WHOLE, "--jobs", "2") == 0

    def rows(folder, file, *changed):
        found = table(folder / file).values()
        return [{k: v for k, v in row.items() if not k.startswith(changed)} for row in found]

    assert rows(out, "models.csv") != rows(tmp_path, "models.csv")
    for file, *changed in ("models.csv", "test_"), ("predictions.csv", "observed", "outlier"):
        assert rows(out, file, *changed) == rows(tmp_path, file, *changed)
    assert rows(out, "shap.csv") == rows(tmp_path, "shap.csv")


def test_the_report_draws_every_chart_and_offers_no_upload(out, tmp_path):
    if not (browser := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    quiet = "background-networking", "component-update", "sync", "quic"
    options = ["--headless", "--no-sandbox", "--no-first-run", *(f"--disable-{q}" for q in quiet)]
    command = [browser, *options, f"--user-data-dir={tmp_path}", "--dump-dom"]
    page = subprocess.check_output([*command, (out / "report.html").as_uri()], text=True)
    body = page[page.rindex("<body>") :]
    assert body.count('class="chart js-plotly-plot"') == body.count('class="chart') == 13
    assert "modebar-btn" not in body  # Plotly's own buttons, one of which uploads a chart


def test_the_report_keeps_text_as_text_and_shows_the_settings(out):
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<b>dm" not in page
    block = html.unescape(re.search('id="settings">(.*?)</pre>', page, re.DOTALL)[1])
    assert block == (out / "training.toml").read_text()


def test_a_learner_that_the_record_is_too_short_for_says_so_and_the_rest_go_on(tmp_path, capsys):
    (tmp_path / "short.csv").write_text("\n".join(XIAOLANGDI.read_text().splitlines()[:15]))
    assert study(tmp_path / "short.csv", tmp_path) == 0
    models = table(tmp_path / "models.csv")
    assert [name for name in LEARNERS if models[name]["test_rmse"]] == LEARNERS[:4]
    assert all("too short" in row["note"] for row in models.values() if not row["test_rmse"])
    assert "[6/18] bigru: the record is too short" in capsys.readouterr().out
    assert "Not run: the record is too short" in (tmp_path / "report.html").read_text("utf-8")


@pytest.fixture
def site(tmp_path):
    """Settings without a [training] table, and a store that holds 88 readings."""
    site = Site(tmp_path, [NAME]).configure()
    site.config.write_text(re.sub("(?m)^training.*", "", site.config.read_text()))
    with site.store() as store:
        store.add(simulate(3.6, every=15 * DAY, stations=1).readings(), now=0, imported=True)
    return site


def test_the_settings_block_makes_the_daemon_train_the_model_that_was_reported(site):
    out, config = site.folder / "study", ["--config", str(site.config)]
    assert main(["study", "--instrument", NAME, "--out", str(out), *config, *QUICK]) == 0
    block = (out / "training.toml").read_text()
    site.config.write_text(f"{site.config.read_text()}\n{block}")
    assert main(["check", *config]) == 0

    # Without the test period, training must give just the model of the report.
    record, models = study_record(site), table(out / "models.csv")
    later = Exclusion(NAME, record.history.times[record.split], 4e9)
    with site.store() as store:
        store.add_exclusion(later, who="engineer", reason="held out", now=0)
    assert main(["train", *config]) == 0
    with site.store() as store:
        model = Model.load(store.model_path(store.deployments()[NAME].active))
    name = "damwatch" if models["damwatch"]["winner"] == "True" else "served"
    members = tomllib.loads(block)["training"]["members"]
    assert (
        list(model.ensemble.members) == members == json.loads(models[name]["settings"])["members"]
    )
    reported = [float(row[name]) for row in table(out / "predictions.csv").values()]
    assert model.predict(model.factors.at(record.measured, record.history.times)) == pytest.approx(
        reported, abs=1e-6
    )


def study_record(site):
    with site.store() as store:
        return stored(site.settings, store, NAME, 0.8)


def test_a_stored_instrument_is_studied_with_its_offsets_and_exclusions(site):
    before, signed = study_record(site).history, {"who": "engineer", "reason": "works", "now": 0}
    with site.store() as store:
        store.add_offset(Offset(NAME, before.times[10], 2.0), **signed)
        store.add_exclusion(Exclusion(NAME, before.times[0], before.times[9]), **signed)
    after = study_record(site)
    assert after.history.values == pytest.approx(before.values[10:] + 2)
    assert "Readings left out as excluded or in alarm: 10." in after.notes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give FILE with --target and its loads"),
        ([XIAOLANGDI, *COLUMNS[:4]], "name a load"),
        ([XIAOLANGDI, "--instrument", NAME], "or else --instrument alone"),
        (["absent.csv", *COLUMNS], "absent.csv"),
        ([XIAOLANGDI, *COLUMNS, "--time", "day"], "not both"),
        ([XIAOLANGDI, *COLUMNS, "--temperature", "air"], "air"),
        ([XIAOLANGDI, *COLUMNS, "--temperature", "Level_m"], "a column of its own"),
        ([XIAOLANGDI, *COLUMNS, "--split", "80"], "--split is a share"),
        ([XIAOLANGDI, *COLUMNS, "--budget", "nan"], "--budget is above 0"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(arguments, cause, tmp_path, capsys):
    assert main(["study", *map(str, arguments), "--out", str(tmp_path / "out")]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
