import numpy as np
import pytest

from damwatch.model.calibration import SETTLING, band_variance


def test_the_band_widens_quickly_at_first_then_slowly_and_at_most_threefold():
    years = np.array([0, SETTLING, 10, 1000])
    found = band_variance(np.array([2, 3, 0.5]), np.ones(4), 1, years, years)
    assert found == pytest.approx([4, 4 + 3 * (1 - 1 / np.e) + 0.5 * SETTLING, 12, 36])


def test_early_in_training_the_band_has_settled_and_has_not_grown():
    assert band_variance(np.array([2, 3, 0.5]), 1, 1, 0, 10) == pytest.approx(7)
