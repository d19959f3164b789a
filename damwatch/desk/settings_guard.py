"""Compares the settings with those that the store was judged under.

A change that gives stored readings another meaning is refused until an engineer has decided on it.
Any other is adopted, and audited.
"""

from math import inf

from damwatch.config import Settings
from damwatch.config.description import REMOVED, Difference, describe, differences
from damwatch.desk import settings_advice
from damwatch.records import UserError
from damwatch.report.words import some
from damwatch.store import Store, folder


class Undecided(UserError):
    """Its message has all the advice, and `brief` is short enough for an alarm."""

    def __init__(self, advice: str, changes: list[Difference]) -> None:
        super().__init__(advice)
        listed = some([f"{c.subject} ({settings_advice.summary(c)})" for c in changes], 3)
        self.brief = f"a decision is needed on {listed}; damwatch check says what to do"


def changes(settings: Settings, store: Store) -> list[Difference]:
    old = store.description()
    return list(differences(old, describe(settings))) if old else []


def needs_a_decision(store: Store, change: Difference) -> bool:
    part, name, before, after = change
    if not before or change.since == inf:
        return False
    if part == "site":
        return store.last_reading() > 0
    if not after and settings_advice.open_alarms(store, change):
        return True
    stored = before["channel"] and store.oldest_reading(before["channel"], change.since)
    return bool(stored) or (part == "instrument" and store.has_verdict(name, change.since))


def verify(settings: Settings, store: Store) -> list[Difference]:
    """The changes, if none of them needs a decision."""
    found = changes(settings, store)
    if undecided := [change for change in found if needs_a_decision(store, change)]:
        raise Undecided(settings_advice.refusal(settings, store, undecided, found), undecided)
    return found


def admit(settings: Settings, store: Store, who: str, now: float) -> None:
    """What a command calls before it stores or judges anything under these settings."""
    if verify(settings, store) or not store.description():
        with folder.lock(store.state_dir, "scoring") as no_daemon:
            # A running daemon judges under its old settings, and adopts the rest at its reload.
            adopt(settings, store, who, now, only_added=not no_daemon)


def adopt(
    settings: Settings,
    store: Store,
    who: str,
    now: float,
    *,
    reason: str = "",
    only_added: bool = False,
) -> None:
    """Remember the settings, audit each change, and have what it alters judged again."""
    if store.description() and not changes(settings, store):
        return  # without waiting for a writer
    with store.transaction():
        description = store.description() or describe(settings)
        for change in changes(settings, store):
            part, name, before, after = change
            if before and only_added:
                continue
            if after or part == "instrument":
                description[part][name] = after or before | {REMOVED: True}
            else:
                del description[part][name]
            detail = {"change": settings_advice.summary(change), "reason": reason}
            store.record("settings", change.subject, detail, who=who, now=now)
            since = -inf if before.get(REMOVED) else change.since  # its alarms come back with it
            if part != "site" and before and after and since < inf:
                store.add_change(change.subject, since)
        store.set_description(description)
