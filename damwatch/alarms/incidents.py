"""Which alarms are one event. It imports nothing heavy.

Alarms are taken in the order of their times, never of their arrival. Each joins the incident of the
oldest related alarm that was open when it was raised, or else begins one.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Sequence
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from damwatch.records import BEHAVIOUR, DAY, Alarm, Severity

if TYPE_CHECKING:
    from damwatch.dam import Dam

TOGETHER = DAY
DRIFTING_TOGETHER = 30 * DAY  # a drift is a mean of so long, which blurs its onset


class Incident(NamedTuple):
    id: str
    alarms: Sequence[Alarm]  # the open ones first, and the worst of those first

    @classmethod
    def of(cls, alarms: Iterable[Alarm]) -> Incident:
        ranked = sorted(alarms, key=rank)
        return cls(ranked[0].incident, ranked)

    @property
    def lead(self) -> Alarm:
        return self.alarms[0]

    @property
    def severity(self) -> Severity:
        return self.lead.severity

    @property
    def open(self) -> list[Alarm]:
        return [alarm for alarm in self.alarms if alarm.cleared_at is None]

    @property
    def current(self) -> list[Alarm]:
        """The open alarms; once it is over, those that the record still shows, if any."""
        return self.open or [a for a in self.alarms if not a.withdrawn] or list(self.alarms)

    @property
    def instruments(self) -> list[str]:
        return list(dict.fromkeys(alarm.instrument for alarm in self.current))

    @property
    def raised_at(self) -> float:
        shown = [alarm for alarm in self.alarms if not alarm.withdrawn] or self.alarms
        return min(alarm.raised_at for alarm in shown)

    @property
    def cleared_at(self) -> float | None:
        return None if self.open else max(alarm.cleared_at or 0.0 for alarm in self.current)

    @property
    def pages(self) -> int:
        """It changes whenever the incident spreads or grows."""
        return sum(alarm.pages for alarm in self.alarms)


def rank(alarm: Alarm) -> tuple[bool, bool, bool, float, float, str]:
    """Open before over, critical before a warning, and then the largest residual."""
    observed, expected = alarm.latest.get("observed"), alarm.latest.get("expected")
    size = 0.0 if observed is None or expected is None else abs(observed - expected)
    over, mild = alarm.cleared_at is not None, alarm.severity != "critical"
    return over, alarm.withdrawn, mild, -size, alarm.raised_at, alarm.instrument


def is_movement(alarm: Alarm) -> bool:
    return alarm.kind in (*BEHAVIOUR, "limit")


def are_related(dam: Dam, earlier: Alarm, later: Alarm) -> bool:
    if is_movement(earlier) and is_movement(later) and _adjoin(dam, earlier, later):
        return True
    if later.kind == "silent":
        last, due = _missed(later)
        if earlier.kind == "silent":
            other_last, other_due = _missed(earlier)
            return last < other_due and other_last < due
        absent = earlier.kind == "loads" and earlier.raised_at >= last
        return absent and earlier.instrument == later.instrument
    window = DRIFTING_TOGETHER if earlier.kind == later.kind == "drift" else TOGETHER
    soon = later.raised_at - earlier.raised_at <= window
    return soon and _nature(dam, earlier) == _nature(dam, later)


def group(
    dam: Dam, alarms: Iterable[Alarm], since: float, fresh: Collection[str]
) -> dict[str, str]:
    """The incident of each alarm raised from `since` on, by the alarm's id. `alarms` must hold all
    that were open then or later. An incident keeps the id that one of its alarms had, unless they
    are all `fresh`."""
    standing = sorted(
        (alarm for alarm in alarms if not alarm.withdrawn),
        key=lambda alarm: (alarm.raised_at, alarm.instrument, alarm.family),
    )
    found = {alarm.id: alarm.incident for alarm in standing if alarm.raised_at < since}
    begun: dict[str, list[Alarm]] = {}  # by the first alarm's id, until they are named
    present: list[Alarm] = []
    for alarm in standing:
        if alarm.id not in found:
            present = [each for each in present if _lasts_to(each, alarm.raised_at)]
            related = next((each for each in present if are_related(dam, each, alarm)), None)
            key = found[alarm.id] = found[related.id] if related else f"new {alarm.id}"
            if key.startswith("new "):
                begun.setdefault(key, []).append(alarm)
        present.append(alarm)
    taken = set(found.values())
    for members in sorted(begun.values(), key=lambda own: all(a.id in fresh for a in own)):
        former = [alarm.incident for alarm in members if alarm.id not in fresh]
        name = next((each for each in former if each not in taken), None) or _id(dam, members[0])
        while name in taken:
            name = _hash(name)
        taken.add(name)
        found |= {alarm.id: name for alarm in members}
    return found


def _lasts_to(alarm: Alarm, time: float) -> bool:
    return alarm.raised_at == time or time < (inf if alarm.cleared_at is None else alarm.cleared_at)


def _adjoin(dam: Dam, one: Alarm, other: Alarm) -> bool:
    """On one line, named as neighbours, or one a link of the other."""
    names = one.instrument, other.instrument
    if not all(name in dam.instruments for name in names):
        return False
    lines = {dam.instruments[name].line for name in names}
    return (len(lines) == 1 and None not in lines) or any(
        far in (near, *(dam.instruments[near].neighbours or ()), *dam.links(near))
        for near, far in (names, names[::-1])
    )


def _missed(alarm: Alarm) -> tuple[float, float]:
    """When its last reading was, and when the next was due. The fault lies between the two."""
    last, due = alarm.evidence.get("missed", (alarm.raised_at - 1, alarm.raised_at))
    return last, due


def _nature(dam: Dam, alarm: Alarm) -> str:
    """Alarms of one nature are one event if they begin together, wherever they are."""
    if is_movement(alarm):
        instrument = dam.instruments.get(alarm.instrument)
        return f"movement in {instrument.unit if instrument else alarm.instrument}"
    alone = alarm.kind in ("system", "extrapolation")
    return f"{alarm.family} {alarm.instrument}" if alone else alarm.family


def _id(dam: Dam, first: Alarm) -> str:
    """It names no instrument, so it is the same whichever station of a scan arrives first."""
    missed = _missed(first)[0] if first.kind == "silent" else ""
    return _hash(f"{dam.name} {_nature(dam, first)} {first.raised_at} {missed}")


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
