"""A short cut through the readings at which nothing happens, which are nearly all of them.

It runs the same filters as `Comparison`, but none of the rules, and stops before the first reading
that comes near any limit. A test holds the two to the same verdicts and the same state.
"""

from collections.abc import Iterable, Mapping
from operator import attrgetter

from damwatch.detect.behaviour import LEANING, paced
from damwatch.detect.thresholds import same_for, thresholds
from damwatch.model.calibration import BAND
from damwatch.model.expectation import Expectation
from damwatch.model.noise import KalmanFilter
from damwatch.model.version import Model
from damwatch.monitor.comparison import EXCESS, band
from damwatch.monitor.doubt import Doubts
from damwatch.monitor.state import State
from damwatch.quality.samples import Sample
from damwatch.records import Verdict

Expected = tuple[Model, Mapping[float, Expectation]]  # by time

_fields = attrgetter(*KalmanFilter.__annotations__)


def is_calm(state: State, model: Model) -> bool:
    """Whether this model compared the last reading, and nothing was left open."""
    behaviour, believed = state.behaviour, state.believed
    compared = state.model == model.version and believed is not None and believed[0] == state.time
    unsettled = state.raised or state.doubts or state.beyond or state.sensor.faults.bursts
    stirred = behaviour.episode or behaviour.gross.bursts or behaviour.jump.last
    return compared and not (unsettled or stirred or behaviour.drift.share > LEANING)


def calm_verdicts(
    state: State,
    samples: Iterable[Sample],
    active: Expected,
    baseline: Expected,
    doubts: Doubts,
    per_year: float,
) -> list[Verdict]:
    (model, of_model), (base, of_base) = active, baseline
    calibration, version, behaviour = model.calibration, model.version, state.behaviour
    noise, longest_run, flat_line = (
        calibration.noise,
        calibration.longest_run,
        state.sensor.flat_line,
    )
    jump, kalman, drift = behaviour.jump, behaviour.jump.filter, behaviour.drift
    level, temperature = EXCESS["level"], EXCESS["temperature"]
    shortest = longest = 0.0
    verdicts: list[Verdict] = []
    for sample in samples:
        time, reading, name, value, flags, _ = sample
        own, based = of_model.get(time), of_base.get(time)
        if flags or not (own and based) or doubts[time] or flat_line.may_stick(longest_run):
            break
        expected, sigma, _, level_excess, temperature_excess, least, _ = own
        sigma, based = (own.facing(value).sigma if least else sigma), based.facing(value)
        residual = value - expected
        if abs(residual) > BAND * sigma or level_excess > level or temperature_excess > temperature:
            break

        interval, days = paced(behaviour.interval, time - kalman.time)
        if not shortest < interval < longest:
            shortest, longest = same_for(interval)
            step = thresholds(noise, interval, per_year).jump / 2
            *_, limit, memory = thresholds(base.calibration.noise, interval, per_year)
        before = _fields(kalman), drift.mean, drift.share
        filtered, variance = kalman.advance(noise, time)
        forecast = expected + (filtered + jump.shift)
        largest = step * calibration.innovation_sigma(variance, expected - jump.expected)
        drift.update((value - based.expected) / based.sigma, days, memory, limit)
        if abs(value - forecast) > largest or drift.share > LEANING:
            jump.filter, drift.mean, drift.share = KalmanFilter(*before[0]), *before[1:]
            break

        kalman.learn(value - forecast, variance)
        flat_line.update(value, expected, sigma, longest_run, False)
        behaviour.interval, behaviour.bound.last = interval, residual / sigma
        jump.expected, numbers = expected, band(sample, own, BAND * own.sigma, forecast)
        verdicts.append(Verdict._make((name, time, value, *numbers, "good", version, reading)))
    if verdicts:
        state.count, state.time = state.count + len(verdicts), verdicts[-1].time
        state.believed, state.outside = (state.time, verdicts[-1].observed), None
    return verdicts
