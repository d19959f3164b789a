"""Tune, fit and calibrate one instrument's ensemble."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from damwatch.config.training import Training
from damwatch.loads.soil import Soil
from damwatch.model import Array
from damwatch.model.ensemble import Ensemble, Start, inputs, member
from damwatch.model.factors import Factors, Loading
from damwatch.model.learners import named
from damwatch.model.learners.hst import Hst
from damwatch.model.version import Model, Record
from damwatch.training.band import evidence
from damwatch.training.calibrate import calibrate
from damwatch.training.changes import review
from damwatch.training.folds import Fold, Forward, forward, scattered
from damwatch.training.gwo import Point
from damwatch.training.history import History
from damwatch.training.search import SOIL, Search, convincing, tune
from damwatch.training.stacking import stack
from damwatch.training.yardstick import yardstick

TUNING_FOLDS, STACKING_FOLDS = 4, 6
# A search of the members gained nothing on real records, so only a larger budget makes one.
REGRESSION_EVALUATIONS, MEMBER_EVALUATIONS = 30, 1
# The soil's defaults are no site's own, so a small lead is enough.
RAIN = Search(Soil()._asdict(), SOIL, 60, convincing=0.98, folds_won=0.75)
MOST_ROWS, BACKGROUND_ROWS = 2000, 24


def fit(history: History, training: Training, earlier: Record | None = None) -> Model:
    """Raises `TooLittleHistory`. `earlier` gives the search its start, and its accepted shifts."""
    with threadpool_limits(1):  # one thread gives one result, on any machine
        return Fitting(history.trainable(), training, earlier).model()


def tuned_factors(history: History, training: Training) -> Factors:
    """Those that `fit` would give its model."""
    factors = Factors.fit(history.loads, history.times)
    if not (factors.soil and history.is_enough):
        return factors
    with threadpool_limits(1):
        fitting = Fitting(history, training)
        fitting.tune_soil()
    return fitting.factors


class Fitting:
    def __init__(self, history: History, training: Training, earlier: Record | None = None) -> None:
        self.history, self.training, self.earlier = history, training, earlier
        self.shifts = earlier.shifts if earlier else []
        rows = _thinned(len(history.times), np.random.default_rng(training.seed))
        times, y = history.times[rows], history.less(self.shifts).values[rows]
        self.factors = Factors.fit(history.loads, history.times)
        self.columns, x = self.factors.columns, self.factors.at(history.loads, times)
        sound, y, self.changes = review(self.columns, times, x, y)
        self.times, self.x, self.y = times[sound], x[sound], y[sound]
        self.folds = forward(self.times, TUNING_FOLDS)
        self.searches: dict[str, list[float]] = {}
        self._loading = Loading(history.loads, self.times)

    def model(self) -> Model:
        self.tune_soil()
        settings, history = self._settings(), self.history
        folds = forward(self.times, STACKING_FOLDS)
        rounds = [self._round(settings, fold) for fold in folds]
        opinions, later = [own for own, _ in rounds], [own for _, own in rounds]
        stacked = stack(self.training, list(settings), opinions, [self.y[f.next] for f in folds])
        start = Start.fit(self.columns, settings["hst"], self.x, self.y)
        ensemble = Ensemble(start.regression, self._members(settings, start), stacked.combiner)
        record = Record(
            instrument=history.instrument,
            trained_from=float(history.times[0]),
            trained_until=float(history.times[-1]),
            last_value=float(history.values[-1]),
            readings=len(history.times),
            loads=list(self.factors.loads),
            seed=self.training.seed,
            settings=settings,
            combiner=stacked.name,
            scores=stacked.scores,
            weights=stacked.shares,
            search=self.searches,
            shifts=self.shifts,
            thermometers=list(self.factors.redundant),
            soil=self.factors.soil._asdict() if self.factors.soil else None,
            changes=list(self.changes),
            classic=yardstick(self.columns, self.times, self.x, self.y, folds[stacked.scored]),
        )
        usual = np.ones(len(self.times))
        for change in self.changes:  # a noisy stretch counts for next to nothing
            usual[(change.since < self.times) & (self.times < change.until)] = 1e-3
        seen = Forward(self.times, self.y, usual, folds, stacked.values, later)
        noise = float(start.regression.weights["noise"])
        self.evidence = evidence(seen, ensemble.predict(self.x), noise)
        calibration = calibrate(ensemble, self.factors, history, seen, self.evidence)
        background = self.x[scattered(len(self.x), BACKGROUND_ROWS)]
        return Model(record, self.factors, ensemble, calibration, background)

    def regression_errors(self, settings: Point, soil: Point | None = None) -> list[float]:
        """In each fold, and last in the fit to the whole record."""
        x = self.factors.with_soil(soil).of(self._loading) if soil else self.x
        values = Hst(self.columns, settings).forward(x, self.y, self.folds)
        truths = [*(self.y[fold.next] for fold in self.folds), self.y]
        return [np.abs(truth - own).mean() for truth, own in zip(truths, values, strict=True)]

    def tune_soil(self) -> None:
        if self.factors.soil:
            known = self.earlier.soil if self.earlier else None
            soil = self._tune("soil", RAIN, lambda soil: self.regression_errors({}, soil), known)
            self.factors = self.factors.with_soil(soil)
            self.x = self.factors.of(self._loading)

    def _settings(self) -> dict[str, Point]:
        """Of each member, the regression first."""
        earlier, lead = self.earlier.settings if self.earlier else {}, convincing(self.history.span)
        search = Search(Hst.defaults, Hst.space, REGRESSION_EVALUATIONS, lead)
        settings = {"hst": self._tune("hst", search, self.regression_errors, earlier.get("hst"))}
        # The other members are slower, and want the longer records.
        folds = self.folds[-2:]
        starts = cache(lambda: [self._start(settings, fold) for fold in folds])
        for name in self.training.members:

            def errors(point: Point, name: str = name) -> list[float]:
                return [
                    np.abs(
                        self.y[fold.next] - self._opinions({name: point}, start, fold)[:, 1]
                    ).mean()
                    for start, fold in zip(starts(), folds, strict=True)
                ]

            search = Search(named(name).defaults, named(name).space, MEMBER_EVALUATIONS, lead)
            settings[name] = self._tune(name, search, errors, earlier.get(name))
        return settings

    def _tune(
        self,
        name: str,
        search: Search,
        errors: Callable[[Point], Sequence[float]],
        earlier: Point | None,
    ) -> Point:
        found = tune(search, errors, self.training.budget, self.training.seed, earlier)
        if found.losses:
            self.searches[name] = found.losses
        return found.settings

    def _start(self, settings: Mapping[str, Point], fold: Fold) -> Start:
        return Start.fit(self.columns, settings["hst"], self.x[fold.past], self.y[fold.past])

    def _members(self, settings: Mapping[str, Point], start: Start) -> dict[str, Any]:
        seed = self.training.seed
        return {
            name: member(name, self.columns, own, seed).fit(start.rows, start.left)
            for name, own in settings.items()
            if name != "hst"
        }

    def _opinions(self, settings: Mapping[str, Point], start: Start, fold: Fold) -> Array:
        """What each member, fitted on a fold's past, says of what came next."""
        value = start.regression.predict(self.x[fold.next])
        rows = inputs(self.x[fold.next], value)
        others = [learner.predict(rows) for learner in self._members(settings, start).values()]
        return value[:, None] + np.column_stack([0 * value, *others])

    def _round(
        self, settings: Mapping[str, Point], fold: Fold
    ) -> tuple[Array, tuple[Array, Array]]:
        """A fold's opinions; and its regression's values and variances, to the record's end."""
        start = self._start(settings, fold)
        later = start.regression.estimate(self.x[fold.next.start :])
        return self._opinions(settings, start, fold), later


def _thinned(count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `MOST_ROWS` rows, in pairs, so that how readings follow each other still shows."""
    if count <= MOST_ROWS:
        return np.arange(count)
    edges = np.linspace(0, count - 1, MOST_ROWS // 2 + 1).astype(int)
    firsts = rng.integers(edges[:-1], edges[1:])
    return np.unique(np.r_[0, firsts, firsts + 1, count - 1])
