import numpy as np
import pytest

from damwatch.loads import KINDS
from damwatch.loads.series import LoadSeries
from damwatch.model.factors import columns, factors
from damwatch.records import DAY, HOUR, YEAR


def load(name, times, values):
    made = LoadSeries(name)
    for time, value in zip(times, values, strict=True):
        made.append(time, value)
    return made


def seasons(times):
    return 10 + 8 * np.sin(2 * np.pi * times / YEAR)


@pytest.mark.parametrize("every", [HOUR, DAY, 7 * DAY])
def test_lags_match_the_exact_response_to_the_seasons_at_any_reading_rate(every):
    times = np.arange(0, 3 * YEAR, every)
    lags = load("temperature", times, seasons(times)).at(times)[:, 1:]
    turn = 2 * np.pi * DAY / YEAR * np.array(KINDS["temperature"].lag_days)
    exact = 10 + 8 * np.sin(2 * np.pi * times[:, None] / YEAR - np.arctan(turn)) / np.hypot(1, turn)
    np.testing.assert_allclose(lags[:, -1], exact[:, -1], atol=0.25)  # spun up from the first day
    np.testing.assert_allclose(lags[times > 2 * YEAR], exact[times > 2 * YEAR], atol=0.02)


def test_rain_counts_the_same_by_the_hour_as_by_the_day():
    hours, days, end = np.arange(0, YEAR, HOUR), np.arange(0, YEAR, DAY), np.array([364 * DAY])
    hourly = load("rainfall", hours, np.full(len(hours), 0.1)).at(end)
    daily = load("rainfall", days, np.full(len(days), 2.4)).at(end)
    np.testing.assert_allclose(hourly[0, 3:], daily[0, 3:], rtol=0.04)


def test_factors_know_nothing_of_later_loads():
    times = np.sort(np.random.default_rng(0).uniform(0, 2 * YEAR, 500))
    values, asked = seasons(times), np.array([times[399], (times[399] + times[400]) / 2])
    whole = factors({"level": load("level", times, values)}, asked)
    so_far = factors({"level": load("level", times[:400], values[:400])}, asked)
    np.testing.assert_allclose(whole, so_far, atol=1e-12)
    assert whole.shape[1] == len(columns(["level"]))


def test_a_history_that_grows_sample_by_sample_gives_the_same_lags():
    times = np.arange(0, 400 * DAY, 2 * DAY)
    growing = LoadSeries("level")
    for time in times:
        growing.append(time, seasons(time))
        growing.at(np.array([time]))
    np.testing.assert_allclose(growing.at(times), load("level", times, seasons(times)).at(times))


def test_the_lags_keep_to_the_seasons_through_a_thermometers_outage_and_after_it():
    times = np.arange(0, 4 * YEAR, DAY)
    kept = times[(times < 2.2 * YEAR) | (times > 2.9 * YEAR)]
    whole, growing = load("temperature", times, seasons(times)), LoadSeries("temperature")
    for time in kept:
        growing.append(time, seasons(time))
        growing.at(np.array([time]))
    np.testing.assert_allclose(
        growing.at(times), load("temperature", kept, seasons(kept)).at(times)
    )
    np.testing.assert_allclose(growing.at(times)[:, -4:], whole.at(times)[:, -4:], atol=0.3)


def air(times):
    """The daily cycle is twice as wide in one season as in the opposite one."""
    width = 3 + np.sin(2 * np.pi * times / YEAR)
    return seasons(times) - width * np.cos(2 * np.pi * times / DAY)


@pytest.mark.parametrize(
    "kept",
    [
        pytest.param(lambda days: days % 1 == 0, id="one reading at midnight"),
        pytest.param(lambda days: days % 7 == 0.5, id="one a week at noon"),
        pytest.param(lambda days: days > 812, id="an outage of 12 days"),
        pytest.param(lambda days: days > 900.5, id="an outage of 100 days"),
    ],
)
def test_a_thermometer_that_is_read_less_often_gives_the_lags_that_it_gave_hourly(kept):
    times = np.arange(0, 1100 * DAY, HOUR)
    sparse = times[(times <= 800 * DAY) | kept(times / DAY)]
    hourly, thinned = (load("temperature", at, air(at)) for at in (times, sparse))
    asked = times[times > 800 * DAY][::7]
    np.testing.assert_allclose(thinned.at(asked)[:, -4:], hourly.at(asked)[:, -4:], atol=0.15)
    np.testing.assert_allclose(thinned.at(asked), hourly.at(asked), atol=1.2)


def test_one_hot_day_before_an_outage_does_not_warm_the_whole_outage():
    times = np.arange(0, 3 * YEAR, DAY)
    kept = times[(times <= 800 * DAY) | (times >= 818 * DAY)]
    hot = load("temperature", kept, seasons(kept) + 8 * (kept == 800 * DAY))
    usual, back = load("temperature", times, seasons(times)), np.array([818 * DAY])
    assert 0 < (hot.at(back) - usual.at(back))[0, -1] < 0.25  # a straight line would add 0.5


def test_samples_that_are_taken_back_leave_no_trace_in_the_normals():
    times = np.r_[np.arange(0, 400 * DAY, 3 * HOUR), np.arange(400 * DAY, 500 * DAY, DAY)]
    mended = load("temperature", times, air(times) * np.where(times < 200 * DAY, 1, 3))
    mended.at(times)
    mended.forget_from(200 * DAY)
    for time in times[times >= 200 * DAY]:
        mended.append(time, air(time))
    np.testing.assert_allclose(mended.at(times), load("temperature", times, air(times)).at(times))
