"""Tune, fit and calibrate one instrument's ensemble."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from threadpoolctl import threadpool_limits

from damwatch.config.training import Training
from damwatch.model import Array
from damwatch.model.ensemble import Ensemble, Start, inputs, member
from damwatch.model.factors import columns, factors
from damwatch.model.learners import named
from damwatch.model.learners.hst import Hst
from damwatch.model.version import Model, Record
from damwatch.training.calibrate import calibrate
from damwatch.training.folds import Fold, forward, out_of_fold, rmse, scattered
from damwatch.training.gwo import Point, minimise
from damwatch.training.history import History

TUNING_FOLDS, STACKING_FOLDS = 4, 8
REGRESSION_EVALUATIONS, MEMBER_EVALUATIONS = 40, 8
WARM_SHARE = 0.25  # of those evaluations, when the search starts from an earlier model's settings
MOST_ROWS, BACKGROUND_ROWS = 2000, 24
SPIKE = 6.0  # deviations
# Folds are few and their errors persist, so a small lead in validation is mostly luck.
CONVINCING = 0.9
FEWEST_TO_STACK = 100  # out-of-fold rows, before any combiner but the first may win


class Tuned(NamedTuple):
    settings: dict[str, Any]
    losses: list[float]


def fit(history: History, training: Training, earlier: Record | None = None) -> Model:
    """Raises `TooLittleHistory`. `earlier` gives the search its start, and its accepted shifts."""
    with threadpool_limits(1):  # one thread gives one result, on any machine
        return _Fitting(history.trainable(), training, earlier).model()


class _Fitting:
    def __init__(self, history: History, training: Training, earlier: Record | None) -> None:
        self.history, self.training, self.earlier = history, training, earlier
        self.rng = np.random.default_rng(training.seed)
        self.shifts = earlier.shifts if earlier else []
        rows = _thinned(len(history.times), self.rng)
        self.times = history.times[rows]
        self.y = history.less(self.shifts).values[rows]
        self.columns, self.x = columns(history.loads), factors(history.loads, self.times)
        sound = ~_spikes(self.y - Hst(self.columns).fit(self.x, self.y).predict(self.x))
        self.times, self.x, self.y = self.times[sound], self.x[sound], self.y[sound]

    def model(self) -> Model:
        tuned = self._tune_all()
        settings = {name: found.settings for name, found in tuned.items()}
        folds = forward(self.times, STACKING_FOLDS)
        rounds = [self._opinions(settings, fold) for fold in folds]
        opinions, variances = map(np.concatenate, zip(*rounds, strict=True))
        truth = self.y[folds[0].next.start :]
        combiner, scores, combined = self._stack(list(settings), opinions, truth)

        start = Start.fit(self.columns, settings["hst"], self.x, self.y)
        fitted = named(combiner)(list(settings), seed=self.training.seed).fit(opinions, truth)
        ensemble = Ensemble(start.regression, self._members(settings, start), fitted)
        shares = named("linear")(list(settings)).fit(opinions, truth).weights["shares"]
        history = self.history
        record = Record(
            instrument=history.instrument,
            trained_from=float(history.times[0]),
            trained_until=float(history.times[-1]),
            last_value=float(history.values[-1]),
            readings=len(history.times),
            loads=list(history.loads),
            seed=self.training.seed,
            settings=settings,
            combiner=combiner,
            scores=scores,
            weights=dict(zip(settings, shares.tolist(), strict=True)),
            search={name: found.losses for name, found in tuned.items()},
            shifts=self.shifts,
        )
        calibration = calibrate(ensemble, history, self.times, self.y, folds, (combined, variances))
        return Model(record, ensemble, calibration, self.x[scattered(len(self.x), BACKGROUND_ROWS)])

    def _tune_all(self) -> dict[str, Tuned]:
        x, y, folds = self.x, self.y, forward(self.times, TUNING_FOLDS)

        def regression(point: Point, fold: Fold) -> Array:
            return Hst(self.columns, point).fit(x[fold.past], y[fold.past]).predict(x[fold.next])

        tuned = {"hst": self._tune("hst", REGRESSION_EVALUATIONS, folds, regression)}
        folds = folds[-2:]  # the other members are slower, and want the longer records
        starts = {
            fold.past.stop: Start.fit(
                self.columns, tuned["hst"].settings, x[fold.past], y[fold.past]
            )
            for fold in folds
        }
        for name in self.training.members:

            def corrected(point: Point, fold: Fold, name: str = name) -> Array:
                start = starts[fold.past.stop]
                learner = self._members({name: point}, start)[name]
                value = start.regression.predict(x[fold.next])
                return value + learner.predict(inputs(x[fold.next], value))

            tuned[name] = self._tune(name, MEMBER_EVALUATIONS, folds, corrected)
        return tuned

    def _tune(
        self, name: str, evaluations: int, folds: list[Fold], predict: Callable[..., Array]
    ) -> Tuned:
        kind = named(name)
        firsts = ({**kind.defaults, **rival} for rival in ({}, *kind.rivals))
        starts = [{key: first[key] for key in kind.space} for first in firsts]
        if self.earlier and name in self.earlier.settings:
            starts.append({key: self.earlier.settings[name][key] for key in kind.space})
            evaluations = round(evaluations * WARM_SHARE)
        by_fold: list[Array] = []

        def loss(point: Point) -> float:
            errors = [np.abs(self.y[fold.next] - predict(point, fold)).mean() for fold in folds]
            by_fold.append(np.array(errors) + 1e-12)
            # A geometric mean, or the fold with the least history would decide alone.
            return float(np.exp(np.log(by_fold[-1]).mean()))

        budget = max(len(starts), round(evaluations * self.training.budget))
        trials = minimise(loss, kind.space, budget, self.training.seed, starts)
        usual = trials[0]
        convincing = [
            trial
            for trial, errors in zip(trials, by_fold, strict=True)
            if trial.loss < CONVINCING * usual.loss and (errors < by_fold[0]).all()
        ]
        best = min(convincing, key=lambda trial: trial.loss, default=usual)
        return Tuned({**kind.defaults, **best.point}, [trial.loss for trial in trials])

    def _members(self, settings: Mapping[str, Point], start: Start) -> dict[str, Any]:
        seed = self.training.seed
        return {
            name: member(name, self.columns, own, seed).fit(start.rows, start.left)
            for name, own in settings.items()
            if name != "hst"
        }

    def _opinions(self, settings: Mapping[str, Point], fold: Fold) -> tuple[Array, Array]:
        """What each member, fitted on a fold's past, says of what came next; and its variance."""
        start = Start.fit(self.columns, settings["hst"], self.x[fold.past], self.y[fold.past])
        value, variance = start.regression.estimate(self.x[fold.next])
        rows = inputs(self.x[fold.next], value)
        others = [learner.predict(rows) for learner in self._members(settings, start).values()]
        return value[:, None] + np.column_stack([0 * value, *others]), variance

    def _stack(
        self, names: list[str], opinions: Array, truth: Array
    ) -> tuple[str, dict[str, float], Array]:
        """The combiner to use, everyone's score on the same rows, and its forward values."""
        folds = forward(self.times[-len(truth) :], TUNING_FOLDS)
        first = folds[0].next.start
        said = dict(zip(names, opinions[first:].T, strict=True))
        for name in self.training.combiners:

            def combine(fold: Fold, name: str = name) -> Array:
                combiner = named(name)(names, seed=self.training.seed)
                combiner.fit(opinions[fold.past], truth[fold.past])
                return combiner.predict(opinions[fold.next])

            said[name] = out_of_fold(folds, combine)
        scores = {name: rmse(truth[first:] - values) for name, values in said.items()}
        usual, best = (
            self.training.combiners[0],
            min(self.training.combiners, key=scores.__getitem__),
        )
        convincing = len(truth) >= FEWEST_TO_STACK and scores[best] < CONVINCING * scores[usual]
        chosen = best if convincing else usual
        return chosen, scores, np.r_[opinions[:first, 0], said[chosen]]


def _spikes(residuals: Array) -> np.ndarray:
    """Lone readings far from those on either side. They would teach the band to expect them."""
    scatter = 1.4826 * np.median(np.abs(residuals - np.median(residuals)))
    lone = np.abs(residuals - median_filter(residuals, 3, mode="mirror"))
    return lone > max(SPIKE * scatter, np.quantile(lone, 0.95))


def _thinned(count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `MOST_ROWS` rows, in pairs, so that how readings follow each other still shows."""
    if count <= MOST_ROWS:
        return np.arange(count)
    edges = np.linspace(0, count - 1, MOST_ROWS // 2 + 1).astype(int)
    firsts = rng.integers(edges[:-1], edges[1:])
    return np.unique(np.r_[0, firsts, firsts + 1, count - 1])
