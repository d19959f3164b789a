"""What a training record holds beside the loads' effect: spikes, steps and a noisy stretch.

All are found in the residuals of the default regression. Taken for noise, they would bend the
fit and widen the band.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.base import mean_deviation
from damwatch.model.learners.hst import Hst
from damwatch.model.record import Change
from damwatch.quality.spikes import spikes
from damwatch.records import DAY, YEAR

# Between the means of the years before and after, in deviations within those years. A steady
# drift gives 3.5.
STEP = 4.0
SHORTEST, FEWEST = 60 * DAY, 5  # of a stretch on either side of a step: time, and readings
ABRUPT = 0.6  # of a step, that must show within `FEWEST` readings
MOST_STEPS, REFITS = 5, 5
# Steps are taken out only if that leaves this share of the residuals' deviation. Smaller ones are
# part of the instrument's slow noise, and are often undone later.
CLEARER = 0.55
GAIN_PRIOR = 0.02  # of the variance that the loads explain: less on one side shows no new gain
NOISIER, LASTING = 1.6, 30  # how many times the other readings' scatter; and for how many readings
ENOUGH = 2 * YEAR  # that must be left without a noisy stretch
EDGES = 60  # places where such a stretch may begin or end


class Reviewed(NamedTuple):
    sound: np.ndarray  # whether each row is no spike
    values: Array  # of all rows, with the earlier ones moved to the present position
    changes: list[Change]


def review(columns: Sequence[str], times: Array, x: Array, y: Array) -> Reviewed:
    def fitted(rows: np.ndarray, values: Array) -> Array:
        regression = Hst(columns).fit(x[rows], values[rows])
        return regression.predict(x) - regression.offset(x)

    expected = fitted(np.ones(len(y), bool), y)
    sound, values = ~spikes(y, y - expected), y
    found: list[Change] = []
    trials = [(mean_deviation((y - expected)[sound]), y, expected)]
    while len(found) < MOST_STEPS and (at := _step(times[sound], (values - expected)[sound])):
        since, before = float(times[sound][at]), values
        # The fit has absorbed a part of the step, which the nearest readings show the best.
        seasons = min(since - times[0], times[-1] - since) >= YEAR
        for measure in [_jump, *[_difference if seasons else _jump] * REFITS]:
            size, gain = measure(times[sound], expected[sound], (values - expected)[sound], at)
            values = values + (times < since) * (size + gain * (expected - expected[sound].mean()))
            expected = fitted(sound, values)
        found.append(Change("step", since, since, float((values - before)[times < since].mean())))
        deviation = mean_deviation((values - expected)[sound])
        if deviation < CLEARER * trials[-1][0]:
            trials.append((deviation, values, expected))
    _, values, expected = trials[-1]
    if noisy := _noisy_stretch(times[sound], expected[sound], (values - expected)[sound]):
        found.append(noisy)
    return Reviewed(sound, values, sorted(found, key=lambda change: change.since))


def _windows(times: Array, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of the year before each of these, and the end of the year from it on."""
    return times.searchsorted(times[at - 1] - YEAR), times.searchsorted(times[at] + YEAR)


def _step(times: Array, residuals: Array) -> int | None:
    """The first row after the clearest step."""
    at = np.arange(FEWEST, len(times) - FEWEST + 1)
    at = at[(times[at - 1] - times[0] >= SHORTEST) & (times[-1] - times[at] >= SHORTEST)]
    first, end = _windows(times, at)
    enough = (at - first >= FEWEST) & (end - at >= FEWEST)
    at, first, end = at[enough], first[enough], end[enough]
    sums, squares = (np.r_[0, (residuals**power).cumsum()] for power in (1, 2))
    before, after = (sums[at] - sums[first]) / (at - first), (sums[end] - sums[at]) / (end - at)
    within = squares[end] - squares[first] - (at - first) * before**2 - (end - at) * after**2
    scores = np.abs(after - before) / np.sqrt(np.maximum(within, 1e-18) / (end - first - 2))
    near = np.median(residuals[at[:, None] + np.arange(-FEWEST, FEWEST)].reshape(-1, 2, FEWEST), 2)
    scores *= (near[:, 1] - near[:, 0]) * (after - before) > ABRUPT * (after - before) ** 2
    return int(at[scores.argmax()]) if scores.max(initial=0) > STEP else None


def _jump(times: Array, expected: Array, residuals: Array, at: int) -> tuple[float, float]:
    """A step's size from the readings next to it, with no change of gain."""
    before, after = np.median(residuals[at - FEWEST : at + FEWEST].reshape(2, -1), 1)
    return float(after - before), 0.0


def _difference(times: Array, expected: Array, residuals: Array, at: int) -> tuple[float, float]:
    """By how much the year after a step exceeds the year before: at the usual loads, and in its
    gain. A piezometer behind cleaned drains drops only while the reservoir is full."""
    first, end = _windows(times, np.array(at))
    effect, lines = expected - expected.mean(), []
    for rows in slice(first, at), slice(at, end):
        own, left = effect[rows] - effect[rows].mean(), residuals[rows]
        gain = np.mean(own * left) / (own.var() + GAIN_PRIOR * effect.var() + 1e-18)
        lines.append(np.array([np.median(left - gain * effect[rows]), gain]))
    size, gain = (lines[1] - lines[0]).tolist()
    return size, gain


def _noisy_stretch(times: Array, expected: Array, residuals: Array) -> Change | None:
    """The likeliest stretch, of a year or more and now over, in which one residual differs from
    the next by more than elsewhere. Its size is the ratio of the two."""
    changes, count = np.abs(np.diff(residuals)) + 1e-12, len(times) - 1
    sums = np.r_[0, np.minimum(changes, np.quantile(changes, 0.98)).cumsum()]
    edges = np.unique(np.linspace(0, count, EDGES).astype(int))
    first, end = (edges[at] for at in np.triu_indices(len(edges), 1))
    length = times[end] - times[first]
    possible = (np.minimum(end - first, count - end) >= LASTING) & (length >= YEAR)
    possible &= (times[-1] - times[end] >= YEAR) & (np.ptp(times) - length >= ENOUGH)
    if not possible.any():
        return None
    first, end = first[possible], end[possible]
    within, rows = sums[end] - sums[first], end - first
    inside, outside = within / rows, (sums[-1] - within) / (count - rows)
    unlikelihood = rows * np.log(inside) + (count - rows) * np.log(outside)
    best = np.where(inside > outside, unlikelihood, np.inf).argmin()
    ratio, stretch = inside[best] / outside[best], np.r_[first[best] : end[best]]
    # Residuals also differ more where readings are sparser, or the loads move faster.
    moves = np.abs(np.diff(expected)) + 1e-12
    if ratio <= NOISIER * max(moves[stretch].mean() / np.delete(moves, stretch).mean(), 1):
        return None
    return Change("scatter", float(times[first[best]]), float(times[end[best]]), float(ratio))
