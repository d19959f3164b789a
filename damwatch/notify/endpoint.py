"""Requests to an outside address. A URL may be a secret, so no error repeats any of it."""

import logging
import re
import ssl
from typing import Any
from urllib.parse import unquote

from pydantic import SecretStr

logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log URLs


class Undelivered(Exception):
    """Its message is safe to show."""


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

    def request(self, method: str, path: str = "", **parts: Any) -> None:
        import httpx

        try:
            # Only the status matters, and a body could be endless.
            with self._client.stream(method, self._url.get_secret_value() + path, **parts) as reply:
                if not reply.is_success:
                    raise Undelivered(f"it answered HTTP {reply.status_code}")
        except httpx.TimeoutException:
            raise Undelivered("it did not answer in time") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Undelivered(redact(self._url, str(error) or type(error).__name__)) from None


def redact(url: SecretStr, message: str) -> str:
    """The message without any part of the URL, but for the names of its parameters."""
    rest = re.sub(r"(?<=[?&])[a-z]{1,8}=", "", url.get_secret_value().partition("://")[2])
    pieces = re.split(r"[/:@?&=#,]", rest)
    for piece in sorted({*pieces, *map(unquote, pieces)} - {""}, key=len, reverse=True):
        # A short piece is hidden only as a whole word, or the message could not be read.
        pattern = re.escape(piece) if len(piece) > 7 else rf"(?<!\w){re.escape(piece)}(?!\w)"
        message = re.sub(pattern, "***", message)
    return message[:300]
