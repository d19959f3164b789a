import hashlib

import numpy as np
import pandas as pd
import pytest

from damwatch.backtesting import Backtest
from damwatch.dam import Dam, Instrument
from tests.rig import MIDDLE, QUICK, TOP, TRAINED, day, model, simulation
from tests.scenario.kit import END, PARTS, command, predicted, table, trained

LOADS, BAND = ["reservoir", "air"], ["expected", "lower", "upper"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def whole(site):
    """Under a year of true loads."""
    return predicted(site, table(1, 365)[LOADS])


def width(found):
    return found.upper - found.lower


def test_it_gives_the_monitors_own_band_and_parts_that_add_up(whole):
    dam = Dam(loads=simulation().dam.loads, instruments={TOP: Instrument()})
    run = Backtest(dam, simulation().readings(end=day(180)), TRAINED, QUICK, {TOP: model()})
    run.run(run.periods(None))
    judged, found = pd.DataFrame(run.verdicts), whole[:180].reset_index()
    sure = judged.quality != "stale_loads"  # the monitor doubts a level that repeats
    assert sure.mean() > 0.9
    np.testing.assert_allclose(found.expected, judged.expected, atol=1e-8)
    np.testing.assert_allclose(found[BAND][sure], judged[BAND][sure], atol=1e-8)
    assert list(found.quality[sure]) == list(judged.quality[sure])
    np.testing.assert_allclose(whole[PARTS].sum(axis=1), whole.expected, atol=1e-10)


def test_it_stores_nothing_and_gives_a_blank_row_where_there_is_no_model(site, capsys):
    def digest():
        return hashlib.sha256((site.folder / "state/damwatch.db").read_bytes()).digest()

    before = digest()
    predicted(site, table(1, 2))
    found = pd.read_csv(site.folder / "out.csv")
    assert list(found) == ["time", "instrument", *BAND, "quality", *PARTS]
    assert list(found.instrument) == [TOP, MIDDLE] * 2
    assert (found.time[0], found.quality[1]) == ("2016-01-01T00:00:00+00:00", "unscored")
    assert found.loc[1, BAND + PARTS].isna().all()
    assert f"Not predicted: {MIDDLE} (it has no model yet" in capsys.readouterr().out
    assert digest() == before


def test_a_file_that_repeats_the_store_keeps_the_stored_loads_between_its_rows(site, whole):
    daily = predicted(site, table(-100, 30)[LOADS])
    weekly = predicted(site, table(-100, 0)[LOADS][::7])
    np.testing.assert_allclose(weekly[BAND], daily.loc[weekly.index, BAND], atol=1e-9)
    np.testing.assert_allclose(daily[BAND][-30:], whole[BAND][:30], atol=1e-9)
    assert set(weekly.quality) == {"fitted"}


def test_a_file_that_differs_from_the_store_replaces_it_from_there_on(site, capsys):
    true = table(-60, -1)[["reservoir"]]
    lower = true.copy()
    lower.iloc[30:] -= 10
    change = predicted(site, lower)[BAND + PARTS] - predicted(site, true)[BAND + PARTS]
    np.testing.assert_allclose(change.expected[:30], 0, atol=1e-9)
    assert (change.hydrostatic[30:] < -4).all()
    assert "replaces the stored reservoir from 2015-11-30" in capsys.readouterr().out


def test_past_years_supply_the_weather_and_the_band_widens_to_hold_the_truth(site, whole, capsys):
    found = predicted(site, table(1, 365)[["reservoir"]])
    assert (
        "give air from 2015-12-31 to 2016-12-30. The record of the last 6 y"
        in capsys.readouterr().out
    )
    assert all("assumed_loads" in each for each in found.quality)
    assert width(found).iloc[0] < 1.05 * width(whole).iloc[0]  # a day's weather does little
    assert (width(found) > 1.1 * width(whole))[60:].mean() > 0.9
    assert table(1, 365)[TOP].between(found.lower, found.upper).mean() > 0.97
    np.testing.assert_allclose(found.hydrostatic, whole.hydrostatic, atol=1e-9)
    np.testing.assert_allclose(found[PARTS].sum(axis=1), found.expected, atol=1e-10)


def test_a_weather_forecast_counts_for_as_long_as_it_lasts(site, whole):
    loads = table(1, 60)[LOADS]
    loads.iloc[10:, 1] = np.nan
    found = predicted(site, loads)
    np.testing.assert_allclose(found[BAND][:10], whole[BAND][:10], atol=1e-9)
    assert list(found.quality) == ["good"] * 10 + ["assumed_loads"] * 50


def test_a_gap_before_the_file_widens_the_band_until_the_dam_forgets_it(site, whole):
    found = predicted(site, table(120, 365)[LOADS])
    assert "assumed_loads" in found.quality.iloc[0]
    assert "assumed_loads" not in found.quality.iloc[-1]
    assert whole.expected[119:].between(found.lower, found.upper).all()
    assert abs(found.expected - whole.expected).iloc[-1] < 0.05 * width(whole).iloc[-1]


def test_two_rows_are_a_straight_line_also_for_a_cold_spell(site):
    daily = table(1, 41)[LOADS]
    daily[:] = np.linspace([1860, -5], [1840, -9], 41)
    blanks = daily.assign(reservoir=daily.reservoir.iloc[[0, -1]])
    wanted = predicted(site, daily)[BAND]
    np.testing.assert_allclose(predicted(site, daily.iloc[[0, -1]])[BAND], wanted.iloc[[0, -1]])
    np.testing.assert_allclose(predicted(site, blanks)[BAND], wanted)


def test_a_level_that_is_held_is_not_taken_for_a_stuck_gauge(site):
    loads = table(1, 200)[LOADS].assign(reservoir=1850.0)
    found = predicted(site, loads)
    assert np.ptp(found.hydrostatic[-20:]) < 0.1
    assert not any("assumed_loads" in each for each in found.quality)


def test_it_says_where_it_extrapolates(site, capsys):
    out = site.folder / "deep.csv"
    assert command(site, "--to-level", 1780, "--over", "20d", "--out", out) == 0
    found = pd.read_csv(out).query("instrument == @TOP")
    levels = np.linspace(table(0, 0).reservoir.item(), 1780, 21)
    _, low, high = model().ranges["level"]
    assert list(found.quality.str.contains("extrap")) == list(levels < low - 0.02 * (high - low))
    said = capsys.readouterr().out
    assert f"the level leaves the range of training, {low:.1f} to {high:.1f} m" in said
    assert "the level moves faster than in training" in said


def test_a_plan_may_lie_ahead_of_the_clock_and_be_laid_out_as_an_import_may(site, capsys):
    plan = site.folder / "plan.txt"
    plan.write_text("Datum;Stau;Note\n01.03.2040;1850,5;a\n02.03.2040;x;b\n13.03.2040;1849,0;c\n")
    options = "--time", "Datum", "--fields", "Stau=reservoir", "--timezone", "+01:00"
    assert command(site, plan, "--out", site.folder / "out.csv", *options) == 0
    times = pd.read_csv(site.folder / "out.csv").time.unique()
    assert list(times) == ["2040-02-29T23:00:00+00:00", "2040-03-12T23:00:00+00:00"]
    assert '"x" is not a number' in capsys.readouterr().out


def test_past_years_supply_the_level_unless_its_column_may_be_misnamed(site, whole, capsys):
    found = predicted(site, table(1, 90)[["air", TOP]])
    assert width(found).iloc[-1] > 3 * width(whole).iloc[89]
    assert whole.expected[:90].between(found.lower, found.upper).all()
    table(1, 9)[LOADS].rename(columns={"reservoir": "lake"}).to_csv(
        plan := site.folder / "plan.csv"
    )
    assert command(site, plan, "--out", site.folder / "out.csv") == 1
    assert 'no value of the level, "reservoir"' in capsys.readouterr().err


def test_a_load_that_is_a_formula_is_given_by_its_input_or_by_itself(site, whole, tmp_path):
    more = 'loads.formulas.reservoir = { formula = "1800 + p / 10", inputs = { p = "gauge" } }'
    other = trained(tmp_path, "")
    plain = 'loads = { level = "reservoir", temperature = "air" }'
    dotted = f'loads.level = "reservoir"\nloads.temperature = "air"\n{more}'
    other.config.write_text(other.config.read_text().replace(plain, dotted))
    loads = table(1, 20)[LOADS]
    raw = loads.assign(gauge=(loads.pop("reservoir") - 1800) * 10)
    for given in raw, table(1, 20)[LOADS]:
        np.testing.assert_allclose(predicted(other, given)[BAND], whole[BAND][:20], atol=1e-8)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--drawdown 5 --over 3d", "name a file to write"),
        ("--drawdown 5 --out OUT", "--over"),
        ("--drawdown 5 --to-level 9 --over 3d --out OUT", "--drawdown or --to-level"),
        ("--drawdown nan --over 3d --out OUT", "as a number"),
        ("--drawdown 5 --over 0d --hold 3d --out OUT", "must take some time"),
        ("--drawdown 5 --over 99y --out OUT", "at most 30 years"),
        ("--drawdown 5 --over 3d --from 2116-01-01 --out OUT", "check its dates"),
        ("--drawdown 5 --over 3d --from 1999-01-01 --out OUT", "no level is stored"),
        ("--drawdown 5 --over 3d --instrument X --out OUT", "there is no instrument X"),
        (f"--drawdown 5 --over 3d --instrument {MIDDLE} --out OUT", "run damwatch train"),
        ("PLAN --drawdown 5 --out OUT", "not both"),
        ("PLAN --out PLAN", "a file of their own"),
        ("PLAN --out OUT", "no value of a load"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(site, tmp_path, capsys, arguments, cause):
    paths = {"OUT": tmp_path / "out.csv", "PLAN": tmp_path / "plan.csv"}
    paths["PLAN"].write_text(text := f"time,reservoir\n{END.date()},-9999\n")
    assert command(site, *(paths.get(each, each) for each in arguments.split())) == 1
    assert cause in capsys.readouterr().err
    assert not paths["OUT"].exists()
    assert paths["PLAN"].read_text() == text
