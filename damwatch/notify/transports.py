"""How a notice reaches a receiver. A URL may be a secret, so no error repeats any of it."""

import logging
import re
import ssl
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import unquote

from pydantic import SecretStr
from pydantic_core import to_json

from damwatch.config.service import Receiver
from damwatch.records import Refusal, iso
from damwatch.store.outbox import Notice

Transport = Callable[[Notice], None]

# Both would log URLs.
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("apprise").propagate = False


class Undelivered(Exception):
    """Its message is safe to show."""


def transport(receiver: Receiver, site: str) -> Transport:
    if receiver.is_webhook:
        return partial(_post, Endpoint(receiver.url, receiver.timeout), site)
    if len(_services(receiver)) == 0:
        raise Refusal(f"Apprise does not understand the url of the receiver {receiver.name}")
    return partial(_apprise, receiver, site)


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


def _apprise(receiver: Receiver, site: str, notice: Notice) -> None:
    tone = "failure" if notice.alarm.severity == "critical" else "warning"
    result = _services(receiver).notify(
        title=title(notice, site),
        body=text(notice),
        body_format="text",
        notify_type="success" if notice.event == "cleared" else tone,
        timeout=3 * receiver.timeout,  # for a whole exchange, of several steps
    )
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


def title(notice: Notice, site: str) -> str:
    alarm = notice.alarm
    line = f"{site}: {alarm.severity} {alarm.kind} alarm {notice.event}, {alarm.instrument}"
    return " ".join(line.split())


def text(notice: Notice) -> str:
    alarm = notice.alarm
    lines = [alarm.sentence(), "", f"Raised: {iso(int(alarm.raised_at))}"]
    if alarm.cleared_at is not None:
        lines[0] = f"This alarm is over. It was: {alarm.sentence()}"
        lines.append(f"Cleared: {iso(int(alarm.cleared_at))}")
    return "\n".join([*lines, f"Alarm: {alarm.id}", f"Notice: {notice.id}"])


def _without(url: SecretStr, message: str) -> str:
    pieces = re.split(r"[/:@?&=#,]", url.get_secret_value().partition("://")[2])
    for piece in sorted({*pieces, *map(unquote, pieces)} - {""}, key=len, reverse=True):
        # A short piece is hidden only as a whole word, or the message could not be read.
        pattern = re.escape(piece) if len(piece) > 7 else rf"(?<!\w){re.escape(piece)}(?!\w)"
        message = re.sub(pattern, "***", message)
    return message[:300]
