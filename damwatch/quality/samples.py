"""From raw readings to an instrument's values: signs, offsets, formulas and sums."""

from collections.abc import Iterable, Iterator, Sequence
from math import nan
from operator import attrgetter
from typing import NamedTuple

from damwatch.calibration import Calibration
from damwatch.dam import Dam
from damwatch.quality.flags import Flag
from damwatch.quality.matching import rounds
from damwatch.records import Offset, Origin, Reading

CONTEXT = 3  # readings of each input that decide the values of a period, beyond its margin
# Of a raw reading, by its origin, and then by whether it is valid.
_FLAGS = [
    ((Flag.INVALID, *dated), dated)
    for dated in ((Flag.DATED_AT_RECEIPT,) * (origin == Origin.RECEIPT) for origin in Origin)
]


class Sample(NamedTuple):
    time: float
    reading: int  # Reading.id; for a formula, that of its last input
    instrument: str
    value: float
    flags: tuple[Flag, ...]
    imported: bool

    @property
    def is_sound(self) -> bool:
        """Whether a model may learn from it."""
        return self.flags in ((), (Flag.DATED_AT_RECEIPT,))


class Sampler:
    def __init__(self, dam: Dam, offsets: Iterable[Offset] = ()) -> None:
        self.dam = dam
        self._channels = {name: dam.channels_of(name) for name in dam.instruments}
        self._derived = {name for name, instrument in dam.instruments.items() if instrument.parts}
        self._offsets: dict[str, list[Offset]] = {name: [] for name in dam.instruments}
        for offset in offsets:
            self._offsets.get(offset.instrument, []).append(offset)

    def channels(self, name: str) -> list[str]:
        """Those from which an instrument's values come."""
        return self._channels[name]

    def readers(self) -> dict[str, list[str]]:
        """For each channel or instrument, the instruments whose values rest on it."""
        found: dict[str, list[str]] = {}
        for name in self.dam.instruments:
            for source in dict.fromkeys([name, *self.dam.links(name), *self.channels(name)]):
                found.setdefault(source, []).append(name)
        return found

    def is_derived(self, name: str) -> bool:
        """Whether it is a formula or a sum."""
        return name in self._derived

    def margin(self, name: str) -> float:
        """How far from a value's time the readings that decide it may be."""
        own = (self.dam.instruments[each] for each in (name, *self.dam.links(name)))
        return sum(2 * each.tolerance for each in own if each.parts[1:])

    def converted(self, name: str, readings: Sequence[Reading]) -> list[Sample]:
        """Of an instrument that reads one channel, from readings that count."""
        instrument, offsets = self.dam.instruments[name], self._offsets[name]
        samples = _raw(self.dam, name, readings)
        if offsets or instrument.converts:
            return [_calibrated(instrument, offsets, sample) for sample in samples]
        return samples

    def samples(self, name: str, readings: Iterable[Reading]) -> list[Sample]:
        """An instrument's samples in time order."""
        if not self.is_derived(name):
            return self.converted(name, _counting(self.channels(name)[0], readings))
        instrument, inputs = self.dam.instruments[name], self.inputs(name, list(readings))
        links = [self.dam.is_link(part, name) for part in instrument.parts]
        return list(formed(name, instrument, inputs, links, self._offsets[name]))

    def inputs(self, name: str, readings: Sequence[Reading]) -> list[list[Sample]]:
        """Of each part of a formula: another instrument's samples, or a channel's raw ones."""
        return [
            self.samples(part, readings)
            if self.dam.is_link(part, name)
            else raw_samples(self.dam, part, readings)
            for part in self.dam.instruments[name].parts
        ]


def raw_samples(dam: Dam, channel: str, readings: Iterable[Reading]) -> list[Sample]:
    return _raw(dam, channel, _counting(channel, readings))


def formed(
    name: str,
    calibration: Calibration,
    inputs: Sequence[Sequence[Sample]],
    links: Sequence[bool],
    offsets: Sequence[Offset] = (),
) -> Iterator[Sample]:
    """A formula's samples. `links` marks the inputs that are instruments, with their own alarms."""
    times = [[sample.time for sample in samples] for samples in inputs]
    for places, matched in rounds(times, calibration.tolerance):
        parts = [samples[place] for samples, place in zip(inputs, places, strict=True)]
        failed = [
            link for part, link in zip(parts, links, strict=True) if Flag.INVALID in part.flags
        ]
        if any(failed):
            continue
        time, number, *_, imported = max(parts)
        value, flags = nan, (Flag.INVALID, *[Flag.UNMATCHED] * (not matched))
        if matched and not failed:
            try:
                result = calibration.result([part.value for part in parts], time)
            except ValueError:
                flags = Flag.INVALID, Flag.UNDEFINED
            else:
                value = calibration.calibrated(result, time, offsets)
                flags = _passed_on(
                    parts, not links[0] and _beyond(calibration, time, parts[0].value)
                )
        yield Sample(time, number, name, value, flags, imported)


def _passed_on(parts: Sequence[Sample], out_of_range: bool) -> tuple[Flag, ...]:
    undated = any(Flag.DATED_AT_RECEIPT in part.flags for part in parts)
    return (Flag.DATED_AT_RECEIPT,) * undated + (Flag.OUT_OF_RANGE,) * out_of_range


def _beyond(calibration: Calibration, time: float, raw: float) -> bool:
    ends = calibration.conversion(time).range
    return bool(ends and not ends[0] < raw < ends[1])


def _calibrated(calibration: Calibration, offsets: Sequence[Offset], sample: Sample) -> Sample:
    time, number, name, raw, flags, imported = sample
    if flags and Flag.INVALID in flags:
        return sample
    if _beyond(calibration, time, raw):
        flags += (Flag.OUT_OF_RANGE,)
    value = calibration.calibrated(raw, time, offsets)
    return tuple.__new__(Sample, (time, number, name, value, flags, imported))


def _raw(dam: Dam, name: str, readings: Iterable[Reading]) -> list[Sample]:
    new, is_valid = tuple.__new__, dam.alarms.is_valid  # twice as fast as `Sample(...)`
    return [
        new(Sample, (time, number, name, value, _FLAGS[origin][is_valid(value)], imported))
        for _, time, value, number, _, imported, _, _, origin in readings
    ]


def _counting(channel: str, readings: Iterable[Reading]) -> list[Reading]:
    """A channel's readings in time order. Of two that count for one time, the first is taken."""
    own = [each for each in readings if each.channel == channel and not each.status]
    return sorted({each.time: each for each in reversed(own)}.values(), key=attrgetter("time"))
