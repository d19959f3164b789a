"""The life of an alarm among people, after ISA-18.2. Every silence has an end."""

from typing import NamedTuple

from damwatch.records import DAY, Alarm
from damwatch.store import Store
from damwatch.store.handling import Mark

DAMWATCH = "damwatch"  # who, in the audit trail, when nobody acted
LONGEST_SHELF = {"warning": 30 * DAY, "critical": DAY}
USUAL_OUTAGE, LONGEST_OUTAGE = 7 * DAY, 90 * DAY
# In the order in which they need attention.
STATES = (
    "unacknowledged", "returned to normal", "acknowledged", "shelved", "out of service", "closed",
)  # fmt: skip


class Handling(NamedTuple):
    state: str  # one of STATES
    who: str | None = None  # None while nobody has acted
    at: float | None = None  # when they acted; else since when it has waited for them
    words: str = ""  # their comment or reason
    until: float | None = None  # when a shelved or out-of-service alarm comes back


def handling(store: Store, alarm: Alarm, now: float) -> Handling:
    """Where an alarm stands. A shelf or an outage runs out whether or not the daemon is there."""
    since, over = store.unanswered_since(alarm.id), alarm.cleared_at is not None
    if mark := store.mark("acknowledge", alarm.id, now):
        return Handling("closed" if over else "acknowledged", mark.who, mark.at, mark.words)
    if over:
        return Handling("closed") if since is None else Handling("returned to normal", at=since)
    if mark := store.mark("shelve", alarm.id, now):
        return Handling("shelved", mark.who, mark.at, mark.words, mark.until)
    if mark := store.mark("out of service", alarm.instrument, now):
        until = _quiet_until(alarm, mark, now if since is None else since)
        if now < until:
            return Handling("out of service", mark.who, mark.at, mark.words, until)
        since = until
    return Handling("unacknowledged", at=since)


def _quiet_until(alarm: Alarm, outage: Mark, since: float) -> float:
    """Work on an instrument disturbs it for hours. What is critical for longer may be the dam."""
    if alarm.severity != "critical":
        return outage.until
    patience = 0.0 if alarm.kind == "limit" else LONGEST_SHELF["critical"]
    return min(outage.until, since + patience)


def call(store: Store, alarm: Alarm, now: float) -> None:
    """The alarm is new or has worsened, so what was said of it before no longer holds."""
    with store.transaction():
        for kind in "acknowledge", "shelve":
            if store.mark(kind, alarm.id, now):
                detail = {"instrument": alarm.instrument, "reason": f"it is now {alarm.severity}"}
                store.record("reopen", alarm.id, detail, who=DAMWATCH, now=now)
            store.drop_mark(kind, alarm.id)
        if store.unanswered_since(alarm.id) is None:
            store.set_unanswered(alarm.id, now)


def close(store: Store, alarm: Alarm, now: float) -> None:
    """The alarm is over. It stays listed until acknowledged, unless somebody expected it."""
    in_works = alarm.severity == "warning" and store.mark("out of service", alarm.instrument, now)
    with store.transaction():
        if in_works or store.mark("shelve", alarm.id, now):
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
