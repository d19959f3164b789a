"""Any number of thermometers in the concrete or the water, reduced to a few robust components.

Each thermometer is regressed on the air's lags, the season and the level. What is left follows a
factor model, `departures = loadings @ components + noise`. At each time the components are
estimated from the thermometers that are present, and one that the others contradict loses weight.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from damwatch.loads.series import SPIN_UP, LoadSeries
from damwatch.model import Array
from damwatch.records import DAY

MOST_COMPONENTS = 8
PRECISION = 0.05  # °C; no thermometer is trusted further
OWN_SHARE = 0.05  # of a thermometer's departures, at least, that the others cannot predict
OUTLIER = 4.0  # deviations from what the others predict, at which a thermometer has half its weight
ROUNDS = 4
FRESH = 2 * DAY  # or two usual intervals: an older sample is missing


class Thermometers(NamedTuple):
    fresh: Array  # seconds, for each thermometer
    centre: Array  # of the other factors
    slopes: Array  # on those, after a constant
    loadings: Array
    noise: Array  # variances

    @classmethod
    def fit(cls, loads: Sequence[LoadSeries], times: Array, known: Array) -> Self:
        """`known` has the other factors at `times`."""
        fresh = np.array([max(FRESH, 2 * np.median(np.diff(load.times))) for load in loads])
        values, centre = _present(loads, fresh, times), known.mean(0)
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
        return cls(fresh, centre, slopes, np.ascontiguousarray(loadings), noise)

    def at(self, loads: Sequence[LoadSeries | None], times: Array, known: Array) -> Array:
        """For each time the components, in °C, and then the share of their variance unknown."""
        usual = self.slopes[0] + (known - self.centre) @ self.slopes[1:]
        departures = _present(loads, self.fresh, times) - usual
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
        return np.c_[components * np.sqrt(sizes), unknown]


def usable(loads: Mapping[str, LoadSeries], start: float, end: float) -> list[str]:
    """The thermometers that were read through every season of a period."""
    seen = {name: [t for t in load.times if start <= t <= end] for name, load in loads.items()}
    return [name for name, at in seen.items() if len(at) > 12 and at[-1] - at[0] >= 0.9 * SPIN_UP]


def _present(loads: Sequence[LoadSeries | None], fresh: Array, times: Array) -> Array:
    """A column for each thermometer, with NaN where it is missing."""
    found = np.full((len(times), len(loads)), np.nan)
    for at, load in enumerate(loads):
        if load and load.times:
            ages, values = load.last(times)
            found[:, at] = np.where((ages >= 0) & (ages <= fresh[at]), values, np.nan)
    return found


def _estimate(loadings: Array, weights: Array, departures: Array) -> tuple[Array, Array]:
    """Each row's posterior mean and covariance of the components, whose prior is standard."""
    weighted = loadings.T * weights[:, None]
    covariance = np.asarray(np.linalg.inv(np.eye(loadings.shape[1]) + weighted @ loadings), float)
    return (covariance @ (weighted @ np.nan_to_num(departures)[..., None]))[..., 0], covariance
