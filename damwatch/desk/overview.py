"""The dam at a glance, worst first, for the page and the terminal. It imports nothing heavy."""

import json
from collections import defaultdict
from collections.abc import Iterable
from math import isfinite, nan
from typing import NamedTuple

from damwatch.alarms.states import State
from damwatch.dam import Dam
from damwatch.desk.handling import Handling, handling
from damwatch.loads.kinds import is_redundant
from damwatch.quality.flags import UNJUDGED, Flag, flags_of
from damwatch.quality.gaps import allowed_age
from damwatch.records import DAY, Alarm, Reading, Verdict
from damwatch.store import Store
from damwatch.store.handling import Mark

__all__ = ["STATES", "Handling", "handling", "instruments", "listed", "loads", "story"]

STATES = (
    "critical", "warning", "suspect", "silent", "not fully watched", "out of service",
    "waiting for a model", "normal",
)  # fmt: skip


class Listed(NamedTuple):
    alarm: Alarm
    handling: Handling


class Step(NamedTuple):
    """One thing that happened to an alarm, by the wall clock."""

    at: float
    what: str  # an event, an act, "sent", "not sent yet"
    who: str  # the person or the receiver; empty for an event
    words: str


class InstrumentState(NamedTuple):
    name: str
    state: str  # one of STATES
    verdict: Verdict | None  # of its newest reading
    residual: float  # NaN where nothing was predicted
    share: float  # the residual in half-widths of the band: beyond 1 it is outside
    alarms: list[Alarm]  # the open ones, worst first
    outage: Mark | None


class LoadState(NamedTuple):
    load: str  # level, temperature or rainfall
    channel: str
    state: str  # critical, warning, silent, "no reading yet" or normal
    reading: Reading | None  # the newest
    alarms: list[Alarm]


def listed(store: Store, now: float) -> list[Listed]:
    """The open alarms, and those that returned to normal with nobody acknowledging them."""
    alarms = [*store.alarms(open_only=True), *store.unanswered(cleared=True)]
    return sorted((Listed(alarm, handling(store, alarm, now)) for alarm in alarms), key=_urgency)


def _urgency(row: Listed) -> tuple[bool, bool, int, float]:
    alarm, place = row.alarm, list(State).index(row.handling.state)
    return alarm.cleared_at is not None, alarm.severity != "critical", place, -alarm.raised_at


def story(store: Store, alarm_id: str) -> list[Step]:
    """An alarm's events, deliveries and acts, oldest first."""
    steps = [Step(at, name, "", _news(name, alarm)) for at, name, alarm in store.events(alarm_id)]
    steps += [Step(act.at, act.act, act.who, act.words) for act in store.audit(alarm_id)]
    for receiver, event, queued, sent, error in store.deliveries(alarm_id):
        if sent is None:
            steps.append(Step(queued, "not sent yet", receiver, f"{event}: {error or 'queued'}"))
        else:
            steps.append(Step(sent, "sent", receiver, event))
    return sorted(steps, key=lambda step: step.at)


def _news(event: str, alarm: Alarm) -> str:
    if event == "cleared":
        return alarm.notes.get("end", "It returned to normal")
    return alarm.message


def instruments(dam: Dam, store: Store, now: float) -> list[InstrumentState]:
    alarms, deployments = _by_subject(store.alarms(open_only=True)), store.deployments()
    outages = {mark.subject: mark for mark in store.marks("out of service") if mark.holds(now)}
    blind = any(
        row.state == "silent" or any(alarm.kind in ("loads", "silent") for alarm in row.alarms)
        for row in loads(dam, store, now)
        if not is_redundant(row.load)
    )
    found, pending, saved = [], store.pending(), store.states()
    for name, instrument in dam.instruments.items():
        verdict, outage = store.newest_verdict(name), outages.get(name)
        overdue = verdict and now - verdict.time > _allowed(saved, name, instrument.silent_after)
        state = _alarmed(alarms[name]) or ("silent" if overdue else None)
        if outage and state != "critical":
            state = "out of service"
        elif not state and name not in deployments:
            state = "waiting for a model"
        elif not state and _is_suspect(verdict):
            state = "suspect"
        elif not state:
            hindered = blind or alarms[f"model of {name}"] or alarms["scoring"] or _unseen(verdict)
            behind = name in pending or _behind(dam, store, name, verdict, now)
            state = "not fully watched" if hindered or behind else "normal"
        row = InstrumentState(name, state, verdict, *_departure(verdict), alarms[name], outage)
        found.append(row)
    return sorted(found, key=_gravity)


def _gravity(row: InstrumentState) -> tuple[int, float]:
    return STATES.index(row.state), -abs(row.share) if isfinite(row.share) else 0.0


def _is_suspect(verdict: Verdict | None) -> bool:
    """It is outside its band, and pages if the next reading confirms it."""
    return bool(
        verdict and Flag.SUSPECT in flags_of(verdict.quality) and abs(_departure(verdict)[1]) > 1
    )


def _unseen(verdict: Verdict | None) -> bool:
    return not (verdict and verdict.model and UNJUDGED.isdisjoint(flags_of(verdict.quality)))


def _behind(dam: Dam, store: Store, name: str, verdict: Verdict | None, now: float) -> bool:
    """Whether its newest reading should have had a verdict by now, or one dated ahead hides it."""
    if verdict and verdict.time > now + DAY:
        return True
    newest = store.newest_reading(dam.channels_of(name)[0])
    if not (newest and verdict) or newest.time <= verdict.time:
        return False
    return abs(now - newest.received) > 2 * dam.loads.grace


def _departure(verdict: Verdict | None) -> tuple[float, float]:
    if not verdict or Flag.INVALID in flags_of(verdict.quality):
        return nan, nan
    residual, half = verdict.observed - verdict.expected, verdict.upper - verdict.expected
    return residual, residual / half if half else nan


def loads(dam: Dam, store: Store, now: float) -> list[LoadState]:
    found, saved, stated = [], store.states(), dam.loads.silent_after
    for name, kind, channel, *_ in dam.loads.measured.values():
        alarms = _by_subject(store.alarms(channel, open_only=True))[channel]
        reading, state = store.newest_reading(channel), "no reading yet"
        if reading:
            overdue = now - reading.time > _allowed(saved, channel, stated)
            state = "silent" if overdue and (stated or not kind.amount) else "normal"
        found.append(LoadState(name, channel, _alarmed(alarms) or state, reading, alarms))
    return found


def _allowed(saved: dict[str, str], name: str, stated: float | None) -> float:
    """The age at which the monitor calls it silent. A daemon that is stopped, or has just started,
    raises no such alarm."""
    arrivals = json.loads(saved.get(f"arrivals {name}", "{}"))
    return allowed_age(arrivals.get("gaps", ()), arrivals.get("waits", ()), stated)


def _by_subject(alarms: Iterable[Alarm]) -> defaultdict[str, list[Alarm]]:
    found = defaultdict(list)
    for alarm in sorted(alarms, key=lambda alarm: (alarm.severity != "critical", -alarm.raised_at)):
        found[alarm.instrument].append(alarm)
    return found


def _alarmed(alarms: Iterable[Alarm]) -> str | None:
    states = ("silent" if alarm.kind == "silent" else alarm.severity for alarm in alarms)
    return min(states, key=STATES.index, default=None)
