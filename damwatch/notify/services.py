"""Apprise's services: making them from a URL, sending through them, and why that failed."""

import logging
import re
from collections.abc import Sequence
from typing import Any

from damwatch.config import Settings
from damwatch.config.service import Receiver
from damwatch.notify import texts
from damwatch.notify.endpoint import Undelivered, redact
from damwatch.notify.news import News

Service = Any  # an apprise.NotifyBase

logging.getLogger("apprise").propagate = False  # it would log URLs
logging.getLogger("apprise").setLevel(logging.DEBUG)  # for the records that a result keeps

CAUSE = "Socket Exception: "  # how Apprise begins its record of an exception, at DEBUG
SMTP_REPLY = re.compile(r"""\((\d{3}), b(['"])(.*?)\2""")  # within smtplib's exceptions


def load(receiver: Receiver) -> list[Service]:
    """New objects at each call, since deliveries run side by side and set their attributes."""
    import apprise

    # By default a chat message links to an icon on the internet.
    asset = apprise.AppriseAsset(app_id="damwatch", image_url_mask="", image_url_logo="")
    return list(apprise.Apprise(receiver.url.get_secret_value(), asset=asset))


def plain(settings: Settings, news: Sequence[News]) -> dict[str, Any]:
    """The news as a message in plain text."""
    worst = news[0]
    tone = "failure" if worst.incident.severity == "critical" else "warning"
    return {
        "title": texts.title(news, settings),
        "body": texts.text(news, settings),
        "body_format": "text",
        "notify_type": "success" if worst.notice.event == "cleared" else tone,
    }


def send(receiver: Receiver, services: list[Service], message: dict[str, Any]) -> None:
    import apprise

    # Only mail's debug records are read: another service's may hold a token in encoded form.
    level = logging.DEBUG if receiver.is_mail else logging.WARNING
    timeout = 3 * receiver.timeout  # for a whole exchange, of several steps
    result = apprise.Apprise(services).notify(timeout=timeout, log_level=level, **message)
    if not result:
        raise Undelivered(redact(receiver.url, _cause(list(result.logs())) or result.status.name))


def _cause(entries: list[Any]) -> str:
    warning = next((e.message for e in entries if e.level in ("WARNING", "ERROR")), "")
    cause = next((e.message for e in entries if e.message.startswith(CAUSE)), "")
    if reply := SMTP_REPLY.search(cause):
        refused = "refused the login" if reply[1] in ("530", "534", "535") else "answered"
        return f"the mail server {refused}: {reply[1]} " + reply[3].replace("\\n", " ")
    return f"{warning.rstrip('.')}: {cause.removeprefix(CAUSE)}" if cause else warning
