"""The hydrostatic-season-time regression, with thermal lags, creep and rain.

It is the only member that extrapolates, so the others start from it.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from damwatch.model import Array
from damwatch.model.factors import positions
from damwatch.model.learners.base import Learner, spread
from damwatch.model.noise import Noise, innovations
from damwatch.model.space import Choice, Integer, Log, Range
from damwatch.records import YEAR

ROUNDS, REWEIGH_EVERY = 24, 4
OUTLIER = 2.0  # robust deviations beyond which a reading loses weight

AGEING_DOUBT = 3.0  # times the noise, once a model is as old as its record was long
LEVEL_DOUBT = 0.1  # of the movement that a level beyond the trained ones would bring

FEWEST_YEARS, FADE = 2.5, 0.3  # of the record's length


class Hst(Learner):
    defaults: ClassVar[Mapping[str, Any]] = {
        "knots": 6,
        "dry_share": 0.0,
        "season": True,
        "ageing": "fading",
        "wander": 4.0,
        "wander_days": 10.0,
    }
    space: ClassVar[Mapping[str, Range]] = {
        "knots": Integer(2, 9),
        "dry_share": Choice((0.0, 0.1, 0.2, 0.3)),  # of the level's range, with no water to bear
        "season": Choice((False, True)),  # harmonics beside a measured temperature
        "ageing": Choice(("none", "fading", "log", "linear")),
        "wander": Log(0.3, 30),  # the variance of each wander, over that of the scatter
        "wander_days": Log(2, 40),
    }
    rivals: ClassVar = ({"ageing": "log"}, {"ageing": "linear"}, {"season": False})
    form = "knots", "dry_share", "season", "ageing"

    def fit(self, x: Array, y: Array) -> Self:
        self.weights = {"low": x.min(0), "high": x.max(0), "mean": x.mean(0), "spread": spread(x)}
        blocks = self._terms(x)
        terms = np.hstack(blocks)
        centre = np.r_[0, terms.mean(0)[1:]]
        # Residuals persist for weeks. Fitting only what is new in each reading keeps a wet
        # spring or a slow wander from being credited to whichever factor moved with it.
        wander = self.settings["wander"]
        noise = Noise(1, wander, wander, self.settings["wander_days"], 200)
        rows = np.c_[terms - centre, (y - y.mean()) / spread(y)]
        new, variances = innovations(noise, x[:, self.columns.index("years")] * YEAR, rows)
        new /= np.sqrt(variances)[:, None]
        block_of = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        slopes, covariance, scatter = _regress(new[:, :-1], new[:, -1], block_of)
        self.weights |= {
            "centre": centre,
            "slopes": slopes * spread(y),
            "intercept": np.array(y.mean()),
            "range": np.array(np.ptp(y)),
            "covariance": covariance * spread(y) ** 2,
            "noise": np.array(scatter * noise.variance * spread(y) ** 2),
        }
        return self

    def predict(self, x: Array) -> Array:
        return self._value(self._centred(x))

    def estimate(self, x: Array) -> tuple[Array, Array]:
        """Each row's value and its variance, which grows where and when training said little."""
        w, terms = self.weights, self._centred(x)
        doubt = np.vecdot(terms @ w["covariance"], terms)
        years, level = self._where["years"][0], self._where["level"][0]
        # The regression cannot doubt terms that it lacks, so age and new levels add their own.
        doubt += AGEING_DOUBT * w["noise"] * self.beyond(x, years)
        doubt += (LEVEL_DOUBT * w["range"] * self.beyond(x, level)) ** 2
        return self._value(terms), w["noise"] + doubt

    def beyond(self, x: Array, column: int) -> Array:
        """How far a column lies outside its range in training, as a share of that range."""
        low, high = self.weights["low"][..., column], self.weights["high"][..., column]
        outside = np.maximum(low - x[..., column], x[..., column] - high)
        return np.maximum(outside, 0) / _span(low, high)

    def ageing(self, x: Array) -> Array:
        """The irreversible part of each row's value."""
        return self._age(x) * self.weights["slopes"][..., -1]

    @cached_property
    def _where(self) -> dict[str, list[int]]:
        kinds = ("years", "season", "level", "temperature", "rainfall")
        return {kind: positions(self.columns, kind) for kind in kinds}

    def _centred(self, x: Array) -> Array:
        return np.concatenate(self._terms(x), axis=-1) - self.weights["centre"]

    def _value(self, terms: Array) -> Array:
        return np.vecdot(terms, self.weights["slopes"]) + self.weights["intercept"]

    def _terms(self, x: Array) -> list[Array]:
        """Blocks of terms. The data decides how much each block may contribute."""
        w, where = self.weights, self._where
        now = where["level"][0]
        levels = x[..., where["level"]]
        levels[..., 1:] += levels[..., :1]
        low = w["low"][..., now, None]
        span = _span(low, w["high"][..., now, None])
        heads = (levels - low) / span
        if self.settings["dry_share"]:
            heads = np.maximum(heads, self.settings["dry_share"])
        head, creep = heads[..., :1], heads[..., 1:] - heads[..., :1]
        # Couplings stop at the edge of experience; only the plain responses go on beyond it.
        known = np.minimum(np.maximum(head, 0), 1)
        unusual = known - (w["mean"][..., now, None] - low) / span
        season, heat, rain = x[..., where["season"]], where["temperature"], where["rainfall"]
        blocks = [np.ones_like(head), head, self._bends(head), creep, unusual * creep]
        if self.settings["season"] or not heat:
            blocks += [season[..., :2], season[..., 2:]]
        warmth = season[..., :2]
        if heat:
            warmth = (x[..., heat] - w["mean"][..., heat[:1]]) / w["spread"][..., heat[:1]]
        # Water shields the face from the air, and opens joints: heat acts otherwise at each level.
        coupled = (self._bends(known)[..., None] * warmth[..., None, :]).reshape(*x.shape[:-1], -1)
        blocks += [unusual * warmth, coupled, *([warmth] if heat else [])]
        if rain:
            blocks.append(x[..., rain] / w["spread"][..., rain[1], None])
        return [*blocks, self._age(x)[..., None]]

    def _age(self, x: Array) -> Array:
        """Every prediction extrapolates this term, so the default is sober: it needs some years
        to tell a trend from a wander, and lets the trend fade once the record ends."""
        years, kind = self._where["years"][0], self.settings["ageing"]
        first, last = self.weights["low"][..., years], self.weights["high"][..., years]
        age, span = np.maximum(x[..., years] - first, 0), _span(first, last)
        if kind == "none":
            return 0 * age
        if kind == "fading":
            fade = FADE * span
            age = np.minimum(age, span) - fade * np.expm1(-np.maximum(age - span, 0) / fade)
            age *= span >= FEWEST_YEARS
        return age if kind == "linear" else np.log1p(age / 3)

    def _bends(self, head: Array) -> Array:
        """Rounded hinges: a smooth curve of the level that runs straight on past both ends."""
        knots = self.settings["knots"]
        past = head * knots - np.arange(0.5, knots - 1)
        within = np.minimum(np.maximum(past, 0), 1)
        return within * (past - within / 2) / knots


def _span(low: Array, high: Array) -> Array:
    """1 for a constant: safe to divide by."""
    return high - low + (high == low)


def _regress(terms: Array, y: Array, block_of: np.ndarray) -> tuple[Array, Array, float]:
    """Bayesian ridge regression with a prior for each block, set by MacKay's evidence updates.

    Returns the slopes, their covariance, and the variance that is left.
    """
    priors = 1 / np.maximum(np.bincount(block_of, (terms**2).mean(0)), 1e-3)
    trust, scatter = np.ones(len(y)), 0.1 * y.var() + 1e-9
    for step in range(ROUNDS):
        if step % REWEIGH_EVERY == 0:
            trusted = terms.T * trust
            gram, moment = trusted @ terms, trusted @ y
        covariance = np.linalg.inv(gram / scatter + np.diag(1 / priors[block_of]))
        slopes = covariance @ moment / scatter
        used = np.clip(1 - covariance.diagonal() / priors[block_of], 1e-9, 1)
        priors[1:] = (np.bincount(block_of, slopes**2) / np.bincount(block_of, used))[1:]
        priors = np.clip(priors, 1e-9, 1e3)
        errors = np.abs(y - terms @ slopes) + 1e-12
        scatter = trust @ errors**2 / max(len(y) - used.sum(), 1) + 1e-9
        if (step + 1) % REWEIGH_EVERY == 0:
            usual = 1.4826 * np.median(errors) * np.sqrt(len(y) / max(len(y) - used.sum(), 1))
            trust = np.minimum(1, OUTLIER * usual / errors) ** 2
    return slopes, covariance, float(scatter)
