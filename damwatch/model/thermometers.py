"""Any number of thermometers in the concrete or the water, reduced to a few robust components.

Each thermometer is regressed on the air's lags, the season and the level. What is left follows a
factor model, `departures = loadings @ components + noise`. At each time the components are
estimated from the thermometers that are present, and one that the others contradict loses weight.
The temperatures that follow from them, with no gap or wild value, are what a model sees.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from damwatch.loads.series import SPIN_UP, LoadSeries
from damwatch.model import Array
from damwatch.records import DAY

MOST_COMPONENTS, MOST_AXES = 8, 12
# Temperatures are taken as they are, and through a short lag in which their noise averages out.
LAG_DAYS = 0, 2
PRECISION = 0.05  # °C; no thermometer is trusted further
OWN_SHARE = 0.05  # of a thermometer's departures, at least, that the others cannot predict
OUTLIER = 4.0  # deviations from what the others predict, at which a thermometer has half its weight
ROUNDS = 4
FRESH = 2 * DAY  # or two usual intervals: an older sample is missing


class Thermometers(NamedTuple):
    lag_days: Array  # one of `LAG_DAYS`
    fresh: Array  # seconds, for each thermometer
    centre: Array  # of the other factors
    slopes: Array  # on those, after a constant
    loadings: Array
    noise: Array  # variances
    axes: Array  # the principal ones of the whole temperatures

    @classmethod
    def fit(cls, loads: Sequence[LoadSeries], times: Array, known: Array, lag_days: float) -> Self:
        """`known` has the other factors at `times`."""
        fresh = np.array([max(FRESH, 2 * np.median(np.diff(load.times))) for load in loads])
        values, centre = _present(loads, fresh, times, lag_days), known.mean(0)
        terms, present = np.c_[np.ones(len(known)), known - centre], ~np.isnan(values)
        ridge = np.diag(np.r_[0, 1e-3 * known.var(0) + 1e-9])
        slopes = np.column_stack(
            [
                np.linalg.solve(terms[at].T @ terms[at] + at.sum() * ridge, terms[at].T @ own[at])
                for own, at in zip(values.T, present.T, strict=True)
            ]
        )
        departures, filled = values - terms @ slopes, np.zeros(values.shape)
        variances, count = np.nanvar(departures, axis=0), min(len(loads), MOST_COMPONENTS)
        for _ in range(ROUNDS):  # expectation-maximization, for the samples that are missing
            filled = np.where(present, departures, filled)
            sizes, shapes = np.linalg.eigh(filled.T @ filled / len(filled))
            loadings = (shapes * np.sqrt(np.maximum(sizes, 0)))[:, ::-1][:, :count]
            left = np.maximum(variances - (loadings**2).sum(1), 0)
            noise = left + OWN_SHARE**2 * variances + PRECISION**2
            filled = _estimate(loadings, present / noise, departures)[0] @ loadings.T
        whole = terms[:, 1:] @ slopes[1:] + filled
        axes = np.linalg.eigh(whole.T @ whole)[1][:, ::-1][:, :MOST_AXES]
        return cls(np.array(lag_days), fresh, centre, slopes, loadings.copy(), noise, axes.copy())

    def at(self, loads: Sequence[LoadSeries | None], times: Array, known: Array) -> Array:
        """For each time the temperatures along `axes`, in °C; and then the share of the
        departures' variance that is unknown."""
        usual = (known - self.centre) @ self.slopes[1:]
        measured = _present(loads, self.fresh, times, float(self.lag_days))
        departures = measured - self.slopes[0] - usual
        full = ~np.isnan(departures) / self.noise
        weights, departures = full, np.nan_to_num(departures)
        for step in range(ROUNDS):
            components, covariance = _estimate(self.loadings, weights, departures)
            variance = np.vecdot(self.loadings @ covariance, self.loadings)
            free = np.maximum(1 - weights * variance, 1e-9)
            # Each thermometer against what all the others predict of it.
            errors = (departures - components @ self.loadings.T) / free
            excess = (full > 0) * errors**2 / (self.noise + variance / free) / OUTLIER**2
            # A wild thermometer makes the sound ones seem wrong, so the worst goes first.
            worst = excess.max(1, keepdims=True) if step < ROUNDS - 1 else 1.0
            weights = full / (1 + (excess * (excess / np.maximum(worst, 1)) ** 4) ** 4)
        components, covariance = _estimate(self.loadings, weights, departures)
        sizes = (self.loadings**2).mean(0)
        unknown = np.diagonal(covariance, axis1=1, axis2=2) @ sizes / (sizes.sum() + 1e-12)
        return np.c_[
            (usual + components @ self.loadings.T) @ self.axes / len(self.axes) ** 0.5, unknown
        ]


def usable(loads: Mapping[str, LoadSeries], start: float, end: float) -> list[str]:
    """The thermometers that were read through every season of a period."""
    seen = {name: [t for t in load.times if start <= t <= end] for name, load in loads.items()}
    return [name for name, at in seen.items() if len(at) > 12 and at[-1] - at[0] >= 0.9 * SPIN_UP]


def _present(
    loads: Sequence[LoadSeries | None], fresh: Array, times: Array, lag_days: float
) -> Array:
    """A column for each thermometer, with NaN where it is missing."""
    found = np.full((len(times), len(loads)), np.nan)
    for at, load in enumerate(loads):
        if load and load.start < np.inf:
            ages, values = load.last(times)
            if lag_days:
                values = load.at(times)[:, 1 + load.kind.lag_days.index(lag_days)]
            found[:, at] = np.where((ages >= 0) & (ages <= fresh[at]), values, np.nan)
    return found


def _estimate(loadings: Array, weights: Array, departures: Array) -> tuple[Array, Array]:
    """Each row's posterior mean and covariance of the components, whose prior is standard."""
    weighted = loadings.T * weights[:, None]
    covariance = np.asarray(np.linalg.inv(np.eye(loadings.shape[1]) + weighted @ loadings), float)
    return (covariance @ (weighted @ np.nan_to_num(departures)[..., None]))[..., 0], covariance
