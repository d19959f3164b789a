"""The long-term rate of a corrected reading, with an interval that allows for slow noise.

    corrected = a line with a bend at half time + steps + what the model missed + noise

What the model missed is a yearly cycle and a share of the loads' effect. The noise is a scatter
plus a process with a memory of weeks to decades. One record cannot tell which, so the generalised
least squares fits under many kinds of noise are averaged, each by its restricted likelihood. The
interval is the middle 95% of that mixture of Student's t distributions.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from damwatch.analysis.estimate import CONFIDENCE, Estimate
from damwatch.model import Array
from damwatch.records import DAY, YEAR

SHORTEST = 720 * DAY  # in less, a drift cannot be told from the seasons
MOST_BINS, FEWEST_BINS, NARROWEST = 96, 16, 14 * DAY
MEMORIES = 15 * DAY * 3.0 ** np.arange(7)  # time constants, up to 30 years
# Each row weighs the memories: one alone, or all together, as in noise of a power law.
MIXTURES = np.r_[np.eye(7)[[1, 4, 5, 6]], (MEMORIES / YEAR) ** np.array([[0.0], [0.5], [1.0]])]
# Over a few years a random walk passes for noise with a shorter memory, so it has better odds.
PRIOR = np.where(MIXTURES[:, :-1].any(1), 1.0, 15.0)
SLOW_SHARES = 4.0 ** np.arange(-3, 6)  # the slow process's variance in the record, over the scatter
CLEAR = 5.0  # standard errors, beyond which a step or a stray bin is taken out
MOST_FOUND = 6
SIDE = 2  # bins that a found step needs on each side, and each half of the record

Pace = Literal["slowing", "speeding up", "reversed"]


class Step(NamedTuple):
    time: float  # of the first reading after it
    size: Estimate


class Drift(NamedTuple):
    """Rates are in the instrument's unit a year, and leave out the steps."""

    rate: Estimate  # the mean from `start` to `end`
    earlier: Estimate  # in the first half
    later: Estimate
    pace: Pace | None  # None if the two halves cannot be told apart
    start: float
    middle: float
    end: float
    steps: list[Step]
    at_middle: float  # the line's value there, before any step
    net: float  # the median of the last year less that of the first, with the steps in it

    def at(self, times: Array) -> Array:
        years = (times - self.middle) / YEAR
        line = self.at_middle + years * np.where(years < 0, self.earlier.value, self.later.value)
        return line + sum(size.value * (times >= time) for time, size in self.steps)


def drift(
    times: Array, corrected: Array, reversible: Array, breaks: Iterable[float] = ()
) -> Drift | None:
    """Of readings in time order; None if they are too few. `reversible` is what was taken off each.
    A step of any size is allowed at each of `breaks`, and clear steps are found elsewhere."""
    if len(times) < FEWEST_BINS or times[-1] - times[0] < SHORTEST:
        return None
    known = {int(row) for row in times.searchsorted(list(breaks))} - {0, len(times)}
    bins = _Bins(times, corrected, reversible, known)
    if not bins.suffice(known):
        return None
    steps, strays = sorted(known), list[int]()
    fit = _Fit(bins, steps, strays)
    for _ in range(MOST_FOUND):
        if not bins.suffice([*steps, *strays, 0]) or not (found := fit.worst()):
            break
        if found.is_step:
            steps.append(bins.place_step(found.bin, fit.missed(), found.size))
        else:
            strays.append(found.bin)
        fit = _Fit(bins, steps, strays)
    return fit.result()


class _Bins:
    """Medians over equal stretches of time, so that neither spikes nor dense readings pull the fit.
    A bin also begins at each row of `cuts`."""

    def __init__(self, times: Array, values: Array, reversible: Array, cuts: Iterable[int]) -> None:
        self.times, self.values, self.reversible = times, values, reversible
        span = times[-1] - times[0]
        edges = np.linspace(times[0], times[-1], int(min(MOST_BINS, span // NARROWEST)) + 1)
        self.first = np.unique([*times.searchsorted(edges[:-1]), *cuts])
        self.counts = np.diff(self.first, append=len(times))
        self.time, self.value = self.medians(times), self.medians(values)
        self.middle = float(times[0] + span / 2)
        lengths = times[self.first + self.counts - 1] - times[self.first]
        self.spectra = _spectra(self.time, lengths * (self.counts + 1) / (3 * self.counts))

    def medians(self, values: Array) -> Array:
        ranked = values[np.lexsort((values, np.repeat(self.first, self.counts)))]
        return (
            ranked[self.first + (self.counts - 1) // 2] + ranked[self.first + self.counts // 2]
        ) / 2

    def suffice(self, extras: Sequence[int] | set[int]) -> bool:
        early = int((self.time < self.middle).sum())
        halves = min(early, len(self.time) - early)
        return len(self.time) - len(extras) >= FEWEST_BINS and halves >= SIDE

    def terms(self) -> Array:
        """A row for each reading. The second and third terms are the years of each half."""
        years, angle = (self.times - self.middle) / YEAR, 2 * np.pi * self.times / YEAR
        loads = (self.reversible - self.reversible.mean()) / (self.reversible.std() or 1.0)
        halves = np.minimum(years, 0), np.maximum(years, 0)
        return np.column_stack([np.ones(len(years)), *halves, np.sin(angle), np.cos(angle), loads])

    def place_step(self, at: int, missed: Array, size: float) -> int:
        """The first row after a step that lies in the bin `at`, or in the one before."""
        first, end = self.first[at - 1], self.first[at] + self.counts[at]
        before = np.median(missed[self.first[at - SIDE] : first])
        left = missed[first:end] - before
        gains = np.abs(left) - np.abs(left - size)
        return int(first + 1 + gains[::-1].cumsum()[::-1][1:].argmax())


class _Found(NamedTuple):
    is_step: bool
    bin: int
    size: float


class _Fit:
    """The fits under all kinds of noise. Arrays run by mixture, then by share of slow noise."""

    def __init__(self, bins: _Bins, steps: list[int], strays: list[int]) -> None:
        self.bins, self.steps = bins, steps
        rows, count = np.arange(len(bins.times)), len(bins.time)
        terms = np.column_stack([bins.terms(), *(rows >= row for row in steps)])
        x = np.add.reduceat(terms, bins.first) / bins.counts[:, None]
        x[:, 1], x[:, 2] = bins.medians(terms[:, 1]), bins.medians(terms[:, 2])
        self.terms, self.centre = terms, float(np.median(bins.value))
        x, y = np.c_[x, np.eye(count)[:, strays]], bins.value - self.centre

        variances, self.axes = bins.spectra
        self.scale = (1 + SLOW_SHARES[:, None] * variances[:, None, :]) ** -0.5
        self.x = self.scale[..., None] * (self.axes @ x)[:, None]
        whitened = self.scale * (self.axes @ y)[:, None]
        # A term that the readings cannot show, as a season in yearly readings, is held at zero.
        gram = self.x.mT @ self.x + 1e-12 * np.eye(x.shape[1])
        self.inverse = np.linalg.inv(gram)
        self.slopes = (self.inverse @ self.x.mT @ whitened[..., None])[..., 0]
        self.left = whitened - (self.x @ self.slopes[..., None])[..., 0]
        self.freedom = count - x.shape[1]
        self.variance = (self.left**2).sum(-1) / self.freedom + 1e-18
        likelihood = np.log(self.scale).sum(-1) - np.linalg.slogdet(gram)[1] / 2
        likelihood -= self.freedom / 2 * np.log(self.variance)
        weights = PRIOR[:, None] * np.exp(likelihood - likelihood.max())
        self.weights = weights / weights.sum()
        self.mean = np.tensordot(self.weights, self.slopes, 2)

    def missed(self) -> Array:
        """Each reading less the fit."""
        return self.bins.values - self.terms @ self.mean[: self.terms.shape[1]]

    def worst(self) -> _Found | None:
        """The clearest further step or stray bin under the likeliest noise, if one is clear."""
        best, count = (
            np.unravel_index(self.weights.argmax(), self.weights.shape),
            len(self.bins.time),
        )
        starts = np.arange(SIDE, count - SIDE + 1)
        shapes = np.c_[np.eye(count), np.arange(count)[:, None] >= starts]
        shapes, x = self.scale[best][:, None] * (self.axes[best[0]] @ shapes), self.x[best]
        shapes -= x @ (self.inverse[best] @ (x.T @ shapes))
        norms = np.maximum((shapes**2).sum(0), 1e-9)
        sizes = self.left[best] @ shapes / norms
        at = int((sizes**2 * norms).argmax())
        gain = sizes[at] ** 2 * norms[at]
        rest = (self.variance[best] * self.freedom - gain) / (self.freedom - 1)
        if gain <= CLEAR**2 * max(rest, 1e-12):
            return None
        return _Found(at >= count, at if at < count else int(starts[at - count]), float(sizes[at]))

    def result(self) -> Drift:
        times, units = self.bins.times, np.eye(len(self.mean))
        early, late, first = units[1], units[2], self.terms.shape[1] - len(self.steps)
        rate, earlier, later, change = map(
            self._estimate, ((early + late) / 2, early, late, late - early)
        )
        steps = sorted(map(Step, times[self.steps].tolist(), map(self._estimate, units[first:])))
        period = float(times[0]), self.bins.middle, float(times[-1])
        at_middle = self.centre + float(self.mean[0])
        values, pace = self.bins.values, _pace(earlier, later, change)
        net = np.median(values[times > times[-1] - YEAR]) - np.median(
            values[times < times[0] + YEAR]
        )
        return Drift(rate, earlier, later, pace, *period, steps, at_middle, float(net))

    def _estimate(self, shares: Array) -> Estimate:
        """Of a sum of the slopes, each by its share."""
        from scipy.special import stdtr

        likely = self.weights > 1e-4
        weights, means = self.weights[likely], self.slopes[likely] @ shares
        errors = np.sqrt(self.variance[likely] * (self.inverse[likely] @ shares @ shares))
        centre = float(weights @ means / weights.sum())
        reach = (np.abs(means - centre) + 4 * errors).max()
        values = centre + reach * np.sinh(np.linspace(-4, 4, 61)) / np.sinh(4)
        below = stdtr(self.freedom, (values[:, None] - means) / errors) @ weights / weights.sum()
        low, high = np.interp([(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], below, values)
        return Estimate(centre, float(low), float(high))


def _spectra(times: Array, inner: Array) -> tuple[Array, Array]:
    """Of each mixture's covariance at these times: the eigenvalues, and the eigenvectors as rows.
    In those axes any share of scatter can be added for nothing. `inner` is the mean time between
    two readings of a bin, over which the slow noise averages out."""
    apart = np.abs(times[:, None] - times) + np.diag(inner)
    covariances = np.tensordot(MIXTURES, np.exp(-apart / MEMORIES[:, None, None]), 1)
    within = covariances.diagonal(0, 1, 2).mean(1) - covariances.mean((1, 2))
    variances, axes = np.linalg.eigh(covariances / within[:, None, None])
    return np.maximum(variances, 0), axes.mT


def _pace(earlier: Estimate, later: Estimate, change: Estimate) -> Pace | None:
    if earlier.sign * later.sign < 0:
        return "reversed"
    if change.sign * later.sign > 0:
        return "speeding up"
    return "slowing" if change.sign * earlier.sign < 0 else None
