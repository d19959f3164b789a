from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from damwatch.model.learners import named
from damwatch.study import presets
from damwatch.study.combining import select
from damwatch.study.importance import importance
from damwatch.study.results import metrics
from damwatch.study.screening import spearman
from damwatch.study.tuning import tune
from damwatch.study.validation import Entry, Single
from damwatch.study.workflow import Study
from tests.study.kit import prepared


@cache
def validation():
    return Study(prepared(), budget=0.4).validation


def chosen(**errors):
    y, entries = validation().history.values, []
    for name, error in errors.items():
        forward, fitted = y + error, Single(None, [])
        score = validation().score(forward)
        entries.append(Entry(name, "learner", "", fitted, forward=forward, validation=score))
    return [member.name for member in select(validation(), entries).members]


def noise():
    return np.random.default_rng(0).normal(size=(4, len(validation().history.values)))


def test_members_are_accurate_and_err_differently():
    a, b, c, _ = noise()
    assert chosen(twin=1.1 * a, other=1.5 * b, best=a, poor=3 * c) == ["best", "other"]


def test_there_are_two_members_at_least_and_three_at_most():
    a, b, c, d = noise()
    assert chosen(best=a, twin=1.1 * a, poor=3 * b) == ["best", "twin"]
    assert chosen(a=a, b=1.2 * b, c=1.4 * c, d=1.6 * d) == ["a", "b", "c"]


def test_a_combiner_is_validated_on_blocks_after_those_that_taught_it():
    own, last = validation(), validation().folds[-1].next
    opinions = (own.history.values + noise()[:2]).T[own.folds[0].next.start :]
    values = own.history.values.copy()
    values[last] = opinions[last.start - last.stop :, 0]
    other = replace(own, history=replace(own.history, values=values))
    assert np.array_equal(*(one.combined("linear", "ab", opinions) for one in (own, other)))


def test_random_search_gets_as_many_evaluations_from_the_same_first_pack():
    entry, tuning = tune(validation(), "svr")
    assert len(tuning.wolves) == len(tuning.chance) == 12
    assert tuning.wolves[:4] == tuning.chance[:4]
    assert tuning.wolves != tuning.chance
    assert entry.validation == min(tuning.wolves) <= min(tuning.by_set.values())


def test_a_budget_beyond_a_small_search_space_tries_each_point_once():
    _, tuning = tune(replace(validation(), budget=3), "hst")
    assert sorted(tuning.wolves) == sorted(tuning.chance)
    assert len(tuning.wolves) == len(named("stepwise").space["alpha"].options)


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("name", presets.CONTENDERS)
def test_each_search_starts_inside_its_ranges(name, paper):
    start, space = presets.search(presets.CONTENDERS[name].learner, 500, paper)
    assert all(span.value(span.position(start[key])) == start[key] for key, span in space.items())


@pytest.mark.parametrize("name", presets.TABLE_1)
def test_the_far_corner_of_the_papers_ranges_can_be_fitted(name):
    start, space = presets.search(name, 20, paper=True)
    settings = start | {key: span.value(1) for key, span in space.items()}
    settings |= {"epochs": 1} if "epochs" in start else {}
    model = validation().fit(name, "ensemble", settings, slice(20))
    assert np.isfinite(model.predict(validation().table.x[:5])).all()


def test_shap_values_of_a_linear_model_are_its_terms():
    table = replace(validation().table, x=validation().table.x[::60])
    reads = table.wavelet(["level", "temperature", "sin_T"])
    model = named("linear")("abc")
    model.weights = {"shares": np.array([50.0, -1, 0])}
    found = importance(Single(model, reads), table, np.arange(len(table.x)), 0)
    x = table.x[:, reads]
    assert found.factors == ["level", "temperature", "sin_T"]
    assert found.shares == pytest.approx((x - x.mean(0)) * [50, -1, 0], abs=1e-9)


def test_the_metrics_are_the_textbook_ones_and_mape_passes_over_a_zero():
    found = metrics(np.array([0.0, 2, 4]), np.array([1.0, 3, 2]))
    assert found == pytest.approx({"rmse": 2**0.5, "mae": 4 / 3, "r2": 0.25, "mape": 50})


def test_a_constant_factor_is_not_significant_and_a_perfect_one_is():
    assert not spearman(np.ones(10), np.arange(10.0)).significant
    assert spearman(np.arange(10.0) ** 3, np.arange(10.0)).significant
