"""Find one learner's factor set and settings on validation, and fit it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.shallow import WAVELETS
from damwatch.model.learners.stepwise import Stepwise
from damwatch.study import presets
from damwatch.study.validation import CrossValidation, Entry
from damwatch.training.gwo import Evaluation, Point, minimise

FACTOR_SETS = ("ensemble", "wavelet", "screened", "damwatch")
MOST_PACKS = 20
HIDDEN_SIZES = range(3, 14)  # the wavelet paper's
SWEPT: dict[str, dict[str, Point]] = {
    "wnn": {f"wnn, {wavelet}": {"wavelet": wavelet} for wavelet in WAVELETS},
    "bp": {"bp": {}},
}


class Tuning(NamedTuple):
    """The evidence for a learner's settings. Each number is an RMSE in validation."""

    by_set: dict[str, float]  # at the starting settings
    wolves: list[float]
    chance: list[float]  # random search, which is only reported
    by_size: dict[str, list[float]]


def tune(validation: CrossValidation, name: str) -> tuple[Entry, Tuning | None]:
    learner, title, evaluations, fewest = presets.CONTENDERS[name]
    if (had := validation.folds[0].past.stop) < fewest:
        note = f"the record is too short: its earliest fit has {had} readings, and needs {fewest}"
        return Entry(name, "learner", title, note=note), None
    start, space = presets.search(learner, len(validation.history.times), validation.paper_ranges)

    @cache
    def validated(factors: str, settings: tuple[tuple[str, Any], ...]) -> Array:
        return validation.forward(learner, factors, dict(settings), validation.folds[1:])

    by_set = {key: validation.score(validated(key, tuple(start.items()))) for key in FACTOR_SETS}
    factors = min(by_set, key=by_set.__getitem__)

    def loss(point: Point) -> float:
        return validation.score(validated(factors, tuple((start | point).items())))

    search = presets.Search({key: start[key] for key in space}, space)
    count = max(1, round(evaluations * validation.budget))
    trials = _searched(loss, search, count, validation.seed)
    drawn = _searched(loss, search, count, validation.seed, at_random=True)
    chance = [trial.loss for trial in drawn[: len(trials)]]
    sweeps = {
        label: [Evaluation(point, loss(point)) for point in _sizes(_best(trials) | own)]
        for label, own in SWEPT.get(name, {}).items()
    }
    settings = start | _best([*trials, *(trial for sweep in sweeps.values() for trial in sweep)])
    forward = np.r_[
        validation.forward(learner, factors, settings, validation.folds[:1]),
        validated(factors, tuple(settings.items())),
    ]
    fitted, service = validation.fit(learner, factors, settings), validation.service([learner])
    score = validation.score(forward)
    if isinstance(fitted.model, Stepwise):
        settings = settings | {"kept": fitted.model.kept}
    entry = Entry(name, "learner", title, fitted, factors, settings, forward, score, service)
    by_size = {label: [trial.loss for trial in sweep] for label, sweep in sweeps.items()}
    return entry, Tuning(by_set, [trial.loss for trial in trials], chance, by_size)


def _searched(
    loss: Callable[[Point], float],
    search: presets.Search,
    evaluations: int,
    seed: int,
    at_random: bool = False,
) -> list[Evaluation]:
    """Among few choices a pack closes in early. A new one, led by the best, spends what is left."""
    run = partial(minimise, loss, search.space, at_random=at_random)
    trials = run(evaluations, seed, [search.start])
    for pack in range(1, MOST_PACKS):
        more = run(evaluations - len(trials) + 1, seed + pack, [_best(trials)])
        trials += [trial for trial in more if all(trial.point != old.point for old in trials)]
    return trials


def _sizes(point: Point) -> list[Point]:
    return [point | {"units": units} for units in HIDDEN_SIZES]


def _best(trials: list[Evaluation]) -> Point:
    return min(trials, key=lambda trial: trial.loss).point
