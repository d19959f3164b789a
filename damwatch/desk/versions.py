"""Which model version judges an instrument. It is not always the active one."""

from typing import NamedTuple

from damwatch.records import BEHAVIOUR, Alarm
from damwatch.store import Store


class Held(NamedTuple):
    """An open alarm keeps the version that raised it, so that no other can clear it."""

    version: str
    alarm: Alarm


def held(store: Store, name: str) -> Held | None:
    """None if the active version judges the next reading."""
    for alarm in store.alarms(name, open_only=True):
        if alarm.kind in BEHAVIOUR and (deployment := store.deployments().get(name)):
            verdict = store.newest_verdict(name)
            version = (verdict.model if verdict else None) or alarm.model
            if version and version != deployment.active:
                return Held(version, alarm)
    return None


def pinned(store: Store, name: str, version: str) -> str:
    """What to tell whoever has pinned a version."""
    said = f"{name} is pinned to {version}."
    if other := held(store, name):
        said += f" {other.version} raised the open alarm, and goes on judging until that ends."
    return said
