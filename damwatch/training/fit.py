"""Tune, fit and calibrate one instrument's ensemble."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from damwatch.config.training import Training
from damwatch.model import Array
from damwatch.model.ensemble import Ensemble, Start, inputs, member
from damwatch.model.factors import Factors, Loading
from damwatch.model.learners.hst import Hst
from damwatch.model.version import Model, Record
from damwatch.records import YEAR
from damwatch.training import search
from damwatch.training.band import evidence
from damwatch.training.calibrate import calibrate
from damwatch.training.changes import review
from damwatch.training.folds import Fold, Forward, forward, scattered
from damwatch.training.gwo import Point
from damwatch.training.history import History
from damwatch.training.search import Search
from damwatch.training.stacking import stack
from damwatch.training.yardstick import yardstick

TUNING_FOLDS, STACKING_FOLDS = 4, 6
HORIZON = 3 * YEAR  # for which a baseline must serve
MOST_ROWS, BACKGROUND_ROWS = 2000, 24

Errors = Callable[[Point], Sequence[float]]  # of a point, in each fold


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
        rounds = [(self._start(settings, fold), fold) for fold in folds]
        opinions = [self._opinions(settings, *each) for each in rounds]
        variances = [own.regression.estimate(self.x[fold.next])[1] for own, fold in rounds]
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
        seen = Forward(self.times, self.y, usual, folds, stacked.values, np.concatenate(variances))
        noise = float(start.regression.weights["noise"])
        self.evidence = evidence(seen, ensemble.predict(self.x), noise)
        calibration = calibrate(ensemble, self.factors, history, seen, self.evidence)
        background = self.x[scattered(len(self.x), BACKGROUND_ROWS)]
        return Model(record, self.factors, ensemble, calibration, background)

    def regression_errors(self, settings: Point, soil: Point | None = None) -> list[float]:
        """In each fold, and last in the fit to the whole record."""
        x = self.factors.with_soil(soil).of(self._loading) if soil else self.x
        return self._errors(settings, x, self.folds)

    def lasting_errors(self, settings: Point) -> list[float]:
        """Each fold's, over the `HORIZON` after its past."""
        folds = [
            Fold(past, slice(past.stop, self.times.searchsorted(self.times[past.stop] + HORIZON)))
            for past, _ in forward(self.times, STACKING_FOLDS)
        ]
        return self._errors(settings, self.x, folds)[:-1]

    def _errors(self, settings: Point, x: Array, folds: list[Fold]) -> list[float]:
        values = Hst(self.columns, settings).forward(x, self.y, folds)
        truths = [*(self.y[fold.next] for fold in folds), self.y]
        return [np.abs(truth - own).mean() for truth, own in zip(truths, values, strict=True)]

    def tune_soil(self) -> None:
        if self.factors.soil:
            known = self.earlier.soil if self.earlier else None
            soil = self._best("soil", search.SOIL, partial(self.regression_errors, {}), known)
            self.factors = self.factors.with_soil(soil)
            self.x = self.factors.of(self._loading)

    def regression_settings(self) -> Point:
        earlier = self.earlier.settings["hst"] if self.earlier else {}
        own = self._best(
            "terms", search.of_terms(self.history.span), self.regression_errors, earlier
        )
        starts = earlier.get("blend") or ([earlier] if earlier else [])
        blend = self._tune("hst", search.BLEND, lambda at: self.lasting_errors(own | at), starts)
        return own | {"blend": blend}

    def _settings(self) -> dict[str, Point]:
        """Of each member, the regression first."""
        earlier = self.earlier.settings if self.earlier else {}
        settings = {"hst": self.regression_settings()}
        folds = self.folds[-2:]  # the other members are slower, and want the longer records
        starts = cache(lambda: [self._start(settings, fold) for fold in folds])

        def errors(name: str, point: Point) -> list[float]:
            return [
                np.abs(self.y[fold.next] - self._opinions({name: point}, start, fold)[:, 1]).mean()
                for start, fold in zip(starts(), folds, strict=True)
            ]

        for name in self.training.members:
            own = search.of_member(name, self.history.span)
            settings[name] = self._best(name, own, partial(errors, name), earlier.get(name))
        return settings

    def _best(self, name: str, own: Search, errors: Errors, earlier: Point | None) -> Point:
        leaders = self._tune(name, own, errors, [earlier] if earlier else [])
        return {**own.defaults, **(leaders[0] if leaders else {})}

    def _tune(
        self, name: str, own: Search, errors: Errors, earlier: Sequence[Point]
    ) -> list[Point]:
        found = search.tune(own, errors, self.training.budget, self.training.seed, earlier)
        if found.losses:
            self.searches[name] = found.losses
        return found.leaders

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


def _thinned(count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `MOST_ROWS` rows, in pairs, so that how readings follow each other still shows."""
    if count <= MOST_ROWS:
        return np.arange(count)
    edges = np.linspace(0, count - 1, MOST_ROWS // 2 + 1).astype(int)
    firsts = rng.integers(edges[:-1], edges[1:])
    return np.unique(np.r_[0, firsts, firsts + 1, count - 1])
