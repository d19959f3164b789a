"""The Grey Wolf Optimizer beside the defaults and beside random search, at equal cost.

    python -m benchmarks.search [SEEDS]

Each search tunes the soil and the regression of each real split, as training does. A figure is the
regression's error over its error with the defaults, as a geometric mean over splits and seeds. That
of validation is the best that the search met: for the soil, where there is rain.
"""

import sys
from collections import defaultdict
from functools import partial
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np

from benchmarks.detection import untuned
from benchmarks.splits import REAL, splits
from damwatch.cli.options import columns
from damwatch.config.training import Training
from damwatch.model.learners.hst import Hst
from damwatch.training import search
from damwatch.training.fit import Fitting
from damwatch.training.folds import rmse
from damwatch.training.gwo import minimise
from damwatch.training.history import History


def tuned(past: History, later: History, seed: int, at_random: bool) -> tuple[float, float]:
    """The best loss in validation over that of the defaults; and the RMSE in the test years."""
    fitting = Fitting(past, Training(seed=seed))
    with patch.object(search, "minimise", partial(minimise, at_random=at_random)):
        fitting.tune_soil()
        regression = Hst(fitting.columns, fitting.regression_settings()).fit(fitting.x, fitting.y)
    losses = fitting.searches.get("soil") or fitting.searches["hst"]
    values = regression.predict(fitting.factors.at(later.loads, later.times))
    return min(losses) / losses[0], rmse(later.values - values)


def main(seeds: int) -> None:
    groups = defaultdict(list)
    for split in (make() for make in splits(REAL)):
        past, later = split.histories()
        usual = 1, untuned(past, later)
        for seed in range(seeds):
            both = [tuned(past, later, seed, at_random) for at_random in (True, False)]
            groups[split.group].append(np.divide(both, usual).ravel())
    groups["all"] = [row for rows in groups.values() for row in rows]
    head = ["record", "random: validation", "test", "GWO: validation", "test"]
    means = {group: map(geometric_mean, np.transpose(rows)) for group, rows in groups.items()}
    print(columns([head, *([group, *(f"{m:.3f}" for m in own)] for group, own in means.items())]))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
