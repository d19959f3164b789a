"""Where an alarm stands among people, from their marks. Every shelf and outage has an end."""

from math import inf
from typing import NamedTuple

from damwatch.alarms.states import State, Trigger, after
from damwatch.records import DAY, Alarm
from damwatch.store import Store
from damwatch.store.handling import Mark, MarkKind

DAMWATCH = "damwatch"  # who, in the audit trail, when nobody acted
LONGEST_SHELF = {"warning": 30 * DAY, "critical": DAY}
USUAL_OUTAGE, LONGEST_OUTAGE = 7 * DAY, 90 * DAY
# A later one overrides an earlier one.
MARKS: dict[MarkKind, Trigger] = {
    "out of service": Trigger.OUTAGE,
    "shelve": Trigger.SHELVE,
    "acknowledge": Trigger.ACKNOWLEDGE,
}


class Handling(NamedTuple):
    state: State
    who: str | None = None  # None while nobody has acted
    at: float | None = None  # when they acted; else since when it has waited for them
    words: str = ""  # their comment or reason
    until: float | None = None  # when a shelved or out-of-service alarm comes back


def handling(store: Store, alarm: Alarm, now: float) -> Handling:
    """Where an alarm stands. A shelf or an outage runs out whether or not the daemon is there."""
    since = store.unanswered_since(alarm.id)
    found = _answer(store, alarm, since, now)
    if alarm.cleared_at is None:
        return found
    if found.state is not State.ACKNOWLEDGED:
        found = Handling(State.CLOSED if since is None else State.UNACKNOWLEDGED, at=since)
    ends = [Trigger.END, *[Trigger.WITHDRAW] * alarm.withdrawn]
    return found._replace(state=after(found.state, *ends))


def _answer(store: Store, alarm: Alarm, since: float | None, now: float) -> Handling:
    """The state that people's marks give an open alarm."""
    found = Handling(State.UNACKNOWLEDGED, at=since)
    for kind, trigger in MARKS.items():
        outage = trigger is Trigger.OUTAGE
        if mark := store.mark(kind, alarm.instrument if outage else alarm.id, now):
            until = (
                _held_until(alarm, mark, now if since is None else since) if outage else mark.until
            )
            if now < until:
                state = after(found.state, trigger)
                found = Handling(
                    state, mark.who, mark.at, mark.words, until if until < inf else None
                )
            else:
                found = found._replace(at=until)
    return found


def _held_until(alarm: Alarm, outage: Mark, since: float) -> float:
    """Work on an instrument disturbs it for hours. What is critical for longer may be the dam."""
    if alarm.severity != "critical":
        return outage.until
    hold = 0.0 if alarm.kind == "limit" or alarm.doubled else LONGEST_SHELF["critical"]
    return min(outage.until, since + hold)


def call(store: Store, alarm: Alarm, now: float) -> None:
    """The alarm is new or has worsened, so what was said of it before no longer holds."""
    with store.transaction():
        for kind, trigger in MARKS.items():
            state = after(State.UNACKNOWLEDGED, trigger)
            if after(state, Trigger.WORSEN) is not state:
                if store.mark(kind, alarm.id, now):
                    detail = {"instrument": alarm.instrument, "reason": _worsened(alarm)}
                    store.record("reopen", alarm.id, detail, who=DAMWATCH, now=now)
                store.drop_mark(kind, alarm.id)
        if store.unanswered_since(alarm.id) is None:
            store.set_unanswered(alarm.id, now)


def _worsened(alarm: Alarm) -> str:
    grown = alarm.doubled or alarm.severity == "warning"
    return "it has grown" if grown else f"it is now {alarm.severity}"


def close(store: Store, alarm: Alarm, now: float) -> None:
    """The alarm is over. It stays listed until acknowledged, unless somebody expected it."""
    with store.transaction():
        state = _answer(store, alarm, store.unanswered_since(alarm.id), now).state
        if state is State.OUT_OF_SERVICE and alarm.severity == "critical":
            state = State.UNACKNOWLEDGED  # nobody has seen it, and it may have been the dam
        if alarm.withdrawn or after(state, Trigger.END) is State.CLOSED:
            store.set_unanswered(alarm.id, None)
        store.drop_mark("shelve", alarm.id)


def lift(store: Store, mark: Mark, reason: str, *, who: str, now: float) -> None:
    """End a shelf or an outage. What it kept quiet calls for attention afresh."""
    with store.transaction():
        store.drop_mark(mark.kind, mark.subject)
        if mark.kind == "shelve":
            alarms = list(filter(None, [store.alarm(mark.subject)]))
            act, detail = "unshelve", {"instrument": alarms[0].instrument}
        else:
            alarms = store.alarms(mark.subject, open_only=True)
            act, detail = "in service", {}
        for alarm in alarms:
            if store.unanswered_since(alarm.id) is not None:
                store.set_unanswered(alarm.id, now)
        store.record(act, mark.subject, detail | {"reason": reason}, who=who, now=now)


def run_out(store: Store, now: float) -> list[Mark]:
    marks = [*store.marks("shelve"), *store.marks("out of service")]
    return [mark for mark in marks if not mark.holds(now)]
