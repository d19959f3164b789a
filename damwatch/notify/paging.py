"""Who is paged about an event.

An import is history: its alarms are held back, and only those still open at its end are raised.
Whoever was told of an alarm is told when it worsens and when it ends, and nobody else.
People hear of an incident's end once, with that of its last alarm.
"""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from uuid import NAMESPACE_OID, uuid5

from damwatch.alarms.states import State
from damwatch.config.service import Receiver
from damwatch.desk import handling
from damwatch.records import Alarm, Event
from damwatch.store import Store
from damwatch.store.alarms import encode
from damwatch.store.outbox import Notice


def record(
    store: Store, events: Iterable[Event], receivers: Sequence[Receiver], now: float
) -> None:
    """Store the events and queue their notices. Call it in the transaction of their verdicts."""
    for event in events:
        store.add_event(event, now=now)
        if event.name == "cleared":
            handling.close(store, event.alarm, now)
        news = _news(event, store.told(event.alarm.id))
        if news and not _is_history(event):
            _page(store, news, event.alarm, receivers, now)
        elif news or event.name == "cleared":
            if news and store.told(event.alarm.id):  # at once, so that only a later answer stands
                handling.call(store, event.alarm, now)
            store.hold(event.alarm.id, news)


def release(store: Store, receivers: Sequence[Receiver], now: float) -> None:
    """Page about what an import left open. An answer that it has had meanwhile stands."""
    for news, alarm in store.held():
        answered = handling.handling(store, alarm, now).state in (State.ACKNOWLEDGED, State.SHELVED)
        _page(store, news, alarm, receivers, now, answered)


def preview(
    store: Store, events: Iterable[Event], receivers: Sequence[Receiver]
) -> Iterator[Notice]:
    """The notices that `record` would queue, for when the store cannot be written."""
    heard: dict[str, set[str]] = {}
    for event in events:
        alarm = event.alarm
        news = _news(event, alarm.id in heard or store.told(alarm.id))
        if news and not _is_history(event):
            before = heard.setdefault(alarm.id, set(store.heard(alarm.id)))
            found = _routed(store, news, alarm, before, receivers, time.time())
            before.update(notice.receiver for notice in found)
            yield from found


def audience(alarm: Alarm, receivers: Sequence[Receiver]) -> dict[str, float]:
    """The receivers that take an alarm, each with how long it may go unacknowledged first.

    No gap in the routes may lose or delay a critical alarm.
    """
    waits = {each.name: each.after for each in receivers if each.takes(alarm)}
    if alarm.severity != "critical":
        return waits
    waits = waits or {each.name: each.after for each in receivers}
    first = min(waits.values(), default=0.0)
    return {name: 0.0 if wait == first else wait for name, wait in waits.items()}


def notices(
    news: str, alarm: Alarm, receivers: Sequence[Receiver], occasion: str = ""
) -> list[Notice]:
    """The id comes from the content, so it is the same if the reading has to be scored again."""
    notice_id = str(uuid5(NAMESPACE_OID, news + encode(alarm) + occasion))
    return [Notice(notice_id, receiver.name, news, alarm) for receiver in receivers]


def _news(event: Event, told: bool) -> str | None:
    """The event as people would hear of it."""
    if event.name == "updated" or (event.name == "cleared" and not told):
        return None
    return event.name if told else "raised"


def _is_history(event: Event) -> bool:
    return event.imported and event.name != "cleared"


def _routed(
    store: Store,
    news: str,
    alarm: Alarm,
    heard: Collection[str],
    receivers: Sequence[Receiver],
    now: float,
) -> list[Notice]:
    found = notices(news, alarm, [each for each in receivers if each.name in heard])
    if news == "cleared":
        people = {each.name for each in receivers if not (each.is_webhook or alarm.withdrawn)}
        following = {name for name in people if store.follows(name, alarm.incident)}
        return [notice for notice in found if notice.receiver not in following]
    if not heard and handling.handling(store, alarm, now).state is State.OUT_OF_SERVICE:
        return []
    waits = audience(alarm, receivers)
    fresh = [each for each in receivers if each.name not in heard and waits.get(each.name) == 0]
    return found + notices("raised", alarm, fresh)


def _page(
    store: Store,
    news: str,
    alarm: Alarm,
    receivers: Sequence[Receiver],
    now: float,
    answered: bool = False,
) -> None:
    with store.transaction():
        if news != "cleared" and not answered:
            handling.call(store, alarm, now)
        store.queue(_routed(store, news, alarm, store.heard(alarm.id), receivers, now), now=now)
        store.mark_told(alarm.id)
