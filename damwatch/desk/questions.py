"""Asked before a change is made: whether a value, a date or a period is a typing mistake."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf, isfinite
from statistics import median
from typing import NamedTuple

from damwatch.config import Settings
from damwatch.ingest import numbers
from damwatch.quality.flags import Flag, flags_of
from damwatch.records import DAY, YEAR, Exclusion, Reading, UserError
from damwatch.report import words
from damwatch.store import Store, series

RECENT = 31 * DAY
SAMPLES, SAMPLED_PERIOD, FEWEST_SAMPLES = 200, 5 * YEAR, 5
CHANGE_FACTOR, CHANGE_QUANTILE = 2.0, 0.98
SHARE_OF_RANGE = 0.05  # a reading made by hand differs from a logger's by more than its noise
HEAVY_RAIN = 100.0  # mm; most samples of an amount are 0, and say nothing of a storm
SIDE, COMPARED = 5, 100  # readings on each side of an offset; and earlier ones, for the scatter


class Question(NamedTuple):
    text: str
    blocking: bool = True  # a script must confirm it too, and not only a person


class Unconfirmed(UserError):
    """Nothing was changed. The same act is carried out if it comes again, confirmed."""

    def __init__(self, questions: list[Question]) -> None:
        super().__init__(" ".join(question.text for question in questions))
        self.questions = questions


class Step(NamedTuple):
    """How the residuals differ on the two sides of a time."""

    size: float
    usual: float  # nine in ten of the earlier times showed less
    before: int
    after: int


def typed_number(written: object, fits: Callable[[float], bool] = lambda _: True) -> float:
    """A number as a person typed it. 12,905 can be read two ways, and `fits` may tell which."""
    if not (isinstance(written, str) and "," in written):
        return numbers.value(written)
    meanings = sorted({numbers.number(written, mark) for mark in ".,"}, key=abs)
    if len(likely := list(filter(fits, meanings)) if meanings[1:] else meanings) == 1:
        return likely[0]
    small, large = meanings
    raise ValueError(f"{written} can mean {small:.10g} or {large:.10g}: type one of those")


@dataclass
class Plausibility:
    settings: Settings
    store: Store
    now: float

    def of_value(self, channel: str, time: float, value: float) -> Iterator[Question]:
        """It needs no model: a value is compared with its neighbours in time."""
        dam = self.settings.dam
        load = next((each for each in dam.loads.measured.values() if each.channel == channel), None)
        readers = [dam.instruments[name] for name in dam.readers.get(channel, ())]
        ranges = [load and load.range, *(each.conversion(time).range for each in readers)]
        outside = [ends for ends in ranges if ends and not ends[0] <= value <= ends[1]]
        said = f"{value:.10g}"
        if not dam.alarms.is_valid(value):
            yield Question(f"{said} is a logger's error code, and would be stored as no reading.")
        elif outside:
            yield Question(
                f"{said} is outside {channel}'s range, {outside[0][0]:g} to {outside[0][1]:g}."
            )
        elif load and load.kind.amount:
            if not 0 <= value <= HEAVY_RAIN:
                yield Question(f"{said} is not a usual amount of {load.kind.name}.")
        elif far := self._far_from_neighbours(channel, time, value):
            nearest, limit = far
            yield Question(
                f"{said} is far from what {channel} read on {self._local(nearest.time)},"
                f" {nearest.value:.10g}. A change of more than {_rounded(limit):g} is unusual."
            )

    def value_meant(self, channel: str, time: float, written: object) -> float:
        try:
            return typed_number(written, lambda value: not any(self.of_value(channel, time, value)))
        except ValueError as error:
            raise UserError(f"the value {error}") from None

    def of_entry_time(self, time: float) -> Iterator[Question]:
        """An old record is continued at its own end, so that date is usual too."""
        newest = self.store.newest_time() or self.now
        if min(abs(time - self.now), abs(time - newest)) > RECENT:
            yield Question(f"{self._local(time)} is {words.span(self.now - time)} ago.")

    def of_date(self, name: str, channel: str, time: float) -> Iterator[Question]:
        """An offset's or an exclusion's, which may lie anywhere in the record."""
        first = self.store.oldest_reading(channel)
        if time > self.now + YEAR:
            yield Question(f"{self._local(time)} is {words.span(time - self.now)} from now.")
        elif first and time < first.time - YEAR:
            before = words.span(first.time - time)
            yield Question(f"{self._local(time)} is {before} before {name}'s first reading.")

    def of_exclusion(self, exclusion: Exclusion, channel: str) -> Iterator[Question]:
        from damwatch.loads.series import SPIN_UP  # it imports numpy

        name, store = exclusion.name, self.store
        for time in exclusion[1:]:
            yield from self.of_date(name, channel, time)
        earlier = [each[1:] for each in store.exclusions() if each.name in (name, channel)]
        had, had_span = store.extent(channel, outside=earlier)
        left, span = store.extent(channel, outside=[*earlier, exclusion[1:]])
        rest = f"That leaves {left:,} of {name}'s {words.counted(had, 'reading')} to train on"
        if span < SPIN_UP <= had_span or (had and not left):
            yield Question(f"{rest}: too few for a model, which needs a year.")
        elif left < had / 2:
            yield Question(f"{rest}.", blocking=False)

    def step(self, name: str, time: float) -> Step | None:
        """The median residual of the readings from `time` on, less that of those before."""
        store = self.store
        start, end = series.around(store, name, time, COMPARED)
        judged = [
            v for v in store.verdicts(name, start, end) if Flag.INVALID not in flags_of(v.quality)
        ]
        pairs = [(v.time, v.observed - v.expected) for v in judged if isfinite(v.expected)]
        before = [residual for at, residual in pairs if at < time]
        after = [residual for at, residual in pairs if at >= time][:SIDE]
        if not before or not after:
            return None
        earlier = [
            abs(median(before[at : at + len(after)]) - median(before[max(at - SIDE, 0) : at]))
            for at in range(1, len(before))
        ]
        size = median(after) - median(before[-SIDE:])
        return Step(size, _quantile(earlier, 0.9), len(before[-SIDE:]), len(after))

    def _far_from_neighbours(
        self, channel: str, time: float, value: float
    ) -> tuple[Reading, float] | None:
        """The nearest reading and the limit, unless the value fits the reading on either side."""
        far = []
        for way in -1, 1:
            if beside := self._valid_beside(channel, time, way):
                limit = self._largest_usual_change(channel, beside, abs(time - beside.time))
                if abs(value - beside.value) <= limit:
                    return None
                far.append((beside, limit))
        return min(far, key=lambda each: abs(each[0].time - time), default=None)

    def _valid_beside(self, channel: str, time: float, way: int) -> Reading | None:
        find = self.store.oldest_reading if way > 0 else self.store.newest_reading
        for _ in range(SAMPLES):
            reading = find(channel, time + way * 0.0005)
            if not reading or self.settings.alarms.is_valid(reading.value):
                return reading
            time = reading.time
        return None

    def _largest_usual_change(self, channel: str, beside: Reading, gap: float) -> float:
        """From pairs of readings that are `gap` apart, spread over the last years."""
        store, is_valid = self.store, self.settings.alarms.is_valid
        end = (store.newest_reading(channel) or beside).time
        start = (store.oldest_reading(channel, end - SAMPLED_PERIOD) or beside).time
        times = (start + (end - start) * n / SAMPLES for n in range(SAMPLES + 1))
        sampled = filter(None, (store.newest_reading(channel, time) for time in times))
        firsts = {reading for reading in sampled if is_valid(reading.value)}
        pairs = [(first, store.oldest_reading(channel, first.time + 0.9 * gap)) for first in firsts]
        changes = [abs(b.value - a.value) for a, b in pairs if b and is_valid(b.value)]
        values = [reading.value for reading in firsts]
        spread = _quantile(values, CHANGE_QUANTILE) - _quantile(values, 1 - CHANGE_QUANTILE)
        if len(changes) < FEWEST_SAMPLES or not spread:  # it still catches a lost decimal point
            return max(CHANGE_FACTOR * spread, abs(beside.value)) or inf
        return max(CHANGE_FACTOR * _quantile(changes, CHANGE_QUANTILE), SHARE_OF_RANGE * spread)

    def _local(self, time: float) -> str:
        return words.local(time, self.settings.site.timezone)


def _quantile(values: list[float], share: float) -> float:
    return sorted(values)[round(share * (len(values) - 1))] if values else 0.0


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
