"""Sends each recipient a mail of their own, so that one who is refused affects no other."""

import logging
from collections.abc import Collection, Iterator
from copy import copy
from mimetypes import guess_type
from typing import Any

from damwatch.config import Settings
from damwatch.config.service import Receiver
from damwatch.notify import mail, services
from damwatch.notify.endpoint import Undelivered
from damwatch.notify.news import gather
from damwatch.records import UserError
from damwatch.store.outbox import Notice

log = logging.getLogger(__name__)


class PartlyDelivered(Undelivered):
    def __init__(self, cause: str, missed: Collection[str]) -> None:
        super().__init__(cause)
        self.missed = missed  # addresses


def recipients(receiver: Receiver) -> list[str]:
    return list(dict(_by_address(receiver)))


def send_notices(
    receiver: Receiver,
    settings: Settings,
    *notices: Notice,
    only: Collection[str] | None = None,
) -> None:
    news = gather(notices, settings)
    try:
        message = _message(mail.compose(news, settings))
    except Exception:
        log.exception("a mail goes as plain text")
        message = services.plain(settings, news)
    _send(receiver, message, only)


def send_mail(receiver: Receiver, letter: mail.Mail) -> None:
    _send(receiver, _message(letter))


def _message(letter: mail.Mail) -> dict[str, Any]:
    from apprise.attachment.memory import AttachMemory

    files = [AttachMemory(data, name, guess_type(name)[0]) for name, data in letter.files.items()]
    parts = {"title": letter.subject, "body": letter.html, "attach": files or None}
    return parts | {"body_format": "html"}


def _send(receiver: Receiver, message: dict[str, Any], only: Collection[str] | None = None) -> None:
    wanted = {a: service for a, service in _by_address(receiver) if only is None or a in only}
    if not wanted and only is None:
        raise Undelivered("its url names no valid address")
    causes = {}
    for address, service in wanted.items():
        try:
            services.send(receiver, [service], message)
        except Undelivered as failure:
            causes[address] = str(failure)
    if causes and len(causes) == len(wanted):
        raise Undelivered("; ".join(dict.fromkeys(causes.values())))
    if causes:
        raise PartlyDelivered("; ".join(f"to {a}, {why}" for a, why in causes.items()), causes)


def _by_address(receiver: Receiver) -> Iterator[tuple[str, services.Service]]:
    for service in services.load(receiver):
        if service.protocol != "mailto":
            raise UserError(f"the url of the receiver {receiver.name} mixes mail with another kind")
        copies = [(service.names.get(a), a) for a in sorted(service.cc | service.bcc)]
        for name, address in [*service.targets, *copies]:
            own = copy(service)
            own.targets, own.cc, own.bcc = [(name, address)], set(), set()
            own.inline = True  # a picture shows in its place, not as a download
            yield address, own
