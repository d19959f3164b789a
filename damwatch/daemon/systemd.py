"""What systemd expects of a service: sd_notify(3) messages, and log lines for the journal."""

import logging
import os
import socket
from contextlib import suppress

_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


def notify(**fields: object) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if address:
        lines = [f"{key}={' '.join(str(value).split())}" for key, value in fields.items()]
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            abstract = address.startswith("@")
            channel.setblocking(False)
            channel.sendto("\n".join(lines).encode(), f"\0{address[1:]}" if abstract else address)


class _Journal(logging.Formatter):
    """The journal adds the time."""

    def format(self, record: logging.LogRecord) -> str:
        return with_priority(super().format(record), record.levelno)


def with_priority(text: str, level: int) -> str:
    """Text for standard error. The journal reads each line's priority from its prefix."""
    if not _is_journal():
        return text
    return "\n".join(f"<{_PRIORITIES.get(level, 7)}>{line}" for line in text.splitlines())


def start_logging() -> None:
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z")
    handler.setFormatter(_Journal() if _is_journal() else plain)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("damwatch").setLevel(logging.INFO)


def _is_journal() -> bool:
    """A child inherits JOURNAL_STREAM wherever its output goes, so the stream must match it."""
    if "JOURNAL_STREAM" not in os.environ:
        return False
    stream = os.fstat(2)
    return os.environ["JOURNAL_STREAM"] == f"{stream.st_dev}:{stream.st_ino}"
