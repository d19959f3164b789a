"""Which events people are paged about.

An import is history: its alarms are held back, and only those still open at its end are raised.
Whoever was told of an alarm is told of its end, and nobody else.
"""

from collections.abc import Iterable, Iterator, Sequence
from uuid import NAMESPACE_OID, uuid5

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
            store.hold(event.alarm.id, news)


def release(store: Store, receivers: Sequence[Receiver], now: float) -> None:
    """Page about what an import left open."""
    for news, alarm in store.held():
        _page(store, news, alarm, receivers, now)


def preview(
    store: Store, events: Iterable[Event], receivers: Sequence[Receiver]
) -> Iterator[Notice]:
    """The notices that `record` would queue, for when the store cannot be written."""
    told = set()
    for event in events:
        news = _news(event, event.alarm.id in told or store.told(event.alarm.id))
        if news and not _is_history(event):
            told.add(event.alarm.id)
            yield from notices(news, event.alarm, receivers)


def notices(news: str, alarm: Alarm, receivers: Sequence[Receiver]) -> list[Notice]:
    """The id comes from the content, so it is the same if the reading has to be scored again."""
    notice_id = str(uuid5(NAMESPACE_OID, news + encode(alarm)))
    return [Notice(notice_id, receiver.name, news, alarm) for receiver in receivers]


def _news(event: Event, told: bool) -> str | None:
    """The event as people would hear of it."""
    if event.name == "updated" or (event.name == "cleared" and not told):
        return None
    return event.name if told else "raised"


def _is_history(event: Event) -> bool:
    return event.imported and event.name != "cleared"


def _page(store: Store, news: str, alarm: Alarm, receivers: Sequence[Receiver], now: float) -> None:
    with store.transaction():
        store.queue(notices(news, alarm, receivers), now=now)
        store.mark_told(alarm.id)
        if news != "cleared":
            handling.call(store, alarm, now)
