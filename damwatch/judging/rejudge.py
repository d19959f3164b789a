"""Judging instruments again from a time that changed, a little at each step.

A replay starts from the last checkpoint before that time. New readings are judged beside it as
usual, and it takes over when it reaches the present.
"""

from collections.abc import Callable
from math import inf, nextafter
from typing import NamedTuple

from damwatch.detect.across.departures import LEARNT
from damwatch.monitor import Monitor
from damwatch.monitor.replay import Replay
from damwatch.quality.samples import CONTEXT, Sample, Sampler
from damwatch.records import DAY, Verdict
from damwatch.store import Store

STEP, LEAST = 3000, 20  # readings in one step; and what an instrument's part counts as, at least
OFFLINE_STEP = 20_000  # where no live reading waits
UNCOMPARED = "live and uncompared"  # a cursor


class Request(NamedTuple):
    since: float
    live: bool = False
    # An import may wait until `due` for loads that reach `until`.
    until: float = -inf
    due: float = -inf

    def merged(self, other: "Request") -> "Request":
        since, due = min(self.since, other.since), min(self.due, other.due)
        return Request(since, self.live or other.live, max(self.until, other.until), due)


class Progress(NamedTuple):
    """What a step of one replay must write."""

    instrument: str
    start: float
    end: float
    verdicts: list[Verdict]
    outdated_after: float | None = None  # its checkpoints, once it has taken over
    forgotten: tuple[str, ...] = ()  # alarms

    @property
    def took_over(self) -> bool:
        return self.outdated_after is not None

    def write(self, store: Store) -> None:
        store.rewrite_verdicts(self.instrument, self.start, self.end, self.verdicts)
        if self.outdated_after is not None:
            store.drop_checkpoints(self.instrument, self.outdated_after)
        for alarm_id in self.forgotten:
            store.forget_alarm(alarm_id)


class Rejudging:
    def __init__(self, store: Store, monitor: Monitor, sampler: Callable[[], Sampler]) -> None:
        self._store, self._monitor, self._sampler = store, monitor, sampler
        stored = store.pending().items()
        self._requests = {
            name: Request(*each) for name, each in stored if name in monitor.instruments
        }
        self._replays: dict[str, Replay] = {}
        judged = {name for name, each in monitor.instruments.items() if each.state.model}
        self._untabulated = judged & monitor.structure.untabulated
        self.wanted = set(monitor.instruments)  # requests for any others wait
        # Instruments are not compared with each other during a replay. This is the time from which
        # live readings still wait for that, or 0.
        self.uncompared = int(store.cursor(UNCOMPARED) or 0)

    @property
    def pending(self) -> dict[str, tuple[float, bool]]:
        """What a restart would have to do."""
        found = self._requests.copy()
        for name, replay in self._replays.items():
            running = Request(replay.since, replay.live)
            found[name] = running.merged(found.get(name, running))
        return {name: (request.since, request.live) for name, request in found.items()}

    def request(self, name: str, request: Request) -> None:
        """The instrument's record, its loads or its models have changed."""
        self._request(name, request)
        self.tell_neighbours(name, request)
        if request.live:
            self.note_live(request.since)

    def note_live(self, since: float) -> None:
        """What the other stations show after this time is news, even if it is over by then."""
        if since >= 1:
            self.uncompared = int(min(since, self.uncompared or inf))

    def tell_neighbours(self, name: str, request: Request) -> None:
        """Those that have had a wild reading since then were judged on what this one showed."""
        for other in self._monitor.neighbours.concerned[name]:
            own, replay = self._monitor.instruments[other], self._replays.get(other)
            since = request.since - own.instrument.tolerance
            asked = max(own.state.asked_at, replay.instrument.state.asked_at if replay else -inf)
            if other != name and since <= asked > -inf:
                self._request(other, request._replace(since=since))

    def busy(self, uptime: float) -> set[str]:
        """The instruments that are being judged again, or are due to be."""
        horizon, requests = self._monitor.horizon, self._requests.items()
        due = {name for name, r in requests if r.due <= uptime or r.until <= horizon}
        return (due | self._untabulated) & self.wanted | self._replays.keys()

    def follow_monitor(self, uptime: float) -> None:
        """Ask for the replays that evidence from other instruments calls for."""
        for name, since in self._monitor.outdated(busy := self.busy(uptime)).items():
            self._request(name, Request(since, live=0 < self.uncompared <= since))
        self.uncompared *= bool(busy)
        for name, (time, due) in self._monitor.witnesses.awaited().items():
            self._request(name, Request(time, live=True, until=inf, due=due))

    def around(self, name: str, start: float, end: float, last: int) -> list[Sample]:
        """The samples of a period, with the one before it."""
        channel = self._sampler().channels(name)[0]
        after = self._store.time_until(channel, start, 2, last)
        return self._samples(name, after, end, last)

    def _request(self, name: str, request: Request) -> None:
        replay = self._replays.get(name)
        if replay and request.since > replay.position:  # it has yet to come to that
            replay.live |= request.live
            return
        if replay and request.since <= replay.since:  # all that it has done is out of date
            request = request.merged(Request(replay.since, replay.live))
            del self._replays[name]
        self._requests[name] = request.merged(self._requests.get(name, request))

    def has_passed(self, name: str, time: float) -> bool:
        return name in self._replays and time <= self._replays[name].position

    def step(self, last: int, uptime: float) -> list[Progress]:
        """Go on with the replays that are nearest to the present. They see the readings up to
        the id `last`. The store must hold all that the monitor has handed over."""
        if names := self._untabulated & self.wanted:
            return [self._tabulate(min(names), last)]
        due = {name: self._requests[name].since for name in self.busy(uptime) & {*self._requests}}
        due |= {name: max(replay.position, replay.since) for name, replay in self._replays.items()}
        parts, room = [], STEP if uptime < inf else OFFLINE_STEP
        for name in sorted(due, key=lambda name: (-due[name], name)):
            if room < LEAST:
                break
            replay = self._replays.get(name) or self._begin(name)
            samples, until = self._read(name, replay.position, room, last)
            judged = len(samples)
            while until == inf > uptime and judged and self._monitor.may_wait(samples[judged - 1]):
                judged -= 1
            parts.append((replay, samples[:judged], samples[judged:], until))
            room -= max(len(samples), LEAST)
        verdicts = self._monitor.advance([part[:2] for part in parts])
        progress = [
            self._record(replay, own, waiting, until, uptime)
            for (replay, _, waiting, until), own in zip(parts, verdicts, strict=True)
        ]
        adopted = [part[0] for part, own in zip(parts, progress, strict=True) if own.took_over]
        if adopted:
            self._monitor.settle(adopted)
            self.follow_monitor(uptime)
        return progress

    def _tabulate(self, name: str, last: int) -> Progress:
        """It was judged before it had stations to be compared with. Its verdicts stay."""
        self._untabulated.remove(name)
        judged = self._monitor.instruments[name].state.time
        self._monitor.tabulate({name: self._samples(name, judged - LEARNT * DAY, judged, last)})
        return Progress(name, inf, inf, [])

    def _begin(self, name: str) -> Replay:
        request, judged = self._requests.pop(name), self._monitor.instruments[name].state.time
        since = min(request.since, nextafter(judged, inf))
        start = self._store.checkpoint(name, before=since)
        self._replays[name] = self._monitor.replay(name, start, since, request.live)
        return self._replays[name]

    def _read(self, name: str, after: float, count: int, last: int) -> tuple[list[Sample], float]:
        """About `count` samples, and the time up to which they are all that there is."""
        until = self._store.time_after(self._sampler().channels(name)[0], after, count, last)
        return self._samples(name, after, until, last), until

    def _samples(self, name: str, after: float, until: float, last: int) -> list[Sample]:
        store, sampler, readings = self._store, self._sampler(), []
        for channel in sampler.channels(name):
            start, end = after, until
            if sampler.is_derived(name):
                start = store.time_until(channel, after - sampler.margin(name), CONTEXT, last)
                end = store.time_after(channel, until + sampler.margin(name), CONTEXT, last)
            readings += [each for each in store.readings(channel, start, end) if each.id <= last]
        return [each for each in sampler.samples(name, readings) if after < each.time <= until]

    def _record(
        self,
        replay: Replay,
        verdicts: list[Verdict],
        waiting: list[Sample],
        until: float,
        uptime: float,
    ) -> Progress:
        name, start = replay.instrument.name, max(replay.since, nextafter(replay.position, inf))
        progress = Progress(name, start, until, [each for each in verdicts if each.time >= start])
        replay.position = until
        if until < inf:
            return progress
        closed = [a for a in self._store.alarms(name, replay.since) if a.cleared_at is not None]
        if (onset := replay.split_onset([*closed, *self._monitor.book.alarms()])) < replay.since:
            self._request(name, Request(onset))  # in place of this replay
            return progress
        # Jumps that were seen before there was a model are no alarms in its training years.
        fitted = replay.instrument.fitted_until if replay.instrument.tenures else -inf
        early = [a for a in closed if a.family == "behaviour" and a.raised_at <= fitted]
        self._monitor.adopt(replay, waiting, [a for a in closed if a not in early], uptime)
        del self._replays[name]
        if replay.began_too_late(self._monitor.book):
            self._request(name, Request(replay.start))
        return progress._replace(outdated_after=replay.start, forgotten=tuple(a.id for a in early))
