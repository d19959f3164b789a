"""The life of an alarm: raised, escalated, cleared."""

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
        self.counts = dict(counts)  # of alarms so far, which keeps ids apart
        self.imported = False  # whether the reading at hand came from a file
        self._open: dict[tuple[str, str], dict[str, Alarm]] = {}  # by subject, family and id
        self._events: list[Event] = []
        self._latest: dict[str, int] = {}  # the place of each alarm's last event
        for alarm in sorted(alarms, key=lambda alarm: alarm.raised_at):
            self._keep(alarm)

    def alarms(self) -> list[Alarm]:
        return [alarm for group in self._open.values() for alarm in group.values()]

    def get(self, subject: str, of: str) -> Alarm | None:
        """The newest open alarm of a family."""
        group = self._open.get((subject, of))
        return next(reversed(group.values())) if group else None

    def sound(
        self, subject: str, finding: Finding, time: float, *, anew: bool = False, **details: Any
    ) -> None:
        """Raise the alarm or, if it is open and has grown worse, escalate it."""
        kind, severity, message = finding
        alarm = self.get(subject, family(kind))
        if alarm is None or anew:
            name = self._id(subject, family(kind), time)
            self._tell(
                "raised", self._keep(Alarm(name, subject, kind, severity, time, message, **details))
            )
        elif (alarm.severity, severity) == ("warning", "critical"):
            notes = alarm.notes | {"escalated": f"Now critical: {message}"}
            self._tell("escalated", self._keep(replace(alarm, severity=severity, notes=notes)))

    def amend(self, alarm: Alarm, **changes: Any) -> None:
        if all(getattr(alarm, field) == value for field, value in changes.items()):
            return
        changed = self._keep(replace(alarm, **changes))
        # A page that has not left yet takes the news along: neighbours are read a moment later.
        if (at := self._latest.get(alarm.id)) is not None:
            self._events[at] = self._events[at]._replace(alarm=replace(changed))
        else:
            self._tell("updated", changed)

    def clear(self, subject: str, of: str, time: float, why: str | None = None) -> None:
        """A reading from before an alarm says nothing of its end. `why` is for any other end."""
        newest = self.get(subject, of)
        if newest and (time >= newest.raised_at or why):
            time = max(time, newest.raised_at)
            for alarm in self._open.pop((subject, of)).values():
                notes = alarm.notes | {"end": why} if why else alarm.notes
                self._tell("cleared", replace(alarm, cleared_at=time, stale=False, notes=notes))

    def drain(self) -> list[Event]:
        events, self._events, self._latest = self._events, [], {}
        return events

    def _keep(self, alarm: Alarm) -> Alarm:
        self._open.setdefault((alarm.instrument, family(alarm.kind)), {})[alarm.id] = alarm
        return alarm

    def _tell(self, name: Any, alarm: Alarm) -> None:
        self._latest[alarm.id] = len(self._events)
        self._events.append(Event(name, replace(alarm), self.imported))

    def _id(self, subject: str, of: str, time: float) -> str:
        """The same readings give the same id, so a receiver can tell a repeat."""
        key = f"{of} {subject}"
        count = self.counts[key] = self.counts.get(key, 0) + 1
        return hashlib.sha256(f"{self.site} {key} {count} {time}".encode()).hexdigest()[:12]
