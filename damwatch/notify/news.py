"""What a message tells people: the notices of each incident, with that incident as it stands."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from damwatch.alarms.incidents import Incident
from damwatch.config import Settings
from damwatch.desk.account import account
from damwatch.notify.digest import gravity
from damwatch.store import Store, folder
from damwatch.store.outbox import Notice

log = logging.getLogger(__name__)


class News(NamedTuple):
    notices: list[Notice]  # the last of each alarm, the gravest first
    incident: Incident
    known_as: Sequence[str] = ()  # the ids under which the receiver has heard of it before
    account: Mapping[str, str] = {}

    @property
    def notice(self) -> Notice:
        return self.notices[0]

    @property
    def has_spread(self) -> bool:
        joined = self.notice.event == "raised" and bool(self.incident.instruments[1:])
        return joined and bool(self.known_as)


def gather(notices: Sequence[Notice], settings: Settings) -> list[News]:
    """Worst first. Without the store, it makes do with what the notices hold."""
    by_incident: dict[str, list[Notice]] = {}
    for notice in notices:
        by_incident.setdefault(notice.alarm.incident, []).append(notice)
    found = [_news(own, settings) for own in by_incident.values()]
    return sorted(found, key=lambda news: (-gravity(news.notice), news.notice.event == "cleared"))


@contextmanager
def opened(settings: Settings) -> Iterator[Store | None]:
    """The store, if there is one. Nothing here may create it."""
    if (settings.site.state_dir / folder.DATABASE).exists():
        with Store(settings.site.state_dir, patience=1.0) as store:
            yield store
    else:
        yield None


def _news(notices: list[Notice], settings: Settings) -> News:
    last = {notice.alarm.id: notice for notice in notices}
    alarms = {name: notice.alarm for name, notice in last.items()}
    told = Incident.of(alarms.values())
    ranked = sorted((last[alarm.id] for alarm in told.alarms), key=lambda n: -gravity(n))
    news = News(ranked, told)
    try:
        with opened(settings) as store:
            if store:
                whole = {alarm.id: alarm for alarm in store.incident(told.id)} | alarms
                news = News(ranked, Incident.of(whole.values()), store.known_as(notices[0]))
                return news._replace(account=account(news.incident, settings, store))
    except Exception as error:
        log.warning("the message about %s goes without its account: %r", told.id, error)
    return news
