"""Sorts what is new in the store: what can be judged at once, and what calls for judging again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import inf
from operator import attrgetter, lt

from damwatch.judging.rejudge import Rejudging, Request
from damwatch.monitor import Monitor
from damwatch.monitor.arrivals import UPLOAD
from damwatch.quality.flags import Flag
from damwatch.quality.gaps import usual_interval
from damwatch.quality.samples import Sample, Sampler
from damwatch.records import DAY, Origin, Reading, Status
from damwatch.store import Store, gauges

# A logger's reading this far behind its newest is misdated, unless it fills a gap.
FAR_BEHIND = 30 * DAY
_time = attrgetter("time")


class Intake:
    def __init__(self, store: Store, monitor: Monitor) -> None:
        self._store, self._monitor, self._dam = store, monitor, monitor.dam
        self._offsets = store.offsets()
        self.sampler = Sampler(self._dam, self._offsets)
        self.rejudging = Rejudging(store, monitor, lambda: self.sampler)
        self._readers = self.sampler.readers()
        self._loads = {channel: load for load, channel in self._dam.loads.channels.items()}
        self._ahead: dict[str, int] = {}  # the last id taken of a load, where it passes the cursor
        # For each channel, what takes its times from it. A sum's links speak for themselves.
        self._led: dict[str, list[str]] = defaultdict(list)
        for name, instrument in self._dam.instruments.items():
            if not instrument.sum:
                self._led[self.sampler.channels(name)[0]].append(name)
        for channel, formula in self._dam.loads.formulas.items():
            self._led[formula.parts[0]].append(channel)

    def follow_offsets(self) -> None:
        if self._offsets != (offsets := self._store.offsets()):
            self._offsets, self.sampler = offsets, Sampler(self._dam, offsets)

    def resume(self, last: int) -> None:
        """Take up the readings that were waiting for their loads at the last stop."""
        for name, instrument in self._monitor.instruments.items():
            for channel in self.sampler.channels(name):
                time = self._store.time_after(channel, instrument.state.time, 1, last)
                for reading in self._store.readings(channel, time, time):
                    self.rejudging.request(name, Request(time, not reading.imported))

    def changes(self, changes: Iterable[tuple[int, str, float]], last: int) -> None:
        """Amendments to the readings up to the id `last`, and to the offsets."""
        earliest: dict[str, float] = {}
        for _, name, since in changes:
            earliest[name] = min(since, earliest.get(name, inf))
        for name, since in earliest.items():
            if name in self._loads:
                self._read_again(name, since, max(last, self._ahead.get(name, 0)))
            for reader in self._readers.get(name, ()):
                self.rejudging.request(reader, Request(self._reach(reader, since, last)))
                self._monitor.arrivals.amended(reader)

    def readings(self, readings: Sequence[Reading], uptime: float) -> list[Sample]:
        """Returns the samples that are in turn, in time order."""
        by_channel, samples = defaultdict(list), []
        for reading in readings:
            by_channel[reading.channel].append(reading)
        for channel in sorted(by_channel, key=lambda channel: channel not in self._loads):
            self._check_dates(channel, by_channel[channel], uptime)
            own = sorted([r for r in by_channel[channel] if not r.status], key=_time)
            if own and channel in self._loads:
                self._take_loads(channel, own, readings[-1].id)
            for name in self._readers.get(channel, ()) if own else ():
                if channel in self.sampler.channels(name):
                    samples += self._take(name, own, uptime)
        return sorted(samples)

    def misplaced(self, reading: Reading, misdated: bool) -> None:
        self._monitor.book.imported = reading.imported
        for load in self._loads.keys() & {reading.channel, *self._led.get(reading.channel, ())}:
            self._monitor.arrivals.misplaced(load, reading, None, misdated)
        for name in self._led.get(reading.channel, ()):
            if name in self._dam.instruments:
                value = None if reading.imported else self._value_now(name, reading)
                self._monitor.arrivals.misplaced(name, reading, value, misdated)

    def _value_now(self, name: str, reading: Reading) -> float | None:
        """With today's constants and offsets, whatever its date, and the newest other inputs."""
        inputs = filter(None, map(self._store.newest_reading, self.sampler.channels(name)[1:]))
        now = [r._replace(time=reading.received, status=Status.COUNTS) for r in (reading, *inputs)]
        valid = (s.value for s in self.sampler.samples(name, now) if Flag.INVALID not in s.flags)
        return next(valid, None)

    def _take(self, name: str, readings: list[Reading], uptime: float) -> list[Sample]:
        """Only a live reading that is its instrument's newest is judged at once."""
        instrument = self._monitor.instruments[name]
        newest = inf if self.sampler.is_derived(name) else instrument.newest
        in_turn = [r for r in readings if r.time > newest and not r.imported]
        if len(in_turn) < len(readings) or self.rejudging.has_passed(name, readings[0].time):
            sent, last = [r for r in readings if not r.imported], max(r.id for r in readings)
            request = Request(self._reach(name, readings[0].time, last), len(sent) > len(in_turn))
            if instrument.active and not sent:
                request = request._replace(
                    until=readings[-1].time, due=uptime + self._dam.loads.grace
                )
            self.rejudging.request(name, request)
        elif in_turn:
            self.rejudging.tell_neighbours(name, Request(in_turn[0].time, live=True))
        if in_turn:
            self.rejudging.note_live(newest)
        return self.sampler.converted(name, in_turn)

    def _reach(self, name: str, since: float, last: int) -> float:
        """A formula pairs each reading with its nearest, so a change reaches the one before."""
        if not self.sampler.is_derived(name):
            return since
        return min(self._store.time_until(c, since, 1, last) for c in self.sampler.channels(name))

    def _take_loads(self, channel: str, readings: list[Reading], last: int) -> None:
        """An import of older loads is taken whole, or each batch would screen all that follows."""
        load, store = self._loads[channel], self._store
        readings = [r for r in readings if r.id > self._ahead.get(channel, 0)]
        if not readings:
            return
        imported = all(reading.imported for reading in readings)
        older = readings[0].time < self._monitor.gauges[load].end
        if imported and older and last < (newest := store.last_reading()):
            self._ahead[channel] = newest
            since = min(readings[0].time, store.earliest_after(last, [channel]))
            self._read_again(channel, since, newest)
        else:
            since = self._monitor.add_loads(load, readings, imported=imported)
            self._judge_again(load, since, live=not imported)

    def _read_again(self, channel: str, since: float, last: int) -> None:
        load, readings = self._loads[channel], gauges.samples(self._store, channel, since, last)
        imported = self._store.all_imported(channel, since, last)
        self._judge_again(load, self._monitor.add_loads(load, readings, since, imported), False)

    def _judge_again(self, load: str, since: float, live: bool) -> None:
        """Whatever was judged before a load changed, also by a replay under way."""
        for name, each in self._monitor.instruments.items():
            judged = since <= each.state.time > -inf or self.rejudging.has_passed(name, since)
            if judged and each.tenures and load in self._dam.loads_of(name):
                self.rejudging.request(name, Request(since, live))

    def _check_dates(self, channel: str, readings: list[Reading], uptime: float) -> None:
        arrivals = self._monitor.arrivals
        names = [*[channel] * (channel in self._loads), *self._dam.readers.get(channel, ())]
        if not (known := names or self._led.get(channel)):
            return
        own, fitted_until, slow = arrivals.of[known[0]], self._fitted_until(known[0]), None
        if len(readings) > 2 and (times := _times_of_one_upload(readings)):
            first, last = readings[0], readings[-1]
            recent = first.time >= max(own.newest or -inf, fitted_until) - FAR_BEHIND
            doubted = any(arrivals.of[name].clock.bursts for name in names)
            if not doubted and (recent or all(reading.imported for reading in readings)):
                for name in names:
                    arrivals.arrived(name, first.time, first.received, uptime)
                    arrivals.arrived(name, last.time, last.received, uptime, times[1:-1])
                return
        for reading in readings:
            behind = reading.time < max(own.newest or -inf, fitted_until) - FAR_BEHIND
            sent = not reading.imported and reading.act is None and reading.origin != Origin.FORMULA
            if behind and sent:
                slow = self._overlaps(reading, own.gaps) if slow is None else slow
                if slow or reading.time <= fitted_until:
                    self.misplaced(reading, misdated=True)
                    continue
            if reading.status == Status.CONFLICT and reading.act is None:
                self.misplaced(reading, misdated=False)
            elif not reading.status:
                for name in names:
                    arrivals.arrived(name, reading.time, reading.received, uptime)

    def _fitted_until(self, name: str) -> float:
        """A live reading of the training years would raise no alarm, so its date must."""
        instrument = self._monitor.instruments.get(name)
        return instrument.fitted_until if instrument and instrument.tenures else -inf

    def _overlaps(self, reading: Reading, gaps: tuple[float, ...]) -> bool:
        """Whether it falls where the record was whole. A backlog falls in a gap."""
        where = reading.channel, reading.time, 1, reading.id - 1
        before, after = self._store.time_until(*where), self._store.time_after(*where)
        return bool(reading.status) or before == -inf or after - before < 1.5 * usual_interval(gaps)


def _times_of_one_upload(readings: list[Reading]) -> Sequence[float]:
    """Empty unless they came together and in time order, all count, and none is dated ahead."""
    _, times, _, _, received, _, status, _, _ = zip(*readings, strict=True)
    together = times[-1] <= min(received) and max(received) - min(received) <= UPLOAD
    return times if together and not any(status) and all(map(lt, times, times[1:])) else ()
