"""One set of checks for every learner and combiner, and then what is particular to each."""

import io
import json
import subprocess
import sys
from functools import cache
from typing import get_args

import numpy as np
import pytest
import torch
from scipy.optimize import approx_fprime
from sklearn.svm import SVR

from damwatch.config.training import Combiner, Member
from damwatch.demo.simulate import simulate
from damwatch.model.batch import side_by_side
from damwatch.model.factors import columns, factors
from damwatch.model.learners import COMBINERS, LEARNERS, named, networks
from damwatch.model.learners.shallow import mexican_hat, morlet
from damwatch.model.learners.timeline import timeline
from damwatch.records import DAY
from damwatch.training.folds import rmse
from damwatch.training.history import Archive

every = pytest.mark.parametrize("name", [*LEARNERS, *COMBINERS])
PAST, NEXT = slice(0, 400), slice(400, None)


@cache
def task(combining):
    """Columns, rows and readings: a dam's factors, or three members' opinions, the first poor."""
    simulation = simulate(4, every=3 * DAY, stations=1)
    readings = simulation.readings()
    history = Archive(simulation.dam, readings).record("PL13-1", readings)
    y = history.values
    if combining:
        errors = np.random.default_rng(0).normal(size=(len(y), 3)) * [3, 0.5, 1]
        return ("a", "b", "c"), y[:, None] + errors, y
    return columns(history.loads), factors(history.loads, history.times), y


def fresh(name, settings=None, seed=0):
    names, x, y = task(name in COMBINERS)
    return named(name)(names, settings, seed), x.copy(), y.copy()


@cache
def fitted(name):
    learner, x, y = fresh(name)
    return learner.fit(x[PAST], y[PAST]), x[NEXT], y[NEXT]


@every
def test_it_predicts_what_it_has_not_seen(name):
    learner, x, y = fitted(name)
    naive = x[:, 0] if name in COMBINERS else y.mean()
    assert rmse(y - learner.predict(x)) < 0.5 * rmse(y - naive)


@every
def test_the_same_seed_gives_the_same_model_and_leaves_the_input_alone(name):
    learner, x, y = fresh(name)
    again = learner.fit(x[PAST], y[PAST]).predict(x[NEXT])
    assert np.array_equal(again, fitted(name)[0].predict(x[NEXT]))
    assert np.array_equal(x, fresh(name)[1])
    assert np.array_equal(y, fresh(name)[2])


@pytest.mark.parametrize("name", ["rf", "bilstm", "bigru", "wnn", "bp", "mlp"])
def test_another_seed_gives_another_model(name):
    learner, x, y = fresh(name, seed=1)
    other = learner.fit(x[PAST], y[PAST]).predict(x[NEXT])
    assert not np.allclose(other, fitted(name)[0].predict(x[NEXT]))


@every
def test_the_value_of_a_row_does_not_depend_on_its_batch(name):
    learner, x, _ = fitted(name)
    alone = np.concatenate([learner.predict(row[None]) for row in x[:20]])
    crowd = learner.predict(np.tile(x[:20], (30, 1))[::-1])[::-1]
    assert crowd == pytest.approx(np.tile(alone, 30), abs=1e-9, rel=0)


@every
@pytest.mark.parametrize("rows", [1, 3])
def test_side_by_side_each_says_what_it_says_alone(name, rows):
    first, x, y = fitted(name)
    corner = {key: span.value(1.0) for key, span in first.space.items()}
    alike, unlike = (fresh(name, own, seed=1)[0].fit(x, 2 * y) for own in ({}, corner))
    learners, own_rows = [first, unlike, alike] * 25, np.resize(x, (75, rows, x.shape[1]))
    alone = [learner.predict(own) for learner, own in zip(learners, own_rows, strict=True)]
    np.testing.assert_allclose(side_by_side(learners, own_rows), alone, atol=1e-9, rtol=0)


@pytest.mark.parametrize("name", ["bigru", "bilstm", "mlp"])
def test_a_network_predicts_as_torch_does(name):
    learner, x, _ = fitted(name)
    if name == "mlp":
        theirs = networks.perceptron(3, 8)
    else:
        theirs = networks.Bidirectional(learner.cell, timeline(learner.columns), 8, 0.1)
    saved = {key: torch.tensor(learner.weights[f"net.{key}"]) for key in theirs.state_dict()}
    theirs.load_state_dict(saved)
    scores = learner.scores(x)
    expected = theirs.double().eval()(torch.tensor(scores)).detach()[:, 0]
    np.testing.assert_allclose(learner.recall(scores), expected, atol=1e-12)


@every
def test_saved_settings_and_weights_give_equal_predictions(name):
    learner, x, _ = fitted(name)
    file = io.BytesIO()
    np.savez(file, **learner.weights)
    loaded, _, _ = fresh(name, json.loads(json.dumps(learner.settings)), seed=7)
    loaded.weights = dict(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
    assert np.array_equal(loaded.predict(x), learner.predict(x))


@every
def test_a_change_of_unit_changes_only_the_unit(name):
    learner, x, y = fresh(name)
    x *= 1024 if name in COMBINERS else 1
    scaled = learner.fit(x[PAST], 1024 * y[PAST]).predict(x[NEXT]) / 1024
    model, rows, readings = fitted(name)
    assert scaled == pytest.approx(model.predict(rows), abs=0.02 * readings.std())


@every
def test_a_few_equal_readings_and_a_constant_column_give_that_reading(name):
    learner, x, _ = fresh(name)
    x[:, slice(None) if name in COMBINERS else -1] = 5.0
    assert learner.fit(x[:12], np.full(12, 5.0)).predict(x[:12]) == pytest.approx(5, abs=0.2)


@every
def test_the_defaults_lie_in_the_search_space_and_its_corners_can_be_fitted(name):
    kind = named(name)
    for key, span in kind.space.items():
        assert span.value(span.position(kind.defaults[key])) == kind.defaults[key]
    for corner in 0.0, 1.0:
        learner, x, y = fresh(name, {key: span.value(corner) for key, span in kind.space.items()})
        assert np.isfinite(learner.fit(x[:60], y[:60]).predict(x[NEXT])).all()


@pytest.mark.parametrize("name", COMBINERS)
def test_a_combiner_follows_its_members_past_anything_in_training(name):
    learner, x, _ = fitted(name)
    assert learner.predict(x + 512) - 512 == pytest.approx(learner.predict(x), abs=1e-6)


def test_the_settings_can_name_every_learner_and_combiner():
    assert {"hst", *get_args(Member)} == set(LEARNERS)
    assert set(get_args(Combiner)) == set(COMBINERS)


def test_the_daemon_imports_no_learners_library_until_a_model_needs_it():
    code = "import sys, damwatch.daemon.service, damwatch.training.fit; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"lightgbm", "dtaidistance", "torch", "damwatch.study"} & set(loaded)


def test_stepwise_keeps_the_true_factors_with_their_least_squares_slopes():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 6))
    y = x[:, 0] + x[:, 1] + rng.normal(0, 0.1, 300)
    x[:, 2] = x[:, 0] + x[:, 1] + rng.normal(0, 0.5, 300)  # enters first, and must leave
    x[:, 3] = 2 * x[:, 0]
    learner = named("stepwise")("abcdef", {"alpha": 0.001}).fit(x, y)
    assert learner.kept == ["a", "b"]
    true = np.c_[np.ones(300), x[:, :2]]
    assert learner.predict(x) == pytest.approx(true @ np.linalg.lstsq(true, y)[0])


def test_svr_predicts_as_scikit_learn_does():
    learner, x, y = fresh("svr", {"C": 3, "gamma": 0.5, "epsilon": 0.1})
    scores = learner.fit(x, y).scores(x)
    theirs = SVR(C=3, gamma=0.5 / x.shape[1], epsilon=0.1).fit(scores, (y - y.mean()) / y.std())
    assert learner.predict(x) == pytest.approx(theirs.predict(scores) * y.std() + y.mean())


def test_under_time_warping_a_flood_that_came_a_step_earlier_is_the_nearest():
    learner = named("knn")([*(f"level_{days}d" for days in range(5)), "season"])
    learner.weights = {"rows": np.array([[0, 0, 3, 0, 0, 0], [0, 1, 1, 1, 0, 2]], float)}
    apart = learner.distances(np.array([[0, 3, 0, 0, 0, 0]], float))
    assert apart[0] == pytest.approx([0, (4 + 1 + 1 + 2**2) ** 0.5])


def test_a_timeline_runs_from_the_oldest_level_and_repeats_what_has_no_past():
    names = ["season", "level_0d", "level_8d", "temperature_0d", "temperature_8d"]
    assert timeline(names) == [[0, 2, 4], [0, 1, 3]]


def test_the_wavelets_cross_zero_where_their_formulas_do():
    assert morlet(np.array([0, np.pi / 3.5]))[0] == pytest.approx([1, 0])
    assert mexican_hat(np.array([0, 1, 2]))[0] == pytest.approx([1, 0, -3 * np.exp(-2)])


@pytest.mark.parametrize("wavelet", ["morlet", "mexican_hat"])
def test_the_wavelet_network_has_the_right_gradient_and_learns_its_scales(wavelet):
    rng = np.random.default_rng(0)
    x, y, flat = rng.normal(size=(30, 2)), rng.normal(size=30), rng.normal(0, 0.5, 5 * 3 + 1)
    learner = named("wnn")("ab", {"units": 3, "wavelet": wavelet})
    numeric = approx_fprime(flat, lambda at: learner.loss(at, x, y)[0])
    assert learner.loss(flat, x, y)[1] == pytest.approx(numeric, abs=1e-4)
    assert learner.fit(x, y).weights["units"][-2].all()


def test_the_baseline_network_has_no_scale_to_learn():
    assert not fitted("bp")[0].weights["units"][-2].any()


def test_soft_voting_weighs_by_the_inverse_of_the_squared_error():
    learner = named("vote")("ab").fit(np.array([[1.0, 2], [-1, -2]]), np.zeros(2))
    assert learner.weights["shares"] == pytest.approx([0.8, 0.2])


def test_bayesian_averaging_finds_how_often_each_member_is_the_right_one():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 5, (1000, 3))
    y = np.r_[x[:700, 0], x[700:, 1]] + rng.normal(0, 0.1, 1000)
    shares = named("bma")("abc").fit(x, y).weights["shares"]
    assert shares == pytest.approx([0.7, 0.3, 0], abs=0.02)
