"""What the Grey Wolf Optimizer searches, and which of its points a model may use."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from damwatch.loads.soil import Soil
from damwatch.model import Array
from damwatch.model.learners import named
from damwatch.model.learners.hst import Hst
from damwatch.model.space import Integer, Linear, Log, Range
from damwatch.records import YEAR
from damwatch.training.gwo import Point, minimise

WARM_SHARE = 0.25  # of the evaluations, when a search starts from an earlier model's settings
LEADERS = 3


class Search(NamedTuple):
    defaults: Mapping[str, object]
    space: Mapping[str, Range]
    evaluations: int  # at a budget of 1
    convincing: float = 1.0  # the share of the defaults' loss that a point must come under
    folds_won: float = 0.0  # and the share of the folds in which it must be better
    rounds: float = 0.0  # that the pack makes, if not as many as it has wolves
    step: float = 1.0  # how far to go from the search's start towards a leader


class Tuned(NamedTuple):
    leaders: list[Point]  # the best of the convincing points, best first
    losses: list[float]


SOIL_SPACE: Mapping[str, Range] = {
    "capacity": Log(10, 600),
    "crop": Log(0.4, 2.5),
    "shape": Log(0.7, 20),
    "melt": Log(1, 8),
    "freezing": Linear(-3, 3),
}
# The soil's defaults are no site's own, so a small lead is enough. Its best point is often an
# extreme that suits only the years of training.
SOIL = Search(Soil()._asdict(), SOIL_SPACE, 60, convincing=0.98, folds_won=0.75, step=2 / 3)
# A pack that closes in gives leaders that are alike, and their mean gains less.
BLEND = Search(Hst.defaults, Hst.space, 24, rounds=1.5)
TERMS_SPACE: Mapping[str, Range] = {
    "knots": Integer(3, 9),
    "dry_share": Linear(0, 0.3),  # of the level's range, with no water to bear
    "ageing_years": Log(0.5, 200),  # the time constant of ln(1 + age / it)
}


def of_terms(span: float) -> Search:
    """The regression's terms, for a record that spans so many seconds."""
    return _strict(Search(Hst.defaults, TERMS_SPACE, 8), span)


def of_member(name: str, span: float) -> Search:
    """It gained nothing on real records, so only a budget above the default makes it."""
    return _strict(Search(named(name).defaults, named(name).space, 1), span)


def _strict(search: Search, span: float) -> Search:
    """Errors persist for about a year, so a small lead in a short record is mostly luck.
    Under three years, the folds have seen too few loads for any lead to count."""
    return search._replace(convincing=1 - YEAR / span if span > 3 * YEAR else 0.0, folds_won=1.0)


def tune(
    search: Search,
    errors: Callable[[Point], Sequence[float]],
    budget: float,
    seed: int,
    earlier: Sequence[Point] = (),
) -> Tuned:
    """`errors` gives a point's error in each fold. A point has the keys of the search's space."""
    starts = [
        {key: point.get(key, search.defaults[key]) for key in search.space}
        for point in ({}, *earlier)
    ]
    budget *= WARM_SHARE if earlier else 1
    distinct = len({tuple(start.values()) for start in starts})
    evaluations = max(distinct, round(search.evaluations * budget))
    if evaluations == 1 or not search.convincing:
        return Tuned([], [])
    by_fold: list[Array] = []

    def loss(point: Point) -> float:
        by_fold.append(np.array(errors(point)) + 1e-12)
        # A geometric mean, or the fold with the least history would decide alone.
        return float(np.exp(np.log(by_fold[-1]).mean()))

    wolves = round(evaluations / search.rounds) if search.rounds else 0
    trials = minimise(loss, search.space, evaluations, seed, starts, wolves)
    convincing = [
        trial
        for trial, own in zip(trials, by_fold, strict=True)
        if trial.loss < search.convincing * trials[0].loss
        and (own < by_fold[0]).mean() >= search.folds_won
    ]
    leaders = sorted(convincing, key=lambda trial: trial.loss)[:LEADERS]
    points = [_towards(search, starts[-1], trial.point) for trial in leaders]
    return Tuned(points, [trial.loss for trial in trials])


def _towards(search: Search, start: Point, leader: Point) -> Point:
    if search.step == 1:
        return leader
    return {
        key: span.value(
            (1 - search.step) * span.position(start[key]) + search.step * span.position(leader[key])
        )
        for key, span in search.space.items()
    }
