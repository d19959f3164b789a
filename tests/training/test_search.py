import numpy as np
import pytest

from damwatch.model.learners.hst import Hst
from damwatch.model.space import Linear
from damwatch.records import YEAR
from damwatch.training.fit import Fitting
from damwatch.training.search import Search, of_terms, tune
from tests.rig import QUICK, history

LINE = Search({"at": 0.0}, {"at": Linear(0, 30)}, 60)


def found(search, errors):
    return [leader["at"] for leader in tune(search, errors, budget=1, seed=0).leaders]


def valley(point):
    return [1 + abs(point["at"] - 18)] * 4


def test_the_leaders_are_the_three_best_points():
    best, *others = found(LINE, valley)
    assert (best, sorted(others)) == (18, [17, 19])


def test_a_damped_search_goes_only_part_of_the_way():
    assert found(LINE._replace(step=2 / 3), valley)[0] == 12


def test_no_point_leads_unless_it_beats_the_defaults_by_enough_and_in_enough_folds():
    def lucky(point):
        return [1.01, 1.01, 1.01, 0.1] if point["at"] else [1] * 4

    assert found(LINE, lucky)
    assert not found(LINE._replace(folds_won=0.5), lucky)
    assert not found(LINE._replace(convincing=0.5), lucky)
    assert not found(LINE, lambda point: [1 + point["at"]])


def test_a_short_record_keeps_the_default_terms():
    assert tune(of_terms(2 * YEAR), pytest.fail, budget=1, seed=0) == ([], [])


def test_a_blend_predicts_the_weighted_mean_of_its_fits():
    own = Fitting(history(), QUICK)
    changes = [{"slow": 0.05}, {"harmonics": False}, {"heat_days": 40, "fast": 1}]
    later = own.x + np.eye(len(own.columns))[0] * 3

    def values(settings):
        return Hst(own.columns, settings).fit(own.x, own.y).predict(later)

    others = np.mean([values(change) for change in changes], axis=0)
    assert np.abs(others - values({})).max() > 0.01
    assert values({"blend": changes}) == pytest.approx((values({}) + others) / 2)
