"""The monitor of one dam. Live running, catching up and backtests are all this code.

Its verdicts depend on the readings and their order, never on how they were batched.
"""

import heapq
import math
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from damwatch.dam import Dam
from damwatch.model.version import Model
from damwatch.monitor import wording
from damwatch.monitor.gauges import Gauge, Screen, gauges
from damwatch.monitor.ledger import Finding, Ledger, family
from damwatch.monitor.samples import Sample, Sampler
from damwatch.monitor.scene import Scene
from damwatch.monitor.silence import CATCH_UP, Pulse
from damwatch.monitor.watch import Watch
from damwatch.records import MINUTE, Alarm, Event, Offset, Reading, Severity, Verdict

SOUND_SAMPLES = 3  # from a gauge, before its alarm ends


class Changes(NamedTuple):
    verdicts: list[Verdict]
    events: list[Event]
    states: dict[str, dict[str, Any]]  # those that changed, to be handed back at the next start


class Notice(NamedTuple):
    """A gauge's sample, in its place among the instruments'."""

    gauge: Gauge
    screen: Screen
    imported: bool


class Monitor:
    def __init__(
        self,
        dam: Dam,
        states: Mapping[str, Mapping[str, Any]] | None = None,
        alarms: Iterable[Alarm] = (),
        loads: Iterable[Reading] = (),
    ) -> None:
        states = deepcopy(states or {})
        site = states.get("site", {})
        self.dam, self._ledger = dam, Ledger(dam.name, alarms, site.get("counts", {}))
        self._gauges = gauges(dam, loads)
        self._gauge_of = {gauge.channel: gauge for gauge in self._gauges.values()}
        self._sampler = Sampler(dam, unmatched=site.get("unmatched", {}))
        self._watches = {
            name: Watch(name, dam, self._ledger, states.get(f"instrument {name}", {}))
            for name in dam.instruments
        }
        for name, watch in self._watches.items():
            for other in dam.neighbours(name):
                watch.neighbours.add(self._watches[other].neighbours)
        self._pulses = {
            name: Pulse(**states.get(f"pulse {name}", {}))
            for name in (*self._gauge_of, *self._watches)
        }
        held = map(Sample._make, site.get("waiting", ()))
        self._waiting = sorted(sample for sample in held if sample.instrument in self._watches)
        self._ready: list[Sample | Notice] = []
        self._ready_until = -math.inf
        self._verdicts: list[Verdict] = []
        self._touched: set[str] = set()
        self._close_orphans()

    @property
    def waiting(self) -> int:
        """How many readings are held for their loads."""
        return len(self._waiting)

    def deploy(self, instrument: str, active: Model, baseline: Model) -> None:
        """While a behaviour alarm is open, the model that raised it stays the active one."""
        self._watches[instrument].deploy(active, baseline)
        self._touched.add(instrument)

    def set_offsets(self, offsets: Iterable[Offset]) -> None:
        self._sampler.set_offsets(offsets)
        for name, own in self._sampler.offsets.items():
            links = [
                o for link in self.dam.instruments[name].sum for o in self._sampler.offsets[link]
            ]
            self._watches[name].follow_offsets(own + links)
            if own or links:
                self._touched.add(name)

    def observe(self, readings: Iterable[Reading]) -> None:
        """Take readings in the order in which they came."""
        for reading in readings:
            self._ledger.imported = reading.imported
            if gauge := self._gauge_of.get(reading.channel):
                self._take_load(gauge, reading)
            for sample in self._sampler.samples(reading):
                self._take(sample)
        self._score()

    def release(self, received_before: float = math.inf) -> None:
        """Stop waiting for loads, and judge on the last known ones."""
        due = [sample.time for sample in self._waiting if sample.received <= received_before]
        if due:
            self._release_until(max(due))
            self._score()

    def tick(self, now: float, started: float) -> None:
        """Follow the wall clock. Time spent down counts against neither a load nor a source."""
        if now - started >= self.dam.loads.grace:
            self.release(now - self.dam.loads.grace)
        for name, pulse in self._pulses.items():
            self._listen(name, pulse, now, started)

    def report(self, subject: str, problem: str | None, now: float, vital: bool = False) -> None:
        """Raise or clear an alarm about damwatch itself. A vital one leaves the dam unwatched."""
        if problem:
            finding = Finding("system", "critical" if vital else "warning", problem.rstrip("."))
            self._ledger.sound(subject, finding, now)
        elif alarm := self._ledger.get(subject, "system"):
            self._ledger.clear(subject, "system", max(now, alarm.raised_at))

    def drain(self) -> Changes:
        states = {f"pulse {name}": vars(self._pulses[name]).copy() for name in self._touched}
        for name in self._touched & self._watches.keys():
            states[f"instrument {name}"] = self._watches[name].saved()
        events = self._ledger.drain()
        if states or events:
            states["site"] = {
                "counts": self._ledger.counts.copy(),
                "waiting": self._waiting.copy(),
                "unmatched": self._sampler.saved(),
            }
        changes = Changes(self._verdicts, events, states)
        self._verdicts, self._touched = [], set()
        return changes

    def _take_load(self, gauge: Gauge, reading: Reading) -> None:
        if reading.time <= self._ready_until:  # they were ready without it, as if scored at once
            self._score()
        self._beat(gauge.channel, reading.time, reading.received)
        screen = gauge.add(reading)
        self._release_until(self._horizon())
        if screen:
            self._ready.append(Notice(gauge, screen, reading.imported))

    def _take(self, sample: Sample) -> None:
        watch = self._watches[sample.instrument]
        self._ledger.imported = sample.imported
        self._beat(sample.instrument, sample.time, sample.received)
        watch.check_limits(sample)
        if watch.predicts(sample.time) and sample.time > self._horizon():
            heapq.heappush(self._waiting, sample)
        else:
            self._make_ready(sample)

    def _horizon(self) -> float:
        """The time up to which every load is in."""
        return min(gauge.horizon for gauge in self._gauges.values())

    def _release_until(self, time: float) -> None:
        while self._waiting and self._waiting[0].time <= time:
            self._make_ready(heapq.heappop(self._waiting))

    def _make_ready(self, sample: Sample) -> None:
        self._ready.append(sample)
        if self._watches[sample.instrument].predicts(sample.time):
            self._ready_until = max(self._ready_until, sample.time)

    def _score(self) -> None:
        ready, self._ready, self._ready_until = self._ready, [], -math.inf
        scene = self._scene(item for item in ready if isinstance(item, Sample))
        for item in ready:
            self._ledger.imported = item.imported
            if isinstance(item, Notice):
                self._judge_gauge(item.gauge, item.screen)
            else:
                self._judge(item, scene)
        self._ledger.imported = False

    def _scene(self, samples: Iterable[Sample]) -> Scene:
        times: dict[str, list[float]] = {}
        for sample in samples:
            times.setdefault(sample.instrument, []).append(sample.time)
        asked = (each for name in times for each in self._watches[name].questions(times[name]))
        return Scene(self._gauges, dict(asked))

    def _judge(self, sample: Sample, scene: Scene) -> None:
        watch = self._watches[sample.instrument]
        beyond = watch.place.beyond
        verdict = watch.judge(sample, scene)
        self._verdicts.append(verdict)
        self._touched.add(sample.instrument)
        ahead = 0 < sample.received < sample.time - MINUTE  # so its loads are not due yet
        if "unwatched" in verdict.quality and not ahead:
            for load, state in scene.stale(sample.time).items():
                gauge = self._gauges[load]
                known = state.failed or self._ledger.get(gauge.channel, "silent")
                if state.blind and not known:
                    self._fail(gauge, "has stopped reporting", sample.time)
        if watch.place.beyond != beyond:
            self._judge_extrapolation(watch, scene, sample.time)

    def _judge_gauge(self, gauge: Gauge, screen: Screen) -> None:
        if screen.fault and screen.failed:
            self._fail(gauge, screen.fault, screen.time)
        elif screen.sound >= SOUND_SAMPLES:
            self._ledger.clear(gauge.channel, "loads", screen.time)

    def _fail(self, gauge: Gauge, fault: str, time: float) -> None:
        message = wording.gauge(gauge.name, gauge.channel, fault)
        self._ledger.sound(gauge.channel, Finding("loads", _gravity(gauge), message), time)

    def _judge_extrapolation(self, watch: Watch, scene: Scene, time: float) -> None:
        """One alarm for a load, however many models it takes beyond their experience."""
        for load, gauge in self._gauges.items():
            if load in watch.place.beyond and (model := watch.active):
                column, low, high = model.ranges[load]
                value = float(scene.factors(model, [time])[0, column])
                message = wording.extrapolation(load, value, low, high)
                finding = Finding("extrapolation", "warning", message)
                self._ledger.sound(
                    gauge.channel, finding, time, observed=value, lower=low, upper=high
                )
            elif not any(load in other.place.beyond for other in self._watches.values()):
                self._ledger.clear(gauge.channel, "extrapolation", time)

    def _beat(self, name: str, time: float, received: float) -> None:
        self._pulses[name].beat(time, received)
        self._touched.add(name)

    def _listen(self, name: str, pulse: Pulse, now: float, started: float) -> None:
        gauge = self._gauge_of.get(name)
        stated = (self.dam.loads if gauge else self.dam.instruments[name]).silent_after
        if pulse.watched_since is None:
            pulse.watched_since = now
            self._touched.add(name)
        alarm = self._ledger.get(name, "silent")
        if not pulse.silent(stated, now):
            if alarm and pulse.newest is not None:
                self._ledger.clear(name, "silent", max(pulse.newest, alarm.raised_at))
                self._mark(name, stale=False)
        elif not alarm and now - started >= min(pulse.allowance(stated), CATCH_UP):
            if gauge and gauge.name == "rainfall" and not stated:
                return  # many rain gauges speak only when it rains
            severity = _gravity(gauge) if gauge else "warning"
            finding = Finding("silent", severity, wording.silence(name, pulse.newest))
            self._mark(name, stale=True)
            self._ledger.sound(name, finding, now)

    def _mark(self, name: str, stale: bool) -> None:
        for alarm in self._ledger.alarms():
            if alarm.instrument == name:
                self._ledger.amend(alarm, stale=stale)

    def _close_orphans(self) -> None:
        """An alarm on something that has left the settings would otherwise never end."""
        for alarm in self._ledger.alarms():
            name, watch = alarm.instrument, self._watches.get(alarm.instrument)
            no_limits = alarm.kind == "limit" and watch is not None and not watch.limits
            if no_limits or (alarm.kind != "system" and name not in self._pulses):
                self._ledger.clear(name, family(alarm.kind), 0, "It is no longer watched")


def _gravity(gauge: Gauge) -> Severity:
    return "critical" if gauge.name == "level" else "warning"
