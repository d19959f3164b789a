import numpy as np
import pytest

from damwatch.loads.series import LAG_DAYS, LoadSeries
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
    turn = 2 * np.pi * DAY / YEAR * np.array(LAG_DAYS["temperature"])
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
