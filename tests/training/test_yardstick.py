import numpy as np
import pytest

from damwatch.model.classic import ClassicHst
from damwatch.records import DAY, YEAR
from damwatch.training.folds import forward
from damwatch.training.yardstick import yardstick

TIMES = 1e9 + 7 * DAY * np.arange(400)
LEVEL = np.random.default_rng(0).uniform(1800, 1880, 400)
SEASON = 3 * np.sin(2 * np.pi * TIMES / YEAR + 1) + (TIMES - TIMES[0]) / YEAR


def test_it_predicts_a_dam_of_its_own_form_and_is_scored_on_the_future_alone():
    y, folds = 1e-4 * (LEVEL - 1790) ** 3 + SEASON, forward(TIMES, 4)
    found = yardstick(["level_0d"], TIMES, LEVEL[:, None], y, folds)
    assert ClassicHst(**found["fit"]).predict(TIMES, LEVEL) == pytest.approx(y)
    assert found["error"] < 1e-6
    y[folds[-1].next] += 2  # no fit has seen this quarter of the scored readings
    assert yardstick(["level_0d"], TIMES, LEVEL[:, None], y, folds)["error"] == pytest.approx(1)


def test_with_no_level_it_has_the_season_and_time():
    assert ClassicHst.fit(TIMES, None, SEASON).predict(TIMES, None) == pytest.approx(SEASON)
