"""The monitor of one dam: the order in which things are judged, and the wiring between the parts.

Live running, judging again and backtests are all this code. Each instrument's readings must come
to it in time order; whoever holds the record starts a replay for any that do not.
"""

import json
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from math import inf
from typing import NamedTuple

from damwatch.alarms import wording
from damwatch.alarms.finding import Finding
from damwatch.alarms.open_alarms import OpenAlarms, Past
from damwatch.alarms.reconcile import Spans, reconcile
from damwatch.dam import Dam
from damwatch.detect import allowance
from damwatch.detect.across.departures import NEVER
from damwatch.loads.series import SPIN_UP, LoadSeries
from damwatch.model.predictions import Predictions
from damwatch.monitor.arrivals import ArrivalAlarms
from damwatch.monitor.comparison import Others
from damwatch.monitor.doubt import Doubts
from damwatch.monitor.instrument import Batch, InstrumentMonitor, Models
from damwatch.monitor.load_alarms import LoadAlarms
from damwatch.monitor.neighbours import Neighbours
from damwatch.monitor.replay import Replay
from damwatch.monitor.state import FAMILIES
from damwatch.monitor.structure import Structure, day_of
from damwatch.monitor.witnesses import Record, Witnesses
from damwatch.quality.gauge import Loads, gauges
from damwatch.quality.samples import Sample
from damwatch.records import DAY, Alarm, Checkpoint, Event, Reading, Residuals, Tenure, Verdict


class Saved(NamedTuple):
    """What the monitor has handed over, and gets back at its next start."""

    alarms: Sequence[Alarm] = ()  # the open ones
    checkpoints: Mapping[str, Checkpoint] = {}  # each instrument's newest
    tenures: Mapping[str, Sequence[Tenure]] = {}
    states: Mapping[str, str] = {}
    residuals: Iterable[Residuals] = ()


class Changes(NamedTuple):
    verdicts: list[Verdict]
    events: list[Event]
    alarms: dict[str, Alarm]  # as they now stand, by id
    checkpoints: dict[tuple[str, int], Checkpoint]
    states: dict[str, str]
    residuals: dict[tuple[str, int], Residuals]


class Monitor:
    def __init__(
        self,
        dam: Dam,
        models: Models,
        record: Record,
        loads: Loads = (),
        saved: Saved | None = None,
    ) -> None:
        saved = saved or Saved()
        self.dam, self._models, self.gauges = dam, models, gauges(dam, loads)
        self.book = OpenAlarms(dam.name, saved.alarms, json.loads(saved.states.get("counts", "{}")))
        self.instruments: dict[str, InstrumentMonitor] = {}
        self.structure = Structure(dam, saved.states, saved.residuals)
        self.witnesses = Witnesses(dam, self.instruments, record)
        self._others = Others(self.structure, self.witnesses, allowance.alone(dam))
        for name in dam.instruments:
            tenures, start = saved.tenures.get(name, ()), saved.checkpoints.get(name)
            self.instruments[name] = self._instrument(name, tenures, start)
            self._follow_baselines(name)
        self.arrivals = ArrivalAlarms(dam, saved.states, self.book)
        self._load_alarms = LoadAlarms(self.gauges, self.instruments, self.arrivals.of, self.book)
        self.neighbours = Neighbours(dam, self.instruments, self.book)
        self._waiting: dict[str, deque[tuple[Sample, float]]] = {}  # each with when it is due
        self._turning_points: list[tuple[float, bool]] = []  # of the gauges, and whether imported
        self._outdated: dict[str, float] = {}
        self._busy: Collection[str] = ()
        self._verdicts: list[Verdict] = []
        self._checkpoints: dict[tuple[str, int], Checkpoint] = {}
        for instrument in self.instruments.values():
            instrument.begin_tenures(instrument.state.time)
        self._close_orphans()

    @property
    def waiting(self) -> int:
        """How many readings are held for their loads."""
        return sum(map(len, self._waiting.values()))

    @property
    def horizon(self) -> float:
        """The time up to which every load is in."""
        return min(gauge.end for gauge in self.gauges.values())

    def deploy(self, name: str, tenure: Tenure) -> None:
        instrument = self.instruments[name]
        instrument.tenures = [*instrument.tenures, tenure]
        instrument.begin_tenures(instrument.state.time)
        self._follow_baselines(name)

    def tabulate(self, pasts: Mapping[str, list[Sample]]) -> None:
        """Take instruments' pasts as evidence about the others, without judging them."""
        doubts = Doubts(self.gauges)
        for name, samples in pasts.items():
            if samples and self.structure.peers(name):
                past = self._instrument(name, self.instruments[name].tenures, None)
                past.begin_tenures(samples[-1].time)
                days = [next(own) for _, own in groupby(samples, lambda each: each.time // DAY)]
                past.tabulate(days, self._predictions([(past, days)]), doubts)

    def outdated(self, busy: Collection[str]) -> dict[str, float]:
        """The instruments of which the other stations now say something else, and from what time.
        `busy` are those that are being judged again, whose residuals are not final."""
        self._assess(busy)
        found, self._outdated = self._outdated, {}
        return found

    def add_loads(
        self,
        load: str,
        readings: Iterable[Reading],
        replacing_from: float = inf,
        imported: bool = False,
    ) -> float:
        """Returns the time from which what was judged on this load may be out of date."""
        gauge, present = self.gauges[load], self._load_alarms.time
        since = gauge.add(readings, replacing_from)
        self._turning_points += [(time, imported) for time in gauge.turning_points(present)]
        if since < present or replacing_from < inf:
            self.book.imported = imported
            self._load_alarms.revise(since, present)
        first_year = since < gauge.start + SPIN_UP  # the lags start from it
        return -inf if first_year else since

    def observe(
        self, samples: Iterable[Sample], uptime: float = 0.0, busy: Collection[str] = ()
    ) -> None:
        """Take samples in time order, each newer than its instrument's last. One whose loads are
        not in waits for them until its grace is over, by the monotonic clock `uptime`; if that is
        infinite, none waits."""
        horizon, ready, self.witnesses.uptime = self.horizon, self._released(uptime), uptime
        self._busy = busy
        for sample in samples:
            instrument = self.instruments[sample.instrument]
            waits = instrument.active and sample.time > max(horizon, instrument.fitted_until)
            if uptime < inf and (waits or self._waiting.get(sample.instrument)):
                self._hold(sample, uptime + self.dam.loads.grace, ready)
            else:
                ready.append(sample)
        self._judge(ready)

    def report(self, subject: str, problem: str | None, now: float, vital: bool = False) -> None:
        """Raise or clear an alarm about damwatch itself. A vital one leaves the dam unwatched."""
        self.book.imported, alarm = False, self.book.get(subject, "system")
        if problem:
            time = max(now, alarm.latest["time"]) if alarm else now
            finding = Finding(
                "system", "critical" if vital else "warning", problem.rstrip("."), time
            )
            self.book.sound(subject, "system", finding)
        elif alarm:
            self.book.end(alarm, now)

    def replay(self, name: str, start: Checkpoint | None, since: float, live: bool) -> Replay:
        instrument = self._instrument(name, self.instruments[name].tenures, start)
        instrument.sink = spans = Spans(instrument.state.raised)
        instrument.begin_tenures(time := instrument.state.time)
        return Replay(instrument, spans, since, live, start=time, position=time)

    def advance(self, parts: Sequence[tuple[Replay, list[Sample]]]) -> list[list[Verdict]]:
        """Judge the next samples of some replays."""
        predictions = self._predictions((replay.instrument, own) for replay, own in parts)
        doubts, found = Doubts(self.gauges), []
        for replay, samples in parts:
            instrument, batch = (
                replay.instrument,
                Batch(predictions, doubts, [], replay.checkpoints),
            )
            instrument.tenures = self.instruments[instrument.name].tenures
            instrument.tabulate(samples, predictions, doubts)
            deque(instrument.judge(samples, batch), maxlen=0)
            found.append(batch.verdicts)
            if held := self._waiting.get(instrument.name):  # those are judged now
                kept = (each for each in held if each[0].time > instrument.state.time)
                self._waiting[instrument.name] = deque(kept)
        return found

    def may_wait(self, sample: Sample) -> bool:
        """Whether a sample that a replay comes to is still within its grace."""
        instrument = self.instruments[sample.instrument]
        judged_until = max(self.horizon, instrument.state.time, instrument.fitted_until)
        return bool(instrument.active) and sample.time > judged_until and not sample.imported

    def adopt(
        self, replay: Replay, waiting: Sequence[Sample], closed: Sequence[Alarm], uptime: float
    ) -> None:
        """Let a replay that has reached the present take over. `closed` are the instrument's
        alarms that ended after the time that changed."""
        instrument, name = replay.instrument, replay.instrument.name
        instrument.begin_tenures(instrument.state.time)
        if self.structure.peers(name):
            self.structure.record(name, day_of(instrument.state.time) + 1, NEVER, {})
        due = {sample.time: at for sample, at in self._waiting.pop(name, ())}
        for sample in waiting:
            instrument.hold(sample)
            at = due.get(sample.time, uptime + self.dam.loads.grace)
            self._waiting.setdefault(name, deque()).append((sample, at))
        instrument.sink, self.instruments[name] = self.book, instrument
        self._checkpoints |= replay.checkpoints
        self.book.imported = not replay.live
        for family in FAMILIES:
            if family != "behaviour" or instrument.state.lacks_model_since is None:
                spans = [s for s in replay.spans.found.get(family, ()) if s.end >= replay.since]
                own = [alarm for alarm in closed if alarm.family == family and not alarm.withdrawn]
                reconcile(self.book, name, family, spans, own)

    def settle(self, replays: Sequence[Replay]) -> None:
        """Bring the alarms that span instruments into line with replays that were adopted."""
        self.book.imported = not any(replay.live for replay in replays)
        self.neighbours.update(replay.instrument.name for replay in replays)
        self._load_alarms.revise(min(replay.since for replay in replays))

    def drain(self, past: Past = lambda _: ()) -> Changes:
        """`past` matters only where instruments' readings can overtake each other."""
        self.book.group_into_incidents(self.dam, past)
        (events, alarms), states = self.book.drain(), self.arrivals.drain()
        if events:
            states["counts"] = json.dumps(self.book.counts)
        found, residuals = self.structure.drain()
        changes = Changes(
            self._verdicts, events, alarms, self._checkpoints, states | found, residuals
        )
        self._verdicts, self._checkpoints = [], {}
        return changes

    def _instrument(
        self, name: str, tenures: Sequence[Tenure], start: Checkpoint | None
    ) -> InstrumentMonitor:
        return InstrumentMonitor(
            name, self.dam, self.book, self._models, self._others, tenures, start
        )

    def _follow_baselines(self, name: str) -> None:
        if self.structure.peers(name):
            tenures = self.instruments[name].tenures
            first = self._models(tenures[0].baseline) if tenures else None
            self.structure.follow(name, tenures, first)

    def _assess(self, busy: Collection[str]) -> None:
        for name, since in self.structure.assess(busy).items():
            if since <= self.instruments[name].state.time:
                self._outdated[name] = min(since, self._outdated.get(name, inf))

    def _hold(self, sample: Sample, due: float, ready: list[Sample]) -> None:
        instrument = self.instruments[sample.instrument]
        if ready and instrument.has_limits and not self._waiting.get(sample.instrument):
            self._judge(ready.copy())  # its limits go on from the readings before it
            ready.clear()
        self.book.imported = sample.imported
        instrument.hold(sample)
        self._waiting.setdefault(sample.instrument, deque()).append((sample, due))

    def _released(self, uptime: float) -> list[Sample]:
        horizon, ready = self.horizon, []
        for name, held in list(self._waiting.items()):
            while held and (held[0][0].time <= horizon or held[0][1] <= uptime):
                ready.append(held.popleft()[0])
            if not held:
                del self._waiting[name]
        return ready

    def _judge(self, samples: list[Sample]) -> None:
        own: dict[str, list[Sample]] = defaultdict(list)
        for sample in samples:
            own[sample.instrument].append(sample)
        predictions = self._predictions((self.instruments[name], own[name]) for name in own)
        batch = Batch(predictions, Doubts(self.gauges), self._verdicts, self._checkpoints)
        turns, self._turning_points = sorted(self._turning_points, reverse=True), []
        for name, its in own.items():
            self.instruments[name].tabulate(its, predictions, batch.doubts)
        self._assess(self._busy)

        paused: dict[float, list[tuple[Sample, Iterator[Sample]]]] = defaultdict(list)

        def go_on(run: Iterator[Sample]) -> None:
            if sample := next(run, None):
                paused[sample.time].append((sample, run))

        for name, its in own.items():
            go_on(self.instruments[name].judge(its, batch))
        for time in sorted({sample.time for sample in samples}):
            self._pass_turning_points(turns, time)
            group = sorted(paused.pop(time, ()))
            for sample, run in group:
                self.book.imported = sample.imported
                go_on(run)
                self._load_alarms.note(self.instruments[sample.instrument])
            self.neighbours.update(sample.instrument for sample, _ in group)
            self._load_alarms.advance(time, is_doubted=bool(batch.doubts[time]))
        self.neighbours.update(own)
        self._pass_turning_points(turns, inf)

    def _pass_turning_points(self, turns: list[tuple[float, bool]], before: float) -> None:
        while turns and turns[-1][0] < before:
            time, self.book.imported = turns.pop()
            self._load_alarms.advance(time)

    def _predictions(self, parts: Iterable[tuple[InstrumentMonitor, list[Sample]]]) -> Predictions:
        asked = (each.questions([s.time for s in samples]) for each, samples in parts if samples)
        return Predictions(self._series, dict(question for each in asked for question in each))

    @property
    def _series(self) -> dict[str, LoadSeries]:
        return {name: gauge.series for name, gauge in self.gauges.items()}

    def _close_orphans(self) -> None:
        """An alarm on something that has left the settings would otherwise never end."""
        for alarm in self.book.alarms():
            instrument = self.dam.instruments.get(alarm.instrument)
            no_limits = alarm.kind == "limit" and instrument and not instrument.has_limits
            if no_limits or (alarm.kind != "system" and alarm.instrument not in self.arrivals.of):
                self.book.end(alarm, alarm.latest["time"], wording.UNWATCHED)
