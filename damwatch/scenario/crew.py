"""The crew's table: for each instrument and level of a plan, what to expect and when to call."""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from math import ceil, floor, inf, log10
from typing import NamedTuple

import numpy as np

from damwatch.alarms.incidents import is_movement
from damwatch.dam import Instrument
from damwatch.model import Array
from damwatch.records import DAY, HOUR, MINUTE, Offset, Verdict
from damwatch.report import html, words
from damwatch.scenario.outlook import Predictor
from damwatch.scenario.past import NO_SAMPLES
from damwatch.scenario.plan import Plan
from damwatch.scenario.predict import Prediction

LEVELS = 20, 150  # rows at round levels: up to one a week, within these bounds
PERIODS = 8  # no two rows are further apart than this share of the plan, or a day
CHART_POINTS = 300
CHART_SIZE = 600, 100

templates = html.environment("damwatch.scenario")


class Row(NamedTuple):
    time: float
    level: float
    expected: float
    low: float  # call below this
    high: float
    fixed_low: bool  # a fixed limit sets it, and not the band
    fixed_high: bool
    extrapolated: bool

    @property
    def passes_a_limit(self) -> bool:
        return self.expected < self.low or self.expected > self.high


class Chart(NamedTuple):
    """The points of SVG shapes, and the values at the bottom and the top."""

    band: str
    line: str
    low: float
    high: float


class Card(NamedTuple):
    """One instrument's table. Its numbers are as the crew reads them, where one sensor gives it."""

    name: str
    instrument: Instrument
    version: str
    gain: float  # of a raw value, to the instrument's own
    is_raw: bool  # the numbers differ from those on damwatch's pages
    rows: list[Row]
    limits: list[str]
    scale: float  # the narrowest band's half, which decides the decimals
    chart: Chart
    in_alarm: bool
    newest: Verdict | None


def crew_table(predictor: Predictor, plan: Plan, now: float) -> tuple[str, list[str]]:
    """A page of HTML that needs no other file, and the notes on it."""
    settings, level = predictor.settings, plan.loads.get("level", NO_SAMPLES)
    dam, stages = settings.dam, _stages(plan)
    drawn = np.linspace(plan.times[0], plan.times[-1], CHART_POINTS) // DAY * DAY
    drawn = drawn + plan.times[0] % DAY
    times = np.union1d(stages, drawn[(stages[0] < drawn) & (drawn < stages[-1])])
    outlook, at = predictor.outlook(plan, times), times.searchsorted(stages)
    levels = np.interp(times, *level, np.nan, np.nan) if len(level.times) else times * np.nan
    alarms = predictor.store.alarms(open_only=True)
    moved = {alarm.instrument for alarm in alarms if is_movement(alarm)}
    offsets, cards = predictor.store.offsets(), []
    for name, model in predictor.models.items():
        prediction, instrument = outlook.predictions[name], dam.instruments[name]
        if np.isnan(prediction.columns["expected"][at]).all():
            continue
        own = [each for each in offsets if each.instrument == name]
        gain, zero = _conversions(instrument, own, times)
        rows = _rows(instrument, prediction, times, levels, gain, zero)
        lower, expected, upper = (prediction.columns[key] for key in ("lower", "expected", "upper"))
        half = np.nanmin(np.minimum(upper - expected, expected - lower))
        cards.append(
            Card(
                name,
                instrument,
                model.version,
                gain[-1],
                bool((gain != 1).any() or zero.any()),
                [rows[each] for each in at.tolist()],
                list(_limits(instrument, gain[-1], zero[-1])),
                half / abs(gain[-1]),
                _chart(times, prediction, gain, zero),
                name in moved,
                predictor.store.newest_verdict(name),
            )
        )
    page = templates.get_template("crew.html").render(
        dam=dam,
        zone=settings.site.timezone,
        words=words,
        cards=cards,
        notes=outlook.notes,
        level=level.values,
        stages=stages,
        hours=stages[-1] - stages[0] < DAY * (len(stages) - 1),
        loads_until=max(gauge.series.end for gauge in predictor.gauges.values()),
        now=now,
        size=CHART_SIZE,
    )
    return page, outlook.notes


def _stages(plan: Plan) -> Array:
    """The plan's ends, the times at which it passes round levels, and some in long pauses."""
    first, last = plan.times[[0, -1]]
    level, passes = plan.loads.get("level", NO_SAMPLES), np.empty(0)
    if len(level.times) and (span := np.ptp(level.values)):
        most = np.clip((last - first) / (7 * DAY), *LEVELS)
        powers = count(floor(log10(span / most)))
        steps = (digit * 10.0**power for power in powers for digit in (1, 2, 5))
        step = next(s for s in steps if _count(level.values, s) <= most or s > span)
        passes = level.times[[level.values.argmin(), level.values.argmax()]]
        if _count(level.values, step) <= most:
            passes = np.r_[passes, list(_passes(*level, step))]
        turns = np.flatnonzero(np.diff(np.sign(np.diff(level.values).round(9)))) + 1
        if len(turns) <= PERIODS:
            passes = np.r_[passes, level.times[turns]]
    times = np.unique(np.r_[first, passes, last])
    times = times[np.r_[True, np.diff(times) > MINUTE]]
    pause = max(ceil((last - first) / PERIODS / DAY) * DAY, DAY) if last - first > DAY else 3 * HOUR
    between = [np.arange(a, b - pause / 2, pause) for a, b in pairwise(times)]
    return np.unique(np.concatenate([times, *between]))


def _count(levels: Array, step: float) -> float:
    return np.abs(np.diff(np.floor(levels / step))).sum()


def _passes(times: Array, levels: Array, step: float) -> Iterator[float]:
    """When straight lines through the levels pass a multiple of `step`."""
    floors = np.floor(levels / step).astype(int)
    for at in np.flatnonzero(np.diff(floors)).tolist():
        low, high = sorted(floors[at : at + 2])
        for passed in np.arange(low + 1, high + 1) * step:
            share = (passed - levels[at]) / (levels[at + 1] - levels[at])
            yield round(times[at] + share * (times[at + 1] - times[at]))


def _conversions(
    instrument: Instrument, offsets: Sequence[Offset], times: Array
) -> tuple[Array, Array]:
    """At each time, value = gain * raw + zero. A formula or a sum has no one raw value."""
    if instrument.parts:
        return np.ones(len(times)), np.zeros(len(times))
    gains = [(own := instrument.conversion(time)).sign * own.scale for time in times.tolist()]
    return np.array(gains), np.array([instrument.calibrated(0, t, offsets) for t in times.tolist()])


def _rows(
    instrument: Instrument, found: Prediction, times: Array, levels: Array, gain: Array, zero: Array
) -> list[Row]:
    limits = instrument.warning, instrument.critical
    least = max((limit.low for limit in limits if limit.low is not None), default=-inf)
    most = min((limit.high for limit in limits if limit.high is not None), default=inf)
    expected, lower, upper = (found.columns[key] for key in ("expected", "lower", "upper"))
    ends = (np.array([np.maximum(lower, least), np.minimum(upper, most)]) - zero) / gain
    fixed = np.array([lower < least, upper > most])
    ends, fixed = (np.where(gain > 0, pair, pair[::-1]) for pair in (ends, fixed))
    beyond = np.any(list(found.beyond.values()), axis=0)
    columns = times, levels, (expected - zero) / gain, *ends, *fixed, beyond
    return list(map(Row._make, zip(*(column.tolist() for column in columns), strict=True)))


def _limits(instrument: Instrument, gain: float, zero: float) -> Iterator[str]:
    below, above = ("below", "above") if gain > 0 else ("above", "below")
    for severity, limit in ("warning", instrument.warning), ("critical", instrument.critical):
        sides = [(below, limit.low), (above, limit.high)]
        said = [f"{side} {(at - zero) / gain:z.6g}" for side, at in sides if at is not None]
        if limit.rate:
            said.append(f"a change of more than {limit.rate / abs(gain):.6g} in a day")
        if said:
            yield f"{severity}: {' or '.join(said)}"


def _chart(times: Array, found: Prediction, gain: Array, zero: Array) -> Chart:
    curves = (
        np.array([found.columns[key] for key in ("lower", "upper", "expected")]) - zero
    ) / gain
    low, high, known = np.nanmin(curves), np.nanmax(curves), ~np.isnan(curves[0])
    across = CHART_SIZE[0] * (times[known] - times[0]) / (np.ptp(times) or 1)
    lower, upper, line = (
        [f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True)]
        for down in CHART_SIZE[1] * (high - curves[:, known]) / (high - low)
    )
    return Chart(" ".join(lower + upper[::-1]), " ".join(line), low, high)
