import numpy as np
import pytest

from damwatch.model.noise import KalmanFilter, Noise, whiten
from damwatch.records import DAY, YEAR


@pytest.mark.parametrize("noise", [Noise(1, 6, 12, 10, 700), Noise(1e-4, 3, 1e-4, 1, 60)])
def test_whitening_is_the_kalman_filter_at_any_spacing(noise):
    rng, tracker = np.random.default_rng(0), KalmanFilter()
    times, values = rng.choice([1, 600, DAY, 100 * YEAR], 200).cumsum(), rng.normal(size=200)
    stepwise = []
    for time, value in zip(times, values, strict=True):
        expected, variance = tracker.advance(noise, time)
        tracker.learn(value - expected, variance)
        stepwise.append([(value - expected) / variance**0.5, variance, tracker.slow])
    found = whiten(noise, times, values[:, None])
    np.testing.assert_allclose(np.c_[found.rows, found.variances, found.slow], stepwise, atol=1e-5)
    assert found.slow_variance == pytest.approx(tracker.slow_variance, rel=1e-5)
