"""The tables that describe the service: the site, the receivers and the report."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from damwatch.config import cron
from damwatch.config.paths import RelativePath
from damwatch.config.sources import Zone
from damwatch.records import BEHAVIOUR, DAY, HOUR, MINUTE, Alarm, Kind, Severity
from damwatch.section import Duration, Name, Section, seconds

Wait = Annotated[float, BeforeValidator(seconds)]  # a duration that may be zero


def _is_http(url: SecretStr) -> bool:
    return url.get_secret_value().lower().startswith(("http://", "https://"))


def _http(url: SecretStr) -> SecretStr:
    try:
        AnyHttpUrl(url.get_secret_value())
    except ValidationError:
        raise ValueError("is not a valid http:// or https:// URL") from None
    return url


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


class Instructions(Section):
    """What the site wants done about an incident of each severity."""

    warning: str = Field("", max_length=2000)
    critical: str = Field("", max_length=2000)


class Site(Section):
    name: Name
    timezone: Zone = ZoneInfo("UTC")  # of times that carry no offset
    state_dir: RelativePath = Field(Path("state"), validate_default=True)
    instructions: Instructions = Instructions()


class Remind(Section):
    """How often an alarm that nobody has acknowledged is sent again."""

    critical: Duration = HOUR
    warning: Duration = DAY


class Receiver(Section):
    name: Name
    url: SecretStr  # it often holds a password or a token
    timeout: Duration = 10.0
    severity: Severity = "warning"  # the lowest severity that it gets
    kinds: tuple[Literal[Kind, "behaviour"], ...] | None = None  # empty for reports alone
    instruments: tuple[Name, ...] | None = Field(None, min_length=1)  # names, or patterns with *
    after: Wait = 0.0  # it is told only of what has gone unacknowledged for so long
    remind: Remind = Remind()
    digest: Wait = 30.0  # after a message, more are gathered for this long; not for webhooks

    def takes(self, alarm: Alarm) -> bool:
        kinds = {alarm.kind, "behaviour" if alarm.kind in BEHAVIOUR else None}
        return (
            self.severity in ("warning", alarm.severity)
            and (self.kinds is None or not kinds.isdisjoint(self.kinds))
            and any(matches(alarm.instrument, each) for each in self.instruments or ["*"])
        )

    @property
    def is_mail(self) -> bool:
        return self.url.get_secret_value().lower().startswith(("mailto://", "mailtos://"))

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


class Report(Section):
    schedule: cron.Schedule = "never"
    to: tuple[Name, ...] | None = Field(None, min_length=1)  # by default, all that are mail


class Service(Section):
    alarm_after: Duration = MINUTE  # how long a source or a receiver may fail unannounced
    min_free_mb: float = Field(200, ge=0)
    heartbeat_url: Annotated[SecretStr, AfterValidator(_http)] | None = None
    heartbeat_every: Duration = MINUTE
