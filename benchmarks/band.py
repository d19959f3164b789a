"""Fit the constants of `damwatch.training.band` again, by the interval score of the 99% band:
its width, plus 200 times the distance of each test reading that lies outside it.

python -m benchmarks.band
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import minimize

from benchmarks.splits import REAL, Split, gravity, splits
from damwatch.config.training import Training
from damwatch.model import Array
from damwatch.model.calibration import BAND, band_variance
from damwatch.training.band import CONSTANTS, Constants, Evidence, band
from damwatch.training.fit import Fitting
from damwatch.training.folds import rmse
from damwatch.training.replay import rows

YEARS = [(first, last) for first in range(2000, 2008, 2) for last in range(first + 2, 2011)]


class Tested(NamedTuple):
    evidence: Evidence
    errors: Array
    variances: Array  # the regression's own
    years: Array  # since training

    def sigmas(self, constants: Constants) -> Array:
        own, years = np.array(band(self.evidence, constants)), self.years
        return np.sqrt(band_variance(own, self.variances, self.evidence.noise, years, years))

    def score(self, constants: Constants) -> float:
        """In units of the record's own RMSE, so that every record counts alike."""
        half = BAND * self.sigmas(constants)
        each = 2 * half + 200 * np.maximum(np.abs(self.errors) - half, 0)
        # Retraining replaces most models young, so their first months count most.
        return np.average(each, weights=1 / (self.years + 0.25)) / rmse(self.errors)


def tested(make: Callable[[], Split]) -> Tested:
    """The regression stands for the ensemble, whose errors are much the same."""
    past, later = make().histories()
    fitting = Fitting(past, Training(members=(), combiners=("linear",)))
    model = fitting.model()
    x, regression = rows(model, later), model.ensemble.regression
    values, variances = regression.estimate(x)
    return Tested(fitting.evidence, later.values - values, variances, regression.outside(x, 0))


def main() -> None:
    kinds = splits(REAL, YEARS), [partial(gravity, seed) for seed in range(24)]
    real, simulated = (Parallel(-1)(map(delayed(tested), makers)) for makers in kinds)
    found = real + simulated

    def score(values: Array) -> float:
        """The real splits are many, but of two dams. So the simulated ones count as much."""
        own = Constants(*np.abs(values))
        return sum(np.mean([each.score(own) for each in kind]) for kind in (real, simulated))

    best = minimize(score, CONSTANTS, method="Nelder-Mead").x
    for name, own in ("in use", CONSTANTS), ("fitted", Constants(*np.abs(best).round(2).tolist())):
        held = [np.mean(np.abs(each.errors) < BAND * each.sigmas(own)) for each in found]
        print(f"{name}: {own}; coverage {np.mean(held):.3f}, at least {min(held):.2f}")


if __name__ == "__main__":
    main()
