"""How a notice reaches a receiver, by the receiver's kind."""

from collections.abc import Callable
from functools import partial

from pydantic_core import to_json

from damwatch.config import Settings
from damwatch.config.service import Receiver
from damwatch.notify import mailer, pagers, services
from damwatch.notify.endpoint import Endpoint
from damwatch.notify.news import gather
from damwatch.records import UserError
from damwatch.store.outbox import Notice

Transport = Callable[..., None]  # of the notices of one message


def transport(receiver: Receiver, settings: Settings) -> Transport:
    if receiver.is_webhook:
        return partial(_post, Endpoint(receiver.url, receiver.timeout), settings.site.name)
    if not services.load(receiver):
        raise UserError(f"Apprise does not understand the url of the receiver {receiver.name}")
    if receiver.is_mail:
        return partial(mailer.send_notices, receiver, settings)
    return partial(_tell if takes_digests(receiver) else pagers.page, receiver, settings)


def takes_digests(receiver: Receiver) -> bool:
    """A webhook or a paging service follows each alarm or incident by itself."""
    return not receiver.is_webhook and not any(map(pagers.is_pager, services.load(receiver)))


def _post(endpoint: Endpoint, site: str, notice: Notice) -> None:
    body = notice.alarm.as_json() | {"event": notice.event, "notice": notice.id, "site": site}
    headers = {"Content-Type": "application/json", "Idempotency-Key": notice.id}
    endpoint.request("POST", content=to_json(body, inf_nan_mode="null"), headers=headers)


def _tell(receiver: Receiver, settings: Settings, *notices: Notice) -> None:
    message = services.plain(settings, gather(notices, settings))
    services.send(receiver, services.load(receiver), message)
