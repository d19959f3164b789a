"""From a channel's raw readings to an instrument's values: signs, offsets, and sums of links."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from copy import deepcopy
from typing import NamedTuple

from damwatch.dam import Dam
from damwatch.records import MINUTE, Offset, Reading

TOGETHER = 5 * MINUTE  # one scan of a multiplexer
MOST_UNMATCHED = 2000

# For each sum and link, the times and values that still wait for the other links.
Unmatched = dict[str, dict[str, list[list[float]]]]


class Sample(NamedTuple):
    time: float
    reading: int
    instrument: str
    value: float
    flags: str  # each with a space before it
    received: float
    imported: bool


class Sampler:
    def __init__(
        self, dam: Dam, offsets: Iterable[Offset] = (), unmatched: Unmatched | None = None
    ) -> None:
        self.dam = dam
        self.offsets: dict[str, list[Offset]] = {}
        self.set_offsets(offsets)
        sums = {name: instrument.sum for name, instrument in dam.instruments.items()}
        self._sums_of = {link: [name for name in sums if link in sums[name]] for link in sums}
        self._unmatched = {
            name: {link: (unmatched or {}).get(name, {}).get(link, []) for link in links}
            for name, links in sums.items()
            if links
        }

    def saved(self) -> Unmatched:
        return deepcopy(self._unmatched)

    def set_offsets(self, offsets: Iterable[Offset]) -> None:
        self.offsets = {name: [] for name in self.dam.instruments}
        for offset in offsets:
            self.offsets.get(offset.instrument, []).append(offset)

    def samples(self, reading: Reading) -> list[Sample]:
        """One for each instrument that reads the channel, and for each sum that it completes."""
        found = []
        for name in self.dam.readers.get(reading.channel, ()):
            flags = self._flags(name, reading)
            found.append(link := self._sample(name, reading.time, reading.value, flags, reading))
            if "invalid" in flags or reading.conflict:
                continue  # a missing link gives no value, never zero
            for total in self._sums_of[name]:
                if matched := self._match(total, link):
                    found.append(self._sample(total, *matched, "", reading))
        return found

    def _sample(self, name: str, time: float, raw: float, flags: str, reading: Reading) -> Sample:
        if "invalid" not in flags:
            raw = self.dam.instruments[name].calibrated(raw, time, self.offsets[name])
        return Sample(time, reading.id, name, raw, flags, reading.received, reading.imported)

    def _flags(self, name: str, reading: Reading) -> str:
        ends, flags = self.dam.instruments[name].range, " conflict" * reading.conflict
        if not self.dam.alarms.is_valid(reading.value):
            return flags + " invalid"
        return flags + " out_of_range" * bool(ends and not ends[0] < reading.value < ends[1])

    def _match(self, total: str, link: Sample) -> tuple[float, float] | None:
        """The time and value of the sum, if every link has a value near this one's time."""
        waiting = self._unmatched[total]
        insort(waiting[link.instrument], [link.time, link.value])
        del waiting[link.instrument][:-MOST_UNMATCHED]
        nearest = [(values, _nearest(values, link.time)) for values in waiting.values()]
        if any(not values or abs(values[at][0] - link.time) > TOGETHER for values, at in nearest):
            return None
        times, parts = zip(*(values[at] for values, at in nearest), strict=True)
        for values, at in nearest:
            # Nor may a value that lost its partner be paired with the next scan's.
            del values[bisect_left(values, [values[at][0] - TOGETHER]) : at + 1]
        return max(times), round(sum(parts), 9)


def _nearest(values: list[list[float]], time: float) -> int:
    after = bisect_left(values, [time])
    beside = range(max(after - 1, 0), min(after + 1, len(values)))
    return min(beside, key=lambda at: abs(values[at][0] - time), default=0)
