"""Paging services, at which an incident opens, escalates and resolves."""

import sqlite3
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qs, urlsplit
from uuid import NAMESPACE_OID, uuid5

from pydantic import SecretStr

from damwatch.config import Settings
from damwatch.config.service import Receiver
from damwatch.notify import services, texts
from damwatch.notify.endpoint import Endpoint
from damwatch.notify.news import News, gather, opened
from damwatch.store.outbox import Notice

# The attribute that holds an incident's key, in those of Apprise's services that can resolve one.
KEYS = ("dedup", "external_id", "thirdparty", "entity_id")
PRIORITIES = {"critical": 1, "warning": 3}  # Opsgenie's


def is_pager(service: services.Service) -> bool:
    keyed = any(hasattr(service, key) for key in KEYS)
    actions = service.template_args.get("action", {}).get("values", ())
    return (keyed and "map" in actions) or _is_opsgenie(service)


def page(receiver: Receiver, settings: Settings, *notices: Notice) -> None:
    (news,) = gather(notices, settings)
    message, event = services.plain(settings, [news]), news.notice.event
    for service in services.load(receiver):
        send = partial(_send, receiver, settings, service, news)
        if not is_pager(service):
            services.send(receiver, [service], message)
        elif event == "cleared":
            for name in _ended(news, settings):
                send(name, message)
        else:
            # These services notify only of a new incident, and not of a trigger into an open one.
            if event == "escalated" or (event == "raised" and news.known_as):
                send(news.incident.id, message | {"notify_type": "success"})
            send(news.incident.id, message)


def _ended(news: News, settings: Settings) -> list[str]:
    """The incidents to resolve. A late reading may have merged others into this one."""
    names, receiver = sorted({news.incident.id, *news.known_as}), news.notice.receiver
    with suppress(sqlite3.Error), opened(settings) as store:
        if store and news.notice.alarm.withdrawn and store.follows(receiver, news.incident.id):
            return []
        if store:
            return [n for n in names if n == news.incident.id or not store.follows(receiver, n)]
    return [news.incident.id]


def _send(
    receiver: Receiver,
    settings: Settings,
    service: services.Service,
    news: News,
    incident: str,
    message: dict[str, Any],
) -> None:
    # Two dams may share a service, and have incidents of the same id.
    key = str(uuid5(NAMESPACE_OID, f"{settings.site.name}\n{incident}"))
    if _is_opsgenie(service):
        _page_opsgenie(receiver, service, key, news, message)
        return
    setattr(service, next(name for name in KEYS if hasattr(service, name)), key)
    service.action = "map"  # a message of success resolves, and any other triggers
    service.overflow_mode = "truncate"  # PagerDuty refuses a summary past its limit
    if hasattr(service, "click"):
        service.click = service.click or texts.link(settings, news)
    services.send(receiver, [service], message)


def _is_opsgenie(service: services.Service) -> bool:
    return service.secure_protocol == "opsgenie"


def _page_opsgenie(
    receiver: Receiver, service: services.Service, key: str, news: News, message: dict[str, Any]
) -> None:
    """Apprise can only create an alert: it closes by the id of a request, which is no alert's."""
    from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP

    if message["notify_type"] == "success":
        Endpoint(SecretStr(OPSGENIE_API_LOOKUP[service.region_name]), receiver.timeout).request(
            "POST",
            f"/{key}/close?identifierType=alias",
            json={"source": "damwatch", "note": message["body"]},
            headers={"Authorization": f"GenieKey {service.apikey}"},
        )
        return
    if "priority" not in parse_qs(urlsplit(receiver.url.get_secret_value()).query):
        service.priority = PRIORITIES[news.incident.severity]
    service.alias, service.action = key, "new"
    service.batch_size = service.default_batch_size  # a second request could add no responder
    services.send(receiver, [service], message)
