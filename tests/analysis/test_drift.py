import re
from datetime import UTC

import numpy as np
import pytest

from damwatch.analysis.drift import drift
from damwatch.dam import Instrument
from damwatch.records import DAY, HOUR, YEAR
from damwatch.report import analysis_words
from tests.analysis.kit import DRIFT, ODD, QUAKE, STEP, WEATHER

WEEKLY = np.arange(0, 8 * YEAR, 7 * DAY)
YEARS = WEEKLY / YEAR


def of(values, times=WEEKLY, breaks=(), scatter=0.2, seed=0):
    noise = np.random.default_rng(seed).normal(0, scatter, len(times))
    return drift(times, values + noise, 20 * np.sin(times / (0.23 * YEAR)), breaks)


def holds(estimate, truth, within):
    return truth - within < estimate.lower < truth < estimate.upper < truth + within


def test_a_steady_drift_has_its_rate_and_no_pace():
    found = of(0.8 * YEARS)
    assert holds(found.rate, 0.8, 0.1)
    assert (found.rate.sign, found.pace, found.steps) == (1, None, [])
    assert found.at(WEEKLY) == pytest.approx(0.8 * YEARS, abs=0.1)


def test_slow_noise_is_seldom_taken_for_a_drift():
    """A line fitted as if the readings were independent would claim one in nine of ten."""
    walks = np.random.default_rng(1).normal(0, 0.1, (80, len(WEEKLY))).cumsum(1)
    assert sum(of(walk, seed=seed).rate.sign != 0 for seed, walk in enumerate(walks)) <= 0.15 * 80


@pytest.mark.parametrize(
    ("earlier", "later", "pace"),
    [(2, 0.3, "slowing"), (-0.3, -2, "speeding up"), (0, 2, "speeding up"), (1, -1, "reversed")],
)
def test_the_two_halves_give_the_pace(earlier, later, pace):
    found = of(np.where(YEARS < 4, earlier, later) * (YEARS - 4))
    assert found.pace == pace
    assert holds(found.later, later, 0.3)


def test_neither_spikes_nor_a_spell_of_dense_wild_readings_pull_it():
    times = np.sort(np.r_[WEEKLY, np.arange(7.5 * YEAR, 7.55 * YEAR, HOUR)])
    values = 0.8 * times / YEAR + 30 * ((times >= 7.5 * YEAR) & (times < 7.55 * YEAR))
    values[::50] = 999
    assert holds(of(values, times).rate, 0.8, 0.15)


def test_a_step_is_dated_and_is_no_drift():
    found = of(5.0 * (WEEKLY[300] <= WEEKLY))
    ((time, size),) = found.steps
    assert (time, found.rate.sign, holds(size, 5, 0.6)) == (WEEKLY[300], 0, True)
    said = analysis_words.drift_details(found, Instrument(unit="m"), UTC)[-1]
    assert re.search(r"its last year lies (4\.9|5\.0)\d* m higher than its first", said)


def test_an_offset_that_is_a_little_wrong_is_no_drift():
    assert holds(of(0.3 * (YEARS > 4), breaks=[4 * YEAR, -YEAR, 99 * YEAR]).rate, 0, 0.15)


def test_what_the_model_missed_of_the_seasons_is_no_drift():
    times = WEEKLY[:130]
    assert holds(of(3 * np.sin(2 * np.pi * times / YEAR), times).rate, 0, 0.6)


@pytest.mark.parametrize("times", [WEEKLY[:0], WEEKLY[:100], WEEKLY[::40], np.r_[0, WEEKLY[300:]]])
def test_a_short_or_sparse_record_has_none(times):
    assert of(times / YEAR, times) is None


def test_readings_that_never_change_have_no_drift():
    assert drift(WEEKLY, 0 * WEEKLY + 5, 0 * WEEKLY).rate.sign == 0


def test_yearly_readings_that_cannot_show_a_season_still_give_a_rate():
    times = np.arange(30) * YEAR
    assert holds(of(0.5 * times / YEAR, times).rate, 0.5, 0.1)


def test_the_command_finds_the_drift_and_the_step_of_a_simulated_dam(site):
    found = {each["instrument"]: each for each in site.listed("drift")}
    for name, truth in ("crest", DRIFT), ("middle", 0), (ODD, 0):
        rate = found[name]["rate"]
        assert rate["lower"] < truth < rate["upper"]
        assert rate["sign"] == np.sign(truth)
    (step,) = found["middle"]["steps"]
    assert QUAKE <= step["time"] < "2015-06-16"
    assert step["size"]["value"] == pytest.approx(STEP, abs=WEATHER)
    assert found["weir"]["summary"] == "Unknown, since it has no model."


def test_the_command_the_api_the_pages_and_the_report_give_one_figure(site):
    (own,) = site.listed("drift", "--instrument", "crest")
    assert site.get("/api/instruments/crest/drift") == own
    figure = own["summary"].partition(" From")[0].rstrip(".")
    assert "mm a year (95% interval +" in figure
    pages = "/analysis", "/analysis/instruments/crest", "/instruments/crest"
    for text in site.run("drift"), *map(site.get, pages), *site.report("--year", 2016):
        assert figure in text
    assert figure in site.get("/instruments/crest", span="quarter")


def test_a_drift_up_to_a_date_knows_nothing_later(site):
    assert "too short a record" in site.run("drift", "--instrument", "crest", "--to", "2011-06-01")
    assert site.get("/api/instruments/middle/drift", end="2015-01-01")["steps"] == []


def test_a_page_does_not_remember_an_answer_that_an_amendment_has_changed(site):
    (raw,) = site.get("/api/instruments/middle/drift")["steps"]
    site.run("offset", "middle", "--since", QUAKE, "--amount", -STEP, "--reason", "new", "--yes")
    (offset,) = site.get("/api/instruments/middle/drift")["steps"]
    assert offset["size"]["value"] == pytest.approx(raw["size"]["value"] - STEP, abs=0.1)
