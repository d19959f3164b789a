"""Paging services, at which an alarm is one incident that opens, escalates and resolves."""

from textwrap import shorten
from typing import Any
from urllib.parse import parse_qs, urlsplit
from uuid import NAMESPACE_OID, uuid5

from pydantic import SecretStr

from damwatch.config import Settings
from damwatch.config.service import Receiver
from damwatch.notify import services, texts
from damwatch.notify.endpoint import Endpoint
from damwatch.store.outbox import Notice

# The attribute that holds an incident's key, in those of Apprise's services that can resolve one.
KEYS = ("dedup", "external_id", "thirdparty", "entity_id")
PRIORITIES = {"critical": 1, "warning": 3}  # Opsgenie's


def is_pager(service: services.Service) -> bool:
    keyed = any(hasattr(service, key) for key in KEYS)
    actions = service.template_args.get("action", {}).get("values", ())
    return (keyed and "map" in actions) or _is_opsgenie(service)


def page(receiver: Receiver, settings: Settings, notice: Notice) -> None:
    # Two dams may share a service, and have alarms of the same id.
    key = str(uuid5(NAMESPACE_OID, f"{settings.site.name}\n{notice.alarm.id}"))
    message = services.plain(settings, notice)
    for service in services.load(receiver):
        if _is_opsgenie(service):
            _page_opsgenie(receiver, service, key, notice, message)
            continue
        if is_pager(service):
            setattr(service, next(name for name in KEYS if hasattr(service, name)), key)
            service.action = "map"  # a message of success resolves, and any other triggers
            service.overflow_mode = "truncate"  # PagerDuty refuses a summary past its limit
            if hasattr(service, "click"):
                service.click = service.click or texts.link(settings, notice.alarm)
        services.send(receiver, [service], message)


def _is_opsgenie(service: services.Service) -> bool:
    return service.secure_protocol == "opsgenie"


def _page_opsgenie(
    receiver: Receiver, service: services.Service, key: str, notice: Notice, message: dict[str, Any]
) -> None:
    """Apprise can only create an alert: it closes by the id of a request, which is no alert's."""
    from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP

    def act(method: str, action: str, **body: str) -> None:
        alerts = Endpoint(SecretStr(OPSGENIE_API_LOOKUP[service.region_name]), receiver.timeout)
        login = {"Authorization": f"GenieKey {service.apikey}"}
        alerts.request(method, f"/{key}/{action}?identifierType=alias", json=body, headers=login)

    if notice.event == "cleared":
        act("POST", "close", source="damwatch", note=message["body"])
        return
    if "priority" not in parse_qs(urlsplit(receiver.url.get_secret_value()).query):
        service.priority = PRIORITIES[notice.alarm.severity]
    service.alias, service.action = key, "new"
    service.batch_size = service.default_batch_size  # a second request could add no responder
    services.send(receiver, [service], message)
    if notice.event == "escalated":  # creating an alert that is open only raises its count
        act("PUT", "priority", priority=f"P{service.priority}")
        act("PUT", "message", message=shorten(message["title"], 130, placeholder="..."))
        act("PUT", "description", description=message["body"])
        act("POST", "unacknowledge", source="damwatch")  # so that it notifies again
