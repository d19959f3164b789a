"""The life of an alarm: raised, escalated, cleared. A subject has one open alarm of each family."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from damwatch.records import BEHAVIOUR, Alarm, Event, Kind, Severity


class Finding(NamedTuple):
    """What a check has against a reading."""

    kind: Kind
    severity: Severity
    message: str


def family(kind: str) -> str:
    """The behaviour detectors share one alarm, so that one event is one page."""
    return "behaviour" if kind in BEHAVIOUR else kind


class Ledger:
    def __init__(self, site: str, alarms: Iterable[Alarm], counts: dict[str, int]) -> None:
        self.site = site
        self.open = {(alarm.instrument, family(alarm.kind)): alarm for alarm in alarms}
        self.counts = dict(counts)  # of alarms so far, which keeps ids apart
        self.events: list[Event] = []
        self._latest: dict[str, int] = {}  # the place of each alarm's last event
        self.imported = False  # whether the reading at hand came from a file

    def get(self, subject: str, of: str) -> Alarm | None:
        return self.open.get((subject, of))

    def sound(self, subject: str, finding: Finding, time: float, **details: Any) -> None:
        """Raise the alarm or, if it is open and has grown worse, escalate it."""
        key = subject, family(finding.kind)
        alarm = self.open.get(key)
        if alarm is None:
            kind, severity, message = finding
            alarm = Alarm(self._id(*key, time), subject, kind, severity, time, message, **details)
            self.open[key] = alarm
            self._tell("raised", alarm)
        elif (alarm.severity, finding.severity) == ("warning", "critical"):
            notes = alarm.notes | {"escalated": f"Now critical: {finding.message}"}
            self._tell("escalated", self._changed(alarm, severity="critical", notes=notes))

    def amend(self, alarm: Alarm, **changes: Any) -> None:
        if all(getattr(alarm, field) == value for field, value in changes.items()):
            return
        # A page that has not left yet takes the news along: neighbours are read a moment later.
        if (at := self._latest.get(alarm.id)) is not None:
            self.events[at] = self.events[at]._replace(alarm=self._changed(alarm, **changes))
        else:
            self._tell("updated", self._changed(alarm, **changes))

    def drain(self) -> list[Event]:
        events, self.events, self._latest = self.events, [], {}
        return events

    def clear(self, subject: str, of: str, time: float) -> None:
        """A reading from before the alarm says nothing of its end."""
        alarm = self.open.get((subject, of))
        if alarm and time >= alarm.raised_at:
            del self.open[subject, of]
            self._tell("cleared", replace(alarm, cleared_at=time, stale=False))

    def _changed(self, alarm: Alarm, **changes: Any) -> Alarm:
        changed = self.open[alarm.instrument, family(alarm.kind)] = replace(alarm, **changes)
        return changed

    def _tell(self, name: Any, alarm: Alarm) -> None:
        self._latest[alarm.id] = len(self.events)
        self.events.append(Event(name, replace(alarm), self.imported))

    def _id(self, subject: str, of: str, time: float) -> str:
        """The same readings give the same id, so a receiver can tell a repeat."""
        key = f"{of} {subject}"
        count = self.counts[key] = self.counts.get(key, 0) + 1
        return hashlib.sha256(f"{self.site} {key} {count} {time}".encode()).hexdigest()[:12]
