"""An incident among people. An answer to it is an answer to each alarm that it has then, so one
that joins or grows afterwards is unacknowledged, and pages."""

from collections import defaultdict
from typing import NamedTuple

from damwatch.alarms.incidents import Incident
from damwatch.alarms.states import State
from damwatch.desk import overview
from damwatch.desk.acts import Desk
from damwatch.desk.handling import Handling, handling
from damwatch.records import MINUTE, UserError
from damwatch.report.words import counted
from damwatch.store import Store

ANSWERED = State.ACKNOWLEDGED, State.CLOSED, State.WITHDRAWN


class Standing(NamedTuple):
    incident: Incident
    handling: Handling  # of the alarm that needs attention most


def find(store: Store, incident_id: str) -> Incident | None:
    alarms = store.incident(incident_id)
    return Incident.of(alarms) if alarms else None


def standing(store: Store, incident: Incident, now: float) -> Standing:
    own = (handling(store, alarm, now) for alarm in incident.open or incident.alarms)
    return Standing(incident, min(own, key=lambda each: list(State).index(each.state)))


def listed(store: Store, alarms: list[overview.Listed], now: float) -> list[Standing]:
    """The incidents of the listed alarms, in the order of their first."""
    ids = dict.fromkeys(row.alarm.incident for row in alarms)
    return [standing(store, found, now) for each in ids if (found := find(store, each))]


def story(store: Store, incident: Incident) -> list[overview.Step]:
    """The steps of its alarms, oldest first. Those that were alike and together are one."""
    alike = defaultdict(list)
    for alarm in incident.alarms:
        for step in overview.story(store, alarm.id):
            alike[step.at // MINUTE, step.what, step.who, step.who and step.words].append(step)
    steps = []
    for first, *rest in alike.values():
        more = f" (and {counted(len(rest), 'more alarm')})" * bool(rest and not first.who)
        steps.append(first._replace(words=first.words + more))
    return sorted(steps, key=lambda step: step.at)


def acknowledge(
    desk: Desk, incident_id: str, comment: str = "", pages: int | None = None
) -> Incident:
    """Acknowledge or comment. `pages` is the incident's as the person saw it."""
    with desk.store.transaction():
        incident = _as_seen(desk, incident_id, pages)
        states = {
            alarm.id: handling(desk.store, alarm, desk.now).state for alarm in incident.alarms
        }
        waiting = [name for name, state in states.items() if state not in ANSWERED]
        for alarm_id in waiting or [incident.lead.id]:
            desk.acknowledge(alarm_id, comment)
    return incident


def shelve(
    desk: Desk, incident_id: str, duration: float, reason: str, pages: int | None = None
) -> float:
    """Shelve an incident, and return the time at which it is unacknowledged again."""
    with desk.store.transaction():
        if not (alarms := _as_seen(desk, incident_id, pages).open):
            raise UserError("that incident is over: acknowledge it instead")
        return max(desk.shelve(alarm.id, duration, reason) for alarm in alarms)


def unshelve(desk: Desk, incident_id: str, reason: str) -> None:
    with desk.store.transaction():
        incident = _as_seen(desk, incident_id, None)
        shelved = [a for a in incident.open if desk.store.mark("shelve", a.id, desk.now)]
        for alarm in shelved or [incident.lead]:
            desk.unshelve(alarm.id, reason)


def _as_seen(desk: Desk, incident_id: str, pages: int | None) -> Incident:
    if not (incident := find(desk.store, incident_id)):
        raise UserError(f"there is no incident {incident_id}")
    if pages is not None and pages != incident.pages:
        raise UserError("that incident has spread or grown meanwhile: look at it again")
    return incident
