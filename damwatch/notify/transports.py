"""How a notice reaches a receiver. A URL may be a secret, so no error repeats any of it."""

import logging
import re
import ssl
from collections.abc import Callable
from functools import partial
from mimetypes import guess_type
from typing import Any
from urllib.parse import unquote

from pydantic import SecretStr
from pydantic_core import to_json

from damwatch.config import Settings
from damwatch.config.service import Receiver
from damwatch.notify import mail, texts
from damwatch.notify.digest import gravity
from damwatch.records import UserError
from damwatch.store.outbox import Notice

log = logging.getLogger(__name__)

Transport = Callable[..., None]  # of a notice; or, but for a webhook, of several as one message

# Both would log URLs.
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("apprise").propagate = False


class Undelivered(Exception):
    """Its message is safe to show."""


def transport(receiver: Receiver, settings: Settings) -> Transport:
    if receiver.is_webhook:
        return partial(_post, Endpoint(receiver.url, receiver.timeout), settings.site.name)
    if len(_services(receiver)) == 0:
        raise UserError(f"Apprise does not understand the url of the receiver {receiver.name}")
    return partial(_write if receiver.is_mail else _tell, receiver, settings)


class Endpoint:
    """An http(s) address, verified against the system's certificates."""

    def __init__(self, url: SecretStr, timeout: float) -> None:
        import httpx

        self._url = url
        self._client = httpx.Client(
            verify=ssl.create_default_context(),
            timeout=timeout,
            limits=httpx.Limits(max_keepalive_connections=0),
            headers={"User-Agent": "damwatch"},
        )

    def request(self, method: str, **parts: Any) -> None:
        import httpx

        try:
            # Only the status matters, and a body could be endless.
            with self._client.stream(method, self._url.get_secret_value(), **parts) as reply:
                if not reply.is_success:
                    raise Undelivered(f"it answered HTTP {reply.status_code}")
        except httpx.TimeoutException:
            raise Undelivered("it did not answer in time") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Undelivered(_without(self._url, str(error) or type(error).__name__)) from None


def _post(endpoint: Endpoint, site: str, notice: Notice) -> None:
    body = notice.alarm.as_json() | {"event": notice.event, "notice": notice.id, "site": site}
    headers = {"Content-Type": "application/json", "Idempotency-Key": notice.id}
    endpoint.request("POST", content=to_json(body, inf_nan_mode="null"), headers=headers)


def _tell(receiver: Receiver, settings: Settings, *notices: Notice) -> None:
    worst = max(notices, key=gravity)
    tone = "failure" if worst.alarm.severity == "critical" else "warning"
    _apprise(
        receiver,
        _services(receiver),
        title=texts.title(notices, settings.site.name),
        body=texts.text(notices, settings),
        body_format="text",
        notify_type="success" if worst.event == "cleared" else tone,
    )


def _write(receiver: Receiver, settings: Settings, *notices: Notice) -> None:
    try:
        letter = mail.compose(notices, settings)
    except Exception:
        log.exception("a mail goes as plain text")
        return _tell(receiver, settings, *notices)
    return send_mail(receiver, letter)


def send_mail(receiver: Receiver, letter: mail.Mail) -> None:
    from apprise.attachment.memory import AttachMemory

    services = _services(receiver)
    for service in services:
        service.inline = True  # a picture shows in its place, not as a download
    files = [AttachMemory(data, name, guess_type(name)[0]) for name, data in letter.files.items()]
    parts = {"title": letter.subject, "body": letter.html, "attach": files or None}
    _apprise(receiver, services, body_format="html", **parts)


def _apprise(receiver: Receiver, services: Any, **message: Any) -> None:
    # The timeout is for a whole exchange, of several steps.
    result = services.notify(timeout=3 * receiver.timeout, **message)
    if not result:
        reasons = [entry.message for entry in result.logs()]
        raise Undelivered(_without(receiver.url, reasons[0] if reasons else result.status.name))


def _services(receiver: Receiver) -> Any:
    import apprise

    # By default a chat message links to an icon on the internet.
    services = apprise.Apprise(
        asset=apprise.AppriseAsset(app_id="damwatch", image_url_mask="", image_url_logo="")
    )
    services.add(receiver.url.get_secret_value())
    return services


def _without(url: SecretStr, message: str) -> str:
    pieces = re.split(r"[/:@?&=#,]", url.get_secret_value().partition("://")[2])
    for piece in sorted({*pieces, *map(unquote, pieces)} - {""}, key=len, reverse=True):
        # A short piece is hidden only as a whole word, or the message could not be read.
        pattern = re.escape(piece) if len(piece) > 7 else rf"(?<!\w){re.escape(piece)}(?!\w)"
        message = re.sub(pattern, "***", message)
    return message[:300]
