"""The tables that describe the service: its site, and whom it tells."""

import re
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from damwatch.config.paths import RelativePath
from damwatch.dam import Duration, Name, Table
from damwatch.records import MINUTE


def _is_http(url: SecretStr) -> bool:
    return url.get_secret_value().lower().startswith(("http://", "https://"))


def _http(url: SecretStr) -> SecretStr:
    try:
        AnyHttpUrl(url.get_secret_value())
    except ValidationError:
        raise ValueError("is not a valid http:// or https:// URL") from None
    return url


class Site(Table):
    name: Name
    timezone: ZoneInfo = ZoneInfo("UTC")  # of times that carry no offset
    state_dir: RelativePath = Field(Path("state"), validate_default=True)


class Receiver(Table):
    name: Name
    url: SecretStr  # it often holds a password or a token
    timeout: Duration = 10.0

    @property
    def is_webhook(self) -> bool:
        return _is_http(self.url)

    @field_validator("url")
    @classmethod
    def _is_url(cls, url: SecretStr, info: ValidationInfo) -> SecretStr:
        if not re.match(r"\w+://.", url.get_secret_value()):
            raise ValueError('is not a URL such as "https://..." or "mailtos://..."')
        if _is_http(url):
            return _http(url)
        if info.context and info.context.get("thorough"):
            import apprise

            if not apprise.Apprise().add(url.get_secret_value()):
                raise ValueError("is not a URL that Apprise understands")
        return url


class Service(Table):
    alarm_after: Duration = MINUTE  # how long a source or a receiver may fail unannounced
    min_free_mb: float = Field(200, ge=0)
    heartbeat_url: Annotated[SecretStr, AfterValidator(_http)] | None = None
    heartbeat_every: Duration = MINUTE
