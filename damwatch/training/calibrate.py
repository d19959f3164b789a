"""Learn from forward-only errors how wide a model's band must be, and how its residual wanders."""

from collections.abc import Callable, Mapping
from itertools import groupby

import numpy as np
from scipy.optimize import minimize

from damwatch.loads.series import LoadSeries
from damwatch.model import Array
from damwatch.model.calibration import HORIZONS, Calibration
from damwatch.model.ensemble import Ensemble
from damwatch.model.factors import factors, positions
from damwatch.model.noise import Noise, innovations
from damwatch.records import YEAR
from damwatch.training.folds import Fold, rmse
from damwatch.training.history import History

HALF_LIFE = 0.3  # of the validated period: later folds had more to learn from, as the model has
FORWARD_SHARE = 0.7  # forward errors overstate the model's, and in-sample ones understate them
TAILS = 30  # Student's degrees of freedom: near normal, but one wild reading cannot rule


def calibrate(
    ensemble: Ensemble,
    history: History,
    times: Array,
    y: Array,
    folds: list[Fold],
    forward: tuple[Array, Array],
) -> Calibration:
    """`times` and `y` are the fitted rows; `forward` has out-of-fold values and variances."""
    loads, (values, variances) = history.loads, forward
    first = folds[0].next.start
    later, errors = times[first:], y[first:] - values
    recency = 0.5 ** ((later[-1] - later) / (HALF_LIFE * np.ptp(later)))
    own = np.sqrt(ensemble.regression.weights["noise"])
    fitted = ensemble.predict(factors(loads, times))
    inside = _typical((y - fitted) / own, np.gradient(times))
    outside = _typical(errors / np.sqrt(variances), np.gradient(later) * recency)
    blended = outside**FORWARD_SHARE * inside ** (1 - FORWARD_SHARE)
    few = 1 + 2 / len(errors)  # a scale from few errors is itself in doubt
    grain = _resolution(history.values) / 2

    # Each fold is another model: a long pause makes the filter start afresh.
    fold_of = np.searchsorted(
        [fold.next.start for fold in folds], np.arange(first, len(y)), "right"
    )
    apart, follows = later + 100 * YEAR * fold_of, np.diff(fold_of, prepend=0) == 0
    noise = _noise(apart, errors, recency, grain)
    new, spread = innovations(noise, apart, errors.tolist())
    changes = np.diff(values, prepend=0)
    calm, stirred = _stirring(new, spread, changes * follows, recency)
    return Calibration(
        scale=float(max(few * _unseen(history.span) * blended, grain / own)),
        noise=noise,
        calm=calm * few**2,
        stirred=stirred * few**2,
        least_surprise=max(few * float(np.sqrt(calm * np.quantile(spread, 0.1))), grain),
        swings=_swings(ensemble, loads, times),
        longest_run=max(len(list(run)) for _, run in groupby(history.values.tolist())),
    )


def _unseen(span: float) -> float:
    """A record of two years holds no wander of years, so its errors understate those to come.
    A long one's folds overstate them. The curve is fitted to 70 real and simulated splits."""
    return min(0.85 + (1.4 * YEAR / span) ** 2, 1.5)


def _typical(errors: Array, weights: Array) -> float:
    """A weighted RMS in which a wild reading counts for no more than a large one."""
    limit = 2 * np.quantile(np.abs(errors), 0.95)
    return float(np.sqrt(np.average(np.clip(errors, -limit, limit) ** 2, weights=weights)))


def _resolution(y: Array) -> float:
    steps = np.diff(np.unique(y))
    return float(steps[steps > 1e-9].min(initial=np.ptp(y) or 1e-3))


def _likeliest(
    spread: Callable[[Array], tuple[Array, Array]], weights: Array, *ranges: tuple[float, ...]
) -> list[float]:
    """Maximum likelihood of the innovations. A range is (low, first guess, high)."""

    def unlikelihood(logs: Array) -> float:
        new, variance = spread(np.exp(logs))
        each = np.log(variance) + (TAILS + 1) * np.log1p(new**2 / variance / TAILS)
        return float(np.average(each, weights=weights))

    low, guess, high = np.log(ranges).T
    found = minimize(unlikelihood, guess, bounds=np.c_[low, high], options={"maxiter": 30})
    return np.exp(found.x).tolist()


def _noise(times: Array, errors: Array, weights: Array, grain: float) -> Noise:
    size = max(rmse(errors), grain)
    scaled = (errors / size).tolist()
    scatter, fast, slow, *memories = _likeliest(
        lambda guess: innovations(Noise(*guess.tolist()), times, scaled),
        weights,
        *((1e-4, 0.1, 3), (1e-4, 0.3, 3), (1e-4, 0.3, 3), (1, 8, 30), (60, 150, 700)),
    )
    return Noise(scatter * size**2, fast * size**2, slow * size**2, *memories)


def _stirring(new: Array, variances: Array, changes: Array, weights: Array) -> list[float]:
    """A model errs most while the loads move fastest."""
    return _likeliest(
        lambda guess: (new, guess[0] * variances + guess[1] * changes**2),
        weights,
        *((0.2, 1, 3), (1e-4, 0.02, 1)),
    )


def _swings(
    ensemble: Ensemble, loads: Mapping[str, LoadSeries], times: Array
) -> dict[str, list[float]]:
    columns = ensemble.regression.columns
    x = factors(loads, times)
    now = ensemble.regression.predict(x)

    def swing(load: str, horizon: float) -> float:
        stale, own = x.copy(), positions(columns, load)
        stale[:, own] = factors(loads, times - horizon)[:, own]
        return float(np.quantile(np.abs(ensemble.regression.predict(stale) - now), 0.99))

    return {
        load: np.maximum.accumulate([swing(load, horizon) for horizon in HORIZONS]).tolist()
        for load in loads
    }
