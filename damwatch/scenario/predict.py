"""Expected values, bands and parts under a plan."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from damwatch.loads.series import SPIN_UP, LoadSeries
from damwatch.model import Array
from damwatch.model.calibration import BAND
from damwatch.model.expectation import Expectation
from damwatch.model.factors import Factors, Loading
from damwatch.model.parts import Parts, by_rows, parts
from damwatch.model.version import Model
from damwatch.monitor.comparison import EXCESS
from damwatch.quality.flags import Flag, quality
from damwatch.records import YEAR, UserError, iso
from damwatch.scenario import analogues
from damwatch.scenario.course import Course, Gap
from damwatch.scenario.past import Past, end_of
from damwatch.scenario.plan import FURTHEST, Plan

COLUMNS = ("expected", "lower", "upper", "quality", *Parts._fields)
TIMES_AT_ONCE = 8192  # whose factors are in memory
NOTICEABLE = 1.02  # a band that assumed loads widen by more than this is flagged
RATE, RATE_EXCESS = "level_8d", 0.1  # the level's departure from that lag shows how fast it moves
MEASURES = (*Parts._fields, "expected", "variance", "least", "level", "temperature", "rate")


class Prediction(NamedTuple):
    """Of one instrument, at each time. The numbers are NaN where there is none."""

    columns: dict[str, np.ndarray]  # COLUMNS
    beyond: dict[str, np.ndarray]  # where the level, temperature or rate passes that in training


class Scenario:
    """The loads of a dam under a plan, as its models need them."""

    def __init__(
        self, models: Mapping[str, Model], past: Past, plan: Plan, times: Array | None = None
    ) -> None:
        """`times` are those to predict at, in order: the plan's own, unless given."""
        self.times = plan.times if times is None else times
        if self.times[-1] > end_of(past) + FURTHEST > -np.inf:
            raise UserError(
                f"the plan runs more than {FURTHEST / YEAR:.0f} years past the recorded loads,"
                f" which end at {iso(end_of(past))}: check its dates"
            )
        self.models = models
        used = {load for m in models.values() for load in (*m.record.loads, *m.record.thermometers)}
        self.courses = {name: Course(name, past, plan, self.times) for name in past if name in used}
        self.gaps: dict[str, list[Gap]] = {n: c.gaps for n, c in self.courses.items() if c.gaps}
        self.years = min((self.courses[name].years.count for name in self.gaps), default=0)

    def predictions(self) -> dict[str, Prediction]:
        means = {name: np.zeros((len(self.times), len(MEASURES))) for name in self.models}
        squares = {name: np.zeros(len(self.times)) for name in self.models}
        same_levels = all(self.courses[load].kind.name != "level" for load in self.gaps)
        hydrostatic: dict[tuple[str, int], Array] = {}
        for name, rows, share, x in self.factors():
            found = _measures(self.models[name], x, hydrostatic.get((name, rows.start)))
            if same_levels:
                hydrostatic[name, rows.start] = found[:, MEASURES.index("hydrostatic")].copy()
            means[name][rows] += share * found
            squares[name][rows] += share * found[:, MEASURES.index("expected")] ** 2
        return {name: self._prediction(name, means[name], squares[name]) for name in self.models}

    def factors(self) -> Iterator[tuple[str, slice, float, Array]]:
        """An instrument, some rows of `times`, and their share and factors in one analogue.
        The shares of each row add up to one. A row that the loads do not reach has none."""
        first_gap = min((own[0].start for own in self.gaps.values()), default=np.inf)
        certain = int(self.times.searchsorted(first_gap, "right"))
        shifts = analogues.shifts(self.years) if self.gaps else [0.0]
        loads = {name: course.series(shifts[0]) for name, course in self.courses.items()}
        # Factors keep the soil's state, and the daemon may be using these models.
        own = {name: replace(model.factors) for name, model in self.models.items()}
        yield from self._factors(own, loads, 0, certain, 1.0)
        if certain == len(self.times):
            return
        at_gap = Loading(loads, np.array([first_gap]))
        for name in (name for name in own if self.is_known(name).any()):
            own[name].of(at_gap)  # each analogue goes on from this state
        for shift in shifts:
            loads = {name: course.series(shift) for name, course in self.courses.items()}
            yield from self._factors(
                deepcopy(own), loads, certain, len(self.times), 1 / len(shifts)
            )

    def is_known(self, name: str) -> np.ndarray:
        """Whether the loads go back far enough at each time, by the monitor's rule."""
        record = self.models[name].record
        starts = (self.courses[n].start if n in self.courses else np.inf for n in record.loads)
        return self.times >= max(starts) + SPIN_UP * (self.times > record.trained_until)

    def _factors(
        self,
        factors: Mapping[str, Factors],
        loads: Mapping[str, LoadSeries],
        first: int,
        end: int,
        share: float,
    ) -> Iterator[tuple[str, slice, float, Array]]:
        for at in range(first, end, TIMES_AT_ONCE):
            rows = slice(at, min(at + TIMES_AT_ONCE, end))
            loading = Loading(loads, self.times[rows])
            for name, own in factors.items():
                if self.is_known(name)[rows].any():
                    yield name, rows, share, own.of(loading)

    def _prediction(self, name: str, means: Array, squares: Array) -> Prediction:
        record, known = self.models[name].record, self.is_known(name)
        mean = dict(zip(MEASURES, np.where(known, means.T, np.nan), strict=True))
        expected, own = mean["expected"], mean["variance"]
        variance = own + analogues.widening(self.years) * np.maximum(squares - expected**2, 0)
        half = BAND * np.sqrt(variance)
        lower = np.maximum(expected - half, np.where(mean["least"] > 0, mean["least"], -np.inf))
        beyond = {key: mean[key] > most for key, most in (EXCESS | {"rate": RATE_EXCESS}).items()}
        assumed = [self.courses[n].is_assumed(self.times) for n in record.loads if n in self.gaps]
        flags = {
            Flag.ASSUMED_LOADS: np.any([variance > NOTICEABLE**2 * own, *assumed], axis=0) & known,
            Flag.EXTRAPOLATING: beyond["level"] | beyond["temperature"],
            Flag.NO_LOADS: ~known,
            Flag.FITTED: known & (self.times <= record.trained_until),
        }
        columns = mean | {"lower": lower, "upper": expected + half, "quality": _qualities(flags)}
        return Prediction({key: columns[key] for key in COLUMNS}, beyond)


def unpredicted(times: Sequence[float] | Array, flag: Flag) -> Prediction:
    columns = dict.fromkeys(COLUMNS, np.full(len(times), np.nan))
    return Prediction(columns | {"quality": np.full(len(times), flag.value, object)}, {})


def _measures(model: Model, x: Array, hydrostatic: Array | None) -> Array:
    """A column for each of MEASURES."""
    table = by_rows(lambda rows: np.array(model.expect(rows)), x)
    own = dict(zip(Expectation._fields, table.T, strict=True))
    found, rate = parts(model, x, whole=own["expected"], hydrostatic=hydrostatic), np.zeros(len(x))
    if RATE in model.columns:
        rate = model.ensemble.regression.beyond(x, model.columns.index(RATE))
    excess = own["level_excess"], own["temperature_excess"], rate
    return np.column_stack([*found, found.expected, own["sigma"] ** 2, own["least"], *excess])


def _qualities(flags: Mapping[Flag, np.ndarray]) -> np.ndarray:
    bits = 1 << np.arange(len(flags))
    words = [quality(compress(flags, code & bits)) for code in range(1 << len(flags))]
    return np.array(words, object)[bits @ np.array(list(flags.values()))]
