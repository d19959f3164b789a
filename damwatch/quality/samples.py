"""From raw readings to an instrument's values: signs, offsets, and sums of links."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from math import inf, nan
from typing import NamedTuple

from damwatch.dam import Dam
from damwatch.quality.flags import Flag
from damwatch.records import Offset, Reading

CONTEXT = 3  # readings of each link, on either side of a period, that decide its sums


class Sample(NamedTuple):
    time: float
    reading: int  # Reading.id; for a sum, that of its last link
    instrument: str
    value: float
    flags: tuple[Flag, ...]
    imported: bool


class Sampler:
    def __init__(self, dam: Dam, offsets: Iterable[Offset] = ()) -> None:
        self.dam = dam
        self._offsets: dict[str, list[Offset]] = {name: [] for name in dam.instruments}
        for offset in offsets:
            self._offsets.get(offset.instrument, []).append(offset)

    def channels(self, name: str) -> list[str]:
        """Those from which an instrument's values come."""
        links = self.dam.instruments[name].sum or (name,)
        return list(dict.fromkeys(self.dam.instruments[link].channel or link for link in links))

    def readers(self) -> dict[str, list[str]]:
        """For each channel or instrument, the instruments whose values rest on it."""
        found: dict[str, list[str]] = {}
        for name, instrument in self.dam.instruments.items():
            for source in dict.fromkeys([name, *instrument.sum, *self.channels(name)]):
                found.setdefault(source, []).append(name)
        return found

    def is_derived(self, name: str) -> bool:
        """Whether a value of it takes more than one reading."""
        return bool(self.dam.instruments[name].sum)

    def sample(self, name: str, reading: Reading) -> Sample:
        """Of an instrument that reads one channel."""
        instrument, (_, time, raw, number, _, imported, *_) = self.dam.instruments[name], reading
        if not self.dam.alarms.is_valid(raw):
            return Sample(time, number, name, raw, (Flag.INVALID,), imported)
        ends = instrument.conversion(time).range
        value = instrument.calibrated(raw, time, self._offsets[name])
        flags = (Flag.OUT_OF_RANGE,) if ends and not ends[0] < raw < ends[1] else ()
        return Sample(time, number, name, value, flags, imported)

    def samples(self, name: str, readings: Iterable[Reading]) -> list[Sample]:
        """An instrument's samples in time order. Of two values for one time, the first counts."""
        if self.is_derived(name):
            readings = list(readings)
            links = [self.samples(link, readings) for link in self.dam.instruments[name].sum]
            valid = [[each for each in link if Flag.INVALID not in each.flags] for link in links]
            return list(self._sums(name, valid)) if all(valid) else []
        (channel,), first = self.channels(name), {}  # type: ignore[var-annotated]
        for reading in readings:
            if reading.channel == channel:
                first.setdefault(reading.time, reading)
        return [self.sample(name, first[time]) for time in sorted(first)]

    def _sums(self, name: str, links: Sequence[list[Sample]]) -> Iterator[Sample]:
        """Links are added where each is the nearest in time to the first link, and it to each."""
        instrument, times = self.dam.instruments[name], [[s.time for s in link] for link in links]
        for at, first in enumerate(times[0]):
            places = [_nearest(own, first) for own in times]
            parts = [link[place] for link, place in zip(links, places, strict=True)]
            if any(_nearest(times[0], part.time) != at for part in parts):
                continue
            last = max(parts)
            spread = last.time - min(parts).time
            gaps = (own[n] - own[n - 1] for own, n in zip(times, places, strict=True) if n)
            if spread <= instrument.tolerance:
                total = round(sum(part.value for part in parts), 9)
                value = instrument.calibrated(total, last.time, self._offsets[name])
                yield last._replace(instrument=name, value=value, flags=())
            elif spread < min(gaps, default=inf) / 4:  # one round of readings, but too slow a one
                yield last._replace(
                    instrument=name, value=nan, flags=(Flag.INVALID, Flag.UNMATCHED)
                )


def _nearest(times: list[float], time: float) -> int:
    after = bisect_left(times, time)
    beside = range(max(after - 1, 0), min(after + 1, len(times)))
    return min(beside, key=lambda at: abs(times[at] - time))
