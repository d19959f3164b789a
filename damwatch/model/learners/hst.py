"""The hydrostatic-season-time (HST) regression, with thermal lags, creep, hysteresis and rain.

It is the only member that extrapolates, so the others start from it. It is fitted by generalised
least squares, with residuals that are a scatter plus a fast and a slow AR(1) process. The slow
one's value at the end of training, the offset, is part of the prediction.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from damwatch.loads import kind_of
from damwatch.model import Array
from damwatch.model.factors import positions, source
from damwatch.model.learners.base import Learner, mean_deviation, spread
from damwatch.model.learners.ridge import Ridge, regress
from damwatch.model.noise import Noise, Whitened, whiten
from damwatch.model.space import Choice, Log, Range
from damwatch.records import YEAR

SLOW_DAYS, OFFSET_YEARS = 700.0, 6.0  # how long the slow process, and the offset, persist
LEVEL_ERROR = 0.1  # of the movement that a level beyond the trained ones would bring
COLD = 0.05  # the share of the time in which concrete is taken to freeze
FROST_LAGS = slice(2, 7)  # 1 to 16 days
BLEND = 1 / 6  # the share of each further fit; with three of them, the first keeps half
# A trend counts half if its whole movement is this many deviations of the residual about it.
# A random walk shows trends of about 3.
TREND = 7.0
FADE = 1.0  # the time constant with which a trend fades after training, over the record's length
OTHER_KNOTS = 3


class Solution(NamedTuple):
    """A fit on standard scores. The last column of `rows` and of `whitened` is the reading."""

    rows: Array
    whitened: Whitened
    ridge: Ridge


class Hst(Learner):
    defaults: ClassVar[Mapping[str, Any]] = {
        "knots": 6,
        "dry_share": 0.0,
        "season": True,
        "frost": True,
        "heat_days": 500.0,
        "creep_days": 500.0,
        "ageing_years": 30.0,
        "fast": 6.0,
        "fast_days": 10.0,
        "slow": 2.0,
        "outlier": 1.5,
        "harmonics": True,
        "blend": (),
    }
    # None of these changes the terms, so fits that differ in them can be averaged.
    space: ClassVar[Mapping[str, Range]] = {
        "harmonics": Choice((False, True, True, True)),  # of the season, beside the temperature
        "heat_days": Log(40, 2000),  # the slowest response: longer lags are shrunk towards nil
        "creep_days": Log(16, 2000),
        "fast": Log(0.5, 30),  # the fast process's variance, over the scatter's
        "fast_days": Log(4, 40),
        "slow": Log(0.05, 10),  # the slow process's variance, over the fast one's
        "outlier": Log(1.2, 5),  # robust deviations beyond which a reading loses weight
    }
    form = "knots", "season", "frost"

    def fit(self, x: Array, y: Array) -> Self:
        """A mean of the fit with these settings, and of one with each change in `blend`."""
        points: list[dict[str, Any]] = [{}, *self.settings["blend"]]
        solutions = [self._solve(x, y, self.settings | point) for point in points]
        shares = np.r_[1 - BLEND * (len(points) - 1), np.full(len(points) - 1, BLEND)]
        slopes = np.array([each.ridge.slopes for each in solutions])
        offsets = [each.whitened.slow[-1] @ np.r_[-each.ridge.slopes, 1] for each in solutions]
        _, whitened, ridge = solutions[0]
        w, size = self.weights, spread(y)
        # The offset absorbs each slope's error at the end of training, so terms count from there.
        about_end = np.eye(len(ridge.slopes))
        about_end[0] -= whitened.slow[-1, :-1]
        scatter = ridge.scatter * size**2
        w |= {
            "slopes": shares @ slopes * size,
            "intercept": np.array(y.mean()),
            "offset": np.array(shares @ offsets * size),
            "range": np.array(np.ptp(y)),
            "covariance": about_end @ ridge.covariance @ about_end.T * size**2,
            "noise": np.array(scatter * (1 + self.settings["fast"] + whitened.slow_variance)),
        }
        if measured := self._where["thermometers"]:
            blocks = np.cumsum([block.shape[-1] for block in self._terms(x[:1]).values()])
            slopes = w["slopes"][blocks[-2] - len(measured) : blocks[-2]]
            effect = x[:, measured] @ slopes / w["spread"][measured[0]]
            others = ((x - w["mean"]) / w["spread"])[:, 1 : measured[0]]
            # The variance of what only the thermometers tell.
            w["thermal"] = np.array(np.var(effect - others @ np.linalg.lstsq(others, effect)[0]))
        return self

    def forward(self, x: Array, y: Array, folds: Sequence[tuple[slice, slice]]) -> list[Array]:
        """For each fold, the values of its later rows from its earlier ones; and last, the fit
        to all rows. The folds share that fit's priors, which is quick and enough to compare by."""
        rows, whitened, ridge = self._solve(x, y, self.settings)
        scaled, found = whitened.rows * np.sqrt(ridge.weights)[:, None], []
        gram, done = np.zeros((rows.shape[1], rows.shape[1])), 0
        for past, later in folds:
            gram += scaled[done : past.stop].T @ scaled[done : past.stop]
            done = past.stop
            slopes = np.linalg.solve(gram[:-1, :-1] + np.diag(ridge.penalty), gram[:-1, -1])
            offset = whitened.slow[done - 1] @ np.r_[-slopes, 1]
            offset *= np.exp((x[done - 1, 0] - x[later, 0]) / OFFSET_YEARS)
            found.append((rows[later, :-1] @ slopes + offset) * spread(y) + y.mean())
        return [*found, rows[:, :-1] @ ridge.slopes * spread(y) + y.mean()]

    def predict(self, x: Array) -> Array:
        return self._value(x, self._centred(x))

    def estimate(self, x: Array) -> tuple[Array, Array]:
        """Each row's value and its variance, which grows where training said little."""
        w, where, terms = self.weights, self._where, self._centred(x)
        variance = np.vecdot(terms @ w["covariance"], terms)
        # New levels may need terms that the regression lacks, and that its covariance omits.
        if where["level"]:
            variance += (LEVEL_ERROR * w["range"] * self.beyond(x, where["level"][0])) ** 2
        if where["unknown"]:
            unknown = x[..., where["unknown"][0]] - w["mean"][..., where["unknown"][0]]
            variance += w["thermal"] * np.maximum(unknown, 0)
        return self._value(x, terms), w["noise"] + variance

    def beyond(self, x: Array, column: int) -> Array:
        """How far a column lies outside its range in training, as a share of that range."""
        low, high = self.weights["low"][..., column], self.weights["high"][..., column]
        return self.outside(x, column) / _span(low, high)

    def outside(self, x: Array, column: int) -> Array:
        """The same in the column's own unit."""
        low, high = self.weights["low"][..., column], self.weights["high"][..., column]
        return np.maximum(np.maximum(low - x[..., column], x[..., column] - high), 0)

    def irreversible(self, x: Array) -> Array:
        """The part of each row's value that depends on the date: the trend and the offset."""
        return self._age(x) * self.weights["slopes"][..., -1] + self.offset(x)

    def _solve(self, x: Array, y: Array, settings: Mapping[str, Any]) -> Solution:
        years = float(np.ptp(x[:, 0])) or 1.0
        self.weights = {
            "low": x.min(0),
            "high": x.max(0),
            "mean": x.mean(0),
            "spread": spread(x),
            "cold": np.quantile(x[:, self._where["temperature"][FROST_LAGS]], COLD, axis=0),
            "dry": np.array(self.settings["dry_share"]),
            "ageing": np.array([self.settings["ageing_years"], FADE * years, 1]),
        }
        blocks = self._terms(x)
        terms = np.hstack(list(blocks.values()))
        centre = self.weights["centre"] = np.r_[0, terms.mean(0)[1:]]
        rows = np.c_[terms - centre, (y - y.mean()) / spread(y)]
        # Residuals persist for weeks. Fitting only what is new in each reading keeps a wet
        # spring from being credited to whichever factor moved with it.
        fast = settings["fast"]
        noise = Noise(1, fast, fast * settings["slow"], settings["fast_days"], SLOW_DAYS)
        whitened = whiten(noise, x[:, 0] * YEAR, rows)
        block_of = np.repeat(np.arange(len(blocks)), [b.shape[1] for b in blocks.values()])
        shares = np.concatenate([self._shares(*named, settings) for named in blocks.items()])
        new = whitened.rows
        ridge = regress(new[:, :-1], new[:, -1], block_of, shares, settings["outlier"])
        return Solution(rows, whitened, _with_shrunk_trend(ridge, rows))

    def _shares(self, name: str, block: Array, settings: Mapping[str, Any]) -> Array:
        """Of its block's prior, for each term. Lags beyond the slowest response get less."""
        if name.endswith("year") and self._where["temperature"] and not settings["harmonics"]:
            return np.full(block.shape[1], 1e-15)
        for word, load in ("heat", "temperature"), ("creep", "level"):
            if word in name.split() and self._where[load]:
                days = np.array([0, *kind_of(load).lag_days])[load == "level" :]
                damped = 1 / (1 + (days / settings[f"{word}_days"]) ** 2) ** 2
                return np.resize(damped, block.shape[1])
        return np.ones(block.shape[1])

    @cached_property
    def _where(self) -> dict[str, list[int]]:
        usual = (
            "season",
            "level",
            "temperature",
            "hysteresis",
            "recharge",
            "thermometers",
            "unknown",
        )
        names = dict.fromkeys([*usual, *map(source, self.columns[1:])])
        return {name: positions(self.columns, name) for name in names}

    def _centred(self, x: Array) -> Array:
        return np.concatenate(list(self._terms(x).values()), axis=-1) - self.weights["centre"]

    def _value(self, x: Array, terms: Array) -> Array:
        w = self.weights
        return np.vecdot(terms, w["slopes"]) + w["intercept"] + self.offset(x)

    def offset(self, x: Array) -> Array:
        return self.weights["offset"] * np.exp(-self.from_end(x) / OFFSET_YEARS)

    def from_end(self, x: Array) -> Array:
        """The years between each row and the end of training."""
        return np.abs(x[..., 0] - self.weights["high"][..., 0])

    def _terms(self, x: Array) -> dict[str, Array]:
        """Blocks of terms, by name. The data decides how much each block may contribute."""
        w, where = self.weights, self._where
        season, heat = x[..., where["season"]], where["temperature"]
        warmth = season[..., :2]
        if heat:
            warmth = (x[..., heat] - w["mean"][..., heat[:1]]) / w["spread"][..., heat[:1]]
        water, coupled = self._hydrostatic(x, warmth) if where["level"] else ({}, {})
        blocks = {"constant": np.ones_like(x[..., :1])} | water
        if self.settings["season"] or not heat:
            blocks |= {"year": season[..., :2], "half year": season[..., 2:]}
        blocks |= coupled
        if heat:
            blocks["heat"] = warmth
            if self.settings["frost"]:
                frost = np.minimum(x[..., heat[FROST_LAGS]] - w["cold"], 0)
                blocks["frost"] = frost / w["spread"][..., heat[:1]]
        return blocks | self._others(x) | {"age": self._age(x)[..., None]}

    def _hydrostatic(self, x: Array, warmth: Array) -> tuple[dict[str, Array], dict[str, Array]]:
        """The level's own terms, and those that couple it with the temperature."""
        w, where, knots = self.weights, self._where, self.settings["knots"]
        heads, low, span = self._heads(x, where["level"])
        dry = w["dry"][..., None]
        heads = np.maximum(heads, np.where(dry > 0, dry, -np.inf))
        head, creep = heads[..., :1], heads[..., 1:] - heads[..., :1]
        # Couplings stop at the edge of the trained range. Only the plain responses go beyond it.
        within = np.minimum(np.maximum(heads, 0), 1)
        unusual = within[..., :1] - (w["mean"][..., where["level"][:1]] - low) / span
        bends = _bends(within[..., None], knots).swapaxes(-1, -2)  # by knot, and then by lag
        own = {"head": head, "bends": _bends(head, knots), "creep": creep}
        own["creep by head"] = unusual * creep
        if where["hysteresis"]:
            play = x[..., where["hysteresis"]] / span
            own["creep of bends"] = (bends[..., 1:] - bends[..., :1]).reshape(*x.shape[:-1], -1)
            own |= {"hysteresis": play, "hysteresis by head": unusual * play}
        # Water shields the face from the air, and opens joints: heat acts otherwise at each level.
        by_bends = _products(bends[..., 0], warmth)
        return own, {"heat by head": unusual * warmth, "heat by bends": by_bends}

    def _others(self, x: Array) -> dict[str, Array]:
        """Rain, the soil, further loads, and last the thermometers."""
        w, blocks = self.weights, {}
        for name, at in self._where.items():
            if name in ("recharge", "dryness") and at:
                blocks[name] = (x[..., at] - w["mean"][..., at]) / w["spread"][..., at[1:2]]
            elif name == "rainfall" or ":" in name:
                if kind_of(name).amount:
                    blocks[name] = x[..., at] / w["spread"][..., at[1:2]]
                else:
                    heads = self._heads(x, at)[0]
                    blocks[name] = np.concatenate([heads, _bends(heads[..., :1], OTHER_KNOTS)], -1)
        if "recharge" in blocks:  # wet ground answers otherwise than dry
            blocks["recharge by dryness"] = blocks["dryness"][..., :1] * blocks["recharge"]
        if at := self._where["thermometers"]:
            blocks["thermometers"] = x[..., at] / w["spread"][..., at[:1]]
        return blocks

    def _heads(self, x: Array, at: list[int]) -> tuple[Array, Array, Array]:
        """A load and its lags as shares of its range in training; and that range."""
        values, low = x[..., at], self.weights["low"][..., at[:1]]
        values[..., 1:] += values[..., :1]
        span = _span(low, self.weights["high"][..., at[:1]])
        return (values - low) / span, low, span

    def _age(self, x: Array) -> Array:
        """ln(1 + age / time constant), where the age counts ever less after the end of training."""
        first, last = self.weights["low"][..., 0], self.weights["high"][..., 0]
        constant, fade, gain = np.moveaxis(self.weights["ageing"], -1, 0)
        age, span = np.maximum(x[..., 0] - first, 0), _span(first, last)
        age = np.minimum(age, span) - fade * np.expm1(-np.maximum(age - span, 0) / fade)
        return gain * np.log1p(age / constant)


def _with_shrunk_trend(ridge: Ridge, rows: Array) -> Ridge:
    """Every prediction extrapolates the last term, so it is kept only as far as it stands out."""
    slope, column = ridge.slopes[-1], ridge.covariance[-1]
    deviation = mean_deviation(rows[:, -1] - rows[:, :-1] @ ridge.slopes)
    evidence = (slope * np.ptp(rows[:, -2]) / deviation / TREND) ** 6 + 1e-9
    dropped = 1 / (1 + evidence)
    return ridge._replace(
        slopes=ridge.slopes - dropped * column * slope / column[-1],
        covariance=ridge.covariance - dropped * np.outer(column, column) / column[-1],
        penalty=np.r_[
            ridge.penalty[:-1], ridge.penalty[-1] + ridge.scatter / column[-1] / evidence
        ],
    )


def _bends(head: Array, knots: int) -> Array:
    """Rounded hinges: a smooth curve of the level that runs straight on past both ends."""
    past = head * knots - np.arange(0.5, knots - 1)
    within = np.minimum(np.maximum(past, 0), 1)
    return within * (past - within / 2) / knots


def _products(first: Array, second: Array) -> Array:
    return (first[..., None] * second[..., None, :]).reshape(*first.shape[:-1], -1)


def _span(low: Array, high: Array) -> Array:
    """1 for a constant: safe to divide by."""
    return high - low + (high == low)
