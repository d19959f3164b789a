"""The soil's parameters: their defaults, random search and the Grey Wolf Optimizer, at equal cost.

    python -m benchmarks.search [SEEDS]

Each figure is the regression's error over its error with the defaults, as a geometric mean over
the seeds: in forward validation, and in the test years.
"""

import sys
from statistics import geometric_mean

import numpy as np

from benchmarks.splits import Split, splits
from damwatch.cli.options import columns
from damwatch.config.training import Training
from damwatch.loads.soil import Soil
from damwatch.model.learners.hst import Hst
from damwatch.training.fit import RAIN, Fitting
from damwatch.training.folds import rmse
from damwatch.training.gwo import Evaluation, Point, minimise


def compare(split: Split, seeds: int) -> list[str]:
    past, later = split.histories()
    fitting, start = Fitting(past, Training()), Soil()._asdict()

    def loss(soil: Point) -> float:
        return geometric_mean(fitting.regression_errors({}, soil))

    def error(soil: Point) -> float:
        factors = fitting.factors.with_soil(soil)
        regression = Hst(factors.columns).fit(factors.at(past.loads, fitting.times), fitting.y)
        return rmse(later.values - regression.predict(factors.at(later.loads, later.times)))

    def at_random(seed: int) -> list[Evaluation]:
        rng, count = np.random.default_rng(seed), RAIN.evaluations - 1
        drawn = [
            {k: span.value(rng.random()) for k, span in RAIN.space.items()} for _ in range(count)
        ]
        return [Evaluation(point, loss(point)) for point in (start, *drawn)]

    def by_wolves(seed: int) -> list[Evaluation]:
        return minimise(loss, RAIN.space, RAIN.evaluations, seed, [start])

    figures = []
    for search in at_random, by_wolves:
        best = [min(search(seed), key=lambda trial: trial.loss) for seed in range(seeds)]
        figures.append(geometric_mean(trial.loss for trial in best) / loss(start))
        figures.append(geometric_mean(error(trial.point) for trial in best) / error(start))
    return [f"{len(past.times)} readings", *(f"{figure:.3f}" for figure in figures)]


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 3
    head = ["well", "random: validation", "test", "GWO: validation", "test"]
    print(columns([head, *(compare(make(), seeds) for make in splits(["wells"]))]))
