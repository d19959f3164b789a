"""The open alarms, which follow the present, and the events that people must hear of."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from math import inf
from typing import Any

from damwatch.alarms import incidents
from damwatch.alarms.finding import Finding
from damwatch.alarms.growth import Paged
from damwatch.dam import Dam
from damwatch.records import Alarm, Event

Past = Callable[[float], Iterable[Alarm]]  # the alarms on record that lasted until a time

PRESENT_NOTES = (
    "rate",
    "chatter",
    "loads",
    "extrapolating",
    "date",
    "escalated",
)  # renewed each time


class OpenAlarms:
    def __init__(self, site: str, alarms: Iterable[Alarm], counts: Mapping[str, int]) -> None:
        self.site = site
        self.counts = dict(counts)  # of alarms so far, which keeps their ids apart
        self.imported = False  # whether the reading at hand is history
        # Oldest first. Only a store of release 0.1.0 can hold several of one family.
        self._open: dict[tuple[str, str], list[Alarm]] = {}
        self._events: list[Event] = []
        self._last_event: dict[str, int] = {}  # its place, for each alarm
        self._changed: dict[str, Alarm] = {}
        self._fresh: set[str] = set()  # alarms that have no incident yet
        self._ungrouped = inf  # alarms have begun or ended from this time on
        for alarm in sorted(alarms, key=lambda alarm: alarm.raised_at):
            self.keep(alarm)
        self._changed, self._ungrouped = {}, inf

    def alarms(self) -> list[Alarm]:
        return [alarm for group in self._open.values() for alarm in group]

    def group(self, subject: str, family: str) -> list[Alarm]:
        return self._open.get((subject, family), [])

    def get(self, subject: str, family: str) -> Alarm | None:
        group = self._open.get((subject, family))
        return group[-1] if group else None

    def sound(self, subject: str, family: str, finding: Finding) -> None:
        """Raise the alarm, or bring it up to date. It pages again if it is worse."""
        alarm = self.get(subject, family)
        if alarm is None:
            self.tell("raised", self.new(subject, family, finding))
        elif finding.time >= alarm.latest["time"]:
            self.follow(alarm, finding)

    def follow(self, alarm: Alarm, finding: Finding, grown: bool = False) -> Alarm:
        before = paged(alarm)
        grown = grown or before.has_grown(finding.sizes)
        was_critical, updated = alarm.severity == "critical", at_present(alarm, finding)
        # A movement can recede and come back. A fault that was once told as critical is known.
        known = was_critical if finding.sizes else before.severity == "critical"
        if grown or (finding.severity == "critical" and not known):
            now = Paged.of(finding, before)._asdict()
            doubled = alarm.doubled or was_critical
            updated = replace(updated, pages=alarm.pages + 1, paged=now, doubled=doubled)
            self.tell("escalated", updated)
        else:
            if finding.time > before.time:  # only a later reading can show that it has receded
                updated.paged = before.after(finding.sizes)._asdict()
            self.keep(updated)
            if updated.severity != alarm.severity:
                self.tell("updated", updated)
        return updated

    def clear(self, subject: str, family: str, time: float, why: str | None = None) -> None:
        """A reading older than the alarm's newest says nothing of its end."""
        group = self._open.get((subject, family))
        if group and (why or time >= group[-1].latest["time"]):
            for alarm in group.copy():
                self.end(alarm, time, why)

    def end(self, alarm: Alarm, time: float, why: str | None = None, **changes: Any) -> None:
        self.tell("cleared", replace(ended(alarm, time, why), **changes))

    def amend(self, alarm: Alarm, **changes: Any) -> None:
        """Add news that pages nobody. A page that has not left yet takes it along."""
        if all(getattr(alarm, field) == value for field, value in changes.items()):
            return
        changed, at = replace(alarm, **changes), self._last_event.get(alarm.id)
        if at is not None and self._events[at].alarm.latest == alarm.latest:
            self._events[at] = self._events[at]._replace(alarm=self.keep(changed))
        else:
            self.tell("updated", changed)

    def new(self, subject: str, family: str, finding: Finding) -> Alarm:
        """The same readings give the same id, so a receiver can tell a repeat."""
        key = f"{family} {subject}"
        count = self.counts[key] = self.counts.get(key, 0) + 1
        name = hashlib.sha256(f"{self.site} {key} {count} {finding.time}".encode()).hexdigest()
        self._fresh.add(name[:12])
        return raised(name[:12], subject, family, finding)

    def tell(self, name: Any, alarm: Alarm) -> None:
        self._last_event[alarm.id] = len(self._events)
        self._events.append(Event(name, self.keep(alarm), self.imported))

    def keep(self, alarm: Alarm) -> Alarm:
        """Take an alarm as it now stands. It is never changed in place afterwards."""
        key = alarm.instrument, alarm.family
        before = next((each for each in self.group(*key) if each.id == alarm.id), None)
        self._ungrouped = min(self._ungrouped, _differs_from(before, alarm))
        group = [each for each in self._open.pop(key, ()) if each.id != alarm.id]
        group += [alarm] * (alarm.cleared_at is None)
        if group:
            self._open[key] = sorted(group, key=lambda each: each.raised_at)
        self._changed[alarm.id] = alarm
        return alarm

    def group_into_incidents(self, dam: Dam, past: Past) -> None:
        """Give new alarms their incident. A late or mended reading can change that of others."""
        if (since := self._ungrouped) == inf:
            return
        known = {alarm.id: alarm for alarm in (*past(since), *self.alarms())} | self._changed
        for name, incident in incidents.group(dam, known.values(), since, self._fresh).items():
            if known[name].incident != incident:
                alarm = self.keep(replace(known[name], incident=incident))
                if alarm.cleared_at is None and name not in self._last_event:
                    self.tell("updated", alarm)
        for at, event in enumerate(self._events):
            incident = self._changed[event.alarm.id].incident
            self._events[at] = event._replace(alarm=replace(event.alarm, incident=incident))
        self._fresh, self._ungrouped = set(), inf

    def drain(self) -> tuple[list[Event], dict[str, Alarm]]:
        """The events, and every alarm that has changed, as it now stands."""
        found = self._events, self._changed
        self._events, self._last_event, self._changed = [], {}, {}
        return found


def _differs_from(before: Alarm | None, alarm: Alarm) -> float:
    """The time from which a change to an alarm can bear on incidents."""
    if (
        not before
        or alarm.withdrawn
        or before.kind != alarm.kind
        or before.raised_at != alarm.raised_at
    ):
        return min(alarm.raised_at, (before or alarm).raised_at)
    return inf if alarm.cleared_at is None else alarm.cleared_at


def paged(alarm: Alarm) -> Paged:
    return Paged(
        **alarm.paged or Paged(alarm.raised_at, alarm.message, alarm.severity, {})._asdict()
    )


def raised(name: str, subject: str, family: str, finding: Finding) -> Alarm:
    kind, severity, message, time, *_ = finding
    fields = {"raised_at": time, "notes": dict(finding.notes)} | dict(finding.onset)
    latest = _latest(finding)
    numbers = {key: value for key, value in latest.items() if key != "time"}
    return Alarm(
        name, subject, kind, severity, message=message, family=family, latest=latest,
        paged=Paged.of(finding)._asdict(), **numbers, **fields,  # type: ignore[arg-type]
    )  # fmt: skip


def at_present(alarm: Alarm, finding: Finding) -> Alarm:
    kept = {topic: note for topic, note in alarm.notes.items() if topic not in PRESENT_NOTES}
    return replace(
        alarm,
        severity=finding.severity,
        message=finding.message,
        notes={**finding.notes, **kept},
        latest=_latest(finding),
    )


def ended(alarm: Alarm, time: float, why: str | None) -> Alarm:
    """A movement is over when it is small, so it keeps the sentence that people last heard."""
    _, message, severity, sizes = paged(alarm)
    notes = {topic: note for topic, note in alarm.notes.items() if topic not in ("rate", "end")}
    return replace(
        alarm,
        severity=severity if sizes else alarm.severity,
        message=message if sizes else alarm.message,
        cleared_at=max(time, alarm.raised_at),
        stale=False,
        notes=notes | {"end": why} if why else notes,
    )


def _latest(finding: Finding) -> dict[str, Any]:
    return {
        key: getattr(finding, key) for key in ("time", "observed", "expected", "lower", "upper")
    }
