"""Learn from forward-only errors how wide a model's band must be, and how its residual varies."""

from collections.abc import Callable, Mapping
from itertools import groupby

import numpy as np
from scipy.optimize import minimize

from damwatch.loads.series import LoadSeries
from damwatch.model import Array
from damwatch.model.calibration import HORIZONS, Calibration
from damwatch.model.ensemble import Ensemble
from damwatch.model.factors import Factors
from damwatch.model.noise import Noise, whiten
from damwatch.records import YEAR
from damwatch.training.band import Evidence, band, recency
from damwatch.training.folds import Forward, rmse, scattered
from damwatch.training.history import History

TAILS = 30  # Student's degrees of freedom: near normal, but one wild reading cannot rule
SWING_ROWS = 500
FLOOR = 0.05  # a flow is never expected below this quantile of its readings


def calibrate(
    ensemble: Ensemble,
    factors: Factors,
    history: History,
    forward: Forward,
    seen: Evidence,
) -> Calibration:
    times, y, usual, folds, values, _ = forward
    first, (scale, settling, growth) = folds[0].next.start, band(seen)
    later, errors = times[first:], y[first:] - values
    weights = recency(later) * usual[first:]
    few = 1 + 2 / len(errors)  # a scale from few errors is itself uncertain
    resolution = _resolution(history.values) / 2

    # Each fold is another model: a long pause makes the filter start afresh.
    fold_of = np.searchsorted(
        [fold.next.start for fold in folds], np.arange(first, len(y)), "right"
    )
    apart, follows = later + 100 * YEAR * fold_of, np.diff(fold_of, prepend=0) == 0
    noise = _noise(apart, errors, weights, resolution)
    new, spread = _innovations(noise, apart, errors)
    calm, stirred = _stirring(new, spread, np.diff(values, prepend=0) * follows, weights)
    floor = float(np.quantile(history.values, FLOOR)) if history.flow else 0.0
    return Calibration(
        scale=float(max(few * scale, resolution / seen.noise**0.5)),
        noise=noise,
        calm=calm * few**2,
        stirred=stirred * few**2,
        least_innovation=max(few * float(np.sqrt(calm * np.quantile(spread, 0.1))), resolution),
        swings=_swings(ensemble, factors, history.loads, times),
        longest_run=max(len(list(run)) for _, run in groupby(history.values.tolist())),
        settling=settling,
        growth=growth,
        floor=floor if floor > 0 else None,
    )


def _resolution(y: Array) -> float:
    steps = np.diff(np.unique(y))
    return float(steps[steps > 1e-9].min(initial=np.ptp(y) or 1e-3))


def _innovations(noise: Noise, times: Array, errors: Array) -> tuple[Array, Array]:
    """What each error adds to those before it, and the variance of that."""
    found = whiten(noise, times, errors[:, None])
    return found.rows[:, 0] * np.sqrt(found.variances), found.variances


def _likeliest(
    spread: Callable[[Array], tuple[Array, Array]], weights: Array, *ranges: tuple[float, ...]
) -> list[float]:
    """Maximum likelihood of the innovations. A range is (low, first guess, high)."""

    def unlikelihood(logs: Array) -> float:
        new, variance = spread(np.exp(logs))
        each = np.log(variance) + (TAILS + 1) * np.log1p(new**2 / variance / TAILS)
        return float(np.average(each, weights=weights))

    low, guess, high = np.log(ranges).T
    options = {"maxiter": 30, "eps": 1e-5, "ftol": 1e-6}
    found = minimize(unlikelihood, guess, bounds=np.c_[low, high], options=options)
    return np.exp(found.x).tolist()


def _noise(times: Array, errors: Array, weights: Array, resolution: float) -> Noise:
    size = max(rmse(errors), resolution)
    scaled = errors / size
    scatter, fast, slow, *memories = _likeliest(
        lambda guess: _innovations(Noise(*guess.tolist()), times, scaled),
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
    ensemble: Ensemble, factors: Factors, loads: Mapping[str, LoadSeries], times: Array
) -> dict[str, list[float]]:
    times = times[np.unique(scattered(len(times), SWING_ROWS))]
    x, *earlier = (factors.at(loads, times - horizon) for horizon in HORIZONS)
    now = ensemble.regression.predict(x)

    def swing(load: str, then: Array) -> float:
        stale = np.where(factors.follow(load), then, x)
        return float(np.quantile(np.abs(ensemble.regression.predict(stale) - now), 0.99))

    return {
        load: np.maximum.accumulate([0, *(swing(load, then) for then in earlier)]).tolist()
        for load in factors.loads
    }
