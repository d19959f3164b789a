"""What the Grey Wolf Optimizer searches, and when its result replaces the defaults."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.model.space import Linear, Log, Range
from damwatch.records import YEAR
from damwatch.training.gwo import Point, minimise

SOIL: Mapping[str, Range] = {
    "capacity": Log(10, 600),
    "crop": Log(0.4, 2.5),
    "shape": Log(0.7, 20),
    "melt": Log(1, 8),
    "freezing": Linear(-3, 3),
}
WARM_SHARE = 0.25  # of the evaluations, when a search starts from an earlier model's settings


class Search(NamedTuple):
    defaults: Mapping[str, object]
    space: Mapping[str, Range]
    evaluations: int  # at a budget of 1
    convincing: float  # the share of the defaults' loss that a point must come under
    folds_won: float = 1.0  # and the share of the folds in which it must be better


class Tuned(NamedTuple):
    settings: Point
    losses: list[float]


def convincing(span: float) -> float:
    """Errors persist for about a year, so a small lead in a short record is mostly luck.
    Under three years, the folds have seen too few loads for any lead to count."""
    return 1 - YEAR / span if span > 3 * YEAR else 0.0


def tune(
    search: Search,
    errors: Callable[[Point], Sequence[float]],
    budget: float,
    seed: int,
    earlier: Point | None = None,
) -> Tuned:
    """`errors` gives a point's error in each fold."""
    defaults, space = dict(search.defaults), search.space
    starts = [{key: defaults[key] for key in space}]
    if earlier:
        starts.append({key: earlier.get(key, defaults[key]) for key in space})
        budget *= WARM_SHARE
    by_fold: list[Array] = []

    def loss(point: Point) -> float:
        by_fold.append(np.array(errors(defaults | point)) + 1e-12)
        # A geometric mean, or the fold with the least history would decide alone.
        return float(np.exp(np.log(by_fold[-1]).mean()))

    evaluations = max(len(starts), round(search.evaluations * budget)) if search.convincing else 1
    if evaluations == 1:  # the defaults, with nothing to compare them to
        return Tuned(defaults, [])
    trials = minimise(loss, space, evaluations, seed, starts)
    convincing = [
        trial
        for trial, own in zip(trials, by_fold, strict=True)
        if trial.loss < search.convincing * trials[0].loss
        and (own < by_fold[0]).mean() >= search.folds_won
    ]
    best = min(convincing, key=lambda trial: trial.loss, default=trials[0])
    return Tuned(defaults | best.point, [trial.loss for trial in trials])
