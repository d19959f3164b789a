import numpy as np
import pandas as pd
import pytest

from damwatch.records import PREDICTION_COLUMNS
from damwatch.report import export
from tests.analysis.kit import DRIFT, ODD, QUAKE, STEP, record

PARTS = ["base", "hydrostatic", "thermal", "other", "irreversible"]


def test_the_parts_add_up_and_follow_their_loads(site):
    table = site.exported("--instrument", "crest")
    own = table[table.model == table.parts_model]
    assert len(own) > 100
    assert own[PARTS].sum(axis=1).to_numpy() == pytest.approx(own.expected, abs=1e-5)
    left = table.observed - table[PARTS[1:4]].sum(axis=1)
    assert table.corrected.to_numpy() == pytest.approx(left, abs=1e-5)
    assert table.hydrostatic.corr(table.level) > 0.95
    assert table.thermal.corr(table.temperature) < -0.3
    assert table.level.tolist() == record().dropna().reservoir.tolist()


def test_the_corrected_reading_does_not_step_where_the_model_changed(site):
    site.run("rebaseline", ODD, "--reason", "a new version")
    record()[-200:].shift(364, "D").to_csv(site.folder / "new.csv")
    before = site.exported("--instrument", ODD)
    site.run("import", site.folder / "new.csv", "--yes")
    table = site.exported("--instrument", ODD)
    assert table.model.nunique() > table.parts_model.nunique() == 1
    assert table.corrected[: len(before)].diff().abs().max() < 1


def test_an_export_is_of_the_instruments_and_the_period_asked_for(site):
    table = site.exported("--instrument", "middle", "--from", "2015-06-01", "--to", "2015-06-30")
    assert set(table.instrument) == {"middle"}
    assert len(table) == len(record().dropna().loc["2015-06"])
    out = "export", "--out", site.folder / "x.csv"
    site.run(*out)
    assert tuple(pd.read_csv(out[-1])) == PREDICTION_COLUMNS
    assert "no instrument PL9" in site.run(*out, "--instrument", "PL9", status=1)
    assert "ends before" in site.run(*out, "--from", "2015-02-01", "--to", "2015-01-01", status=1)


def test_an_export_in_batches_loses_and_repeats_nothing(site, monkeypatch):
    whole = site.exported("--instrument", "crest")
    monkeypatch.setattr(export, "AT_ONCE", 100)
    pd.testing.assert_frame_equal(site.exported("--instrument", "crest"), whole)


def test_an_error_code_is_not_corrected_and_an_absent_load_is_empty(site):
    rows = "time,reservoir,air,crest\n2017-01-01,1868,5,-9999\n2017-03-01,,5,40\n"
    (site.folder / "new.csv").write_text(rows)
    site.run("import", site.folder / "new.csv", "--yes")
    table = site.exported("--instrument", "crest", "--from", "2017-01-01")
    assert table.corrected.isna().tolist()[0]
    assert table.level.isna().tolist() == [False, True]


def test_a_damaged_model_costs_its_parts_and_no_reading(site):
    count = len(site.exported())
    site.store.model_path(site.store.deployments()["crest"].active).write_bytes(b"")
    said = site.run("export", "--parts", "--out", site.folder / "x.csv")
    assert f"Wrote {count:,} readings" in said
    assert "The parts of crest are empty, since it has a model that cannot be used" in said
    for path in "/analysis", "/analysis/instruments/crest":
        assert "cannot be used" in site.get(path)


def test_the_api_gives_the_exported_parts_a_page_at_a_time(site):
    table, path = site.exported("--instrument", "crest"), "/api/instruments/crest/parts"
    first = site.get(path, limit=400)
    rows = first["readings"] + site.get(path, start=first["next"])["readings"]
    for key in "corrected", *PARTS:
        assert [row[key] for row in rows] == pytest.approx(table[key].tolist(), abs=1e-5)
    assert rows[0]["loads"] == {"level": table.level[0], "temperature": table.temperature[0]}
    assert site.get(path, start="2030-01-01")["readings"] == []
    assert site.get("/api/instruments/weir/parts", 400)["detail"] == "weir has no model"
    site.get("/api/instruments/PL9/parts", 404)


def test_the_envelope_rises_with_the_level_and_holds_the_readings(site):
    own = site.get(f"/api/instruments/{ODD}/envelope")
    table = record().dropna().query(f"{own['level'][0]} < reservoir < {own['level'][-1]}")
    lower, upper = (np.interp(table.reservoir, own["level"], own[k]) for k in ("lower", "upper"))
    assert (np.diff(own["median"]) > 0).all()
    assert table.foot.between(lower, upper).mean() > 0.85
    assert (upper - lower).max() < np.ptp(table.foot) / 2


def test_a_line_has_its_shape_on_each_date_and_names_what_is_missing(site):
    before, after, none = site.get("/api/lines", date=["2015-06-01", "2016-06-01", "2030-01-01"])
    assert [each["instrument"] for each in before["stations"]] == [ODD, "middle", "crest"]
    moved = [
        b["corrected"] - a["corrected"]
        for a, b in zip(before["stations"], after["stations"], strict=True)
    ]
    assert moved == pytest.approx([0, STEP, DRIFT], abs=1.2)
    assert (none["stations"], len(none["missing"])) == ([], 3)
    page = site.get("/analysis/lines", date=[QUAKE, "", "2016-06-01", "2030-01-01"])
    assert page.count('class="chart"') == 2
    assert "No valid reading near 2030-01-01" in page
    site.get("/analysis/lines", 404, line="B")


@pytest.mark.parametrize(
    ("name", "query", "charts"),
    [
        ("crest", {}, 3),
        (ODD, {"end": "2010-03-01"}, 2),
        ("crest", {"start": "2030-01-01"}, 0),
        ("weir", {}, 0),
    ],
)
def test_an_instruments_page_has_the_charts_that_its_record_allows(site, name, query, charts):
    page = site.get(f"/analysis/instruments/{name}", **query)
    assert page.count('class="chart"') == charts
    assert ODD not in page


def test_each_analysis_opens_with_no_question(site):
    assert site.get("/analysis/lines").count('class="chart"') == 2
    assert "A date alone will do" in site.get("/analysis/before-after")
