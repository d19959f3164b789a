"""Where readings come from: a broker, a database, and files."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    SecretStr,
    model_validator,
)

from damwatch.config.paths import RelativePath
from damwatch.records import MINUTE
from damwatch.section import Duration, Name, Section


def zone(name: object) -> tzinfo:
    """A zone by its name, or the fixed offset of a logger that ignores daylight saving."""
    if isinstance(name, tzinfo):
        return name
    if match := re.fullmatch(r"(?:UTC|GMT)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", str(name)):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        raise ValueError(f'"{name}" is not a time zone such as "Europe/Rome" or "+08:00"') from None


def _topic_filter(topic: str) -> str:
    if not topic or not re.fullmatch(r"((\+|[^+#/\0]*)/)*(\+|#|[^+#/\0]*)", topic):
        raise ValueError('"+" stands for one whole level of a topic, and "#" for the last ones')
    return topic


def _topic_prefix(topic: str) -> str:
    if not re.fullmatch(r"[^+#$/\0][^+#\0]*", topic):
        raise ValueError('must be a topic such as "damwatch/north", with no "+" or "#"')
    return topic.rstrip("/")


def _expression(path: str) -> str:
    import jmespath

    try:
        jmespath.compile(path)
    except ValueError as error:
        raise ValueError(f"not a JMESPath expression: {str(error).splitlines()[0]}") from None
    return path


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f'"{name}" is not an encoding such as "cp1252" or "gb18030"') from None
    return name


def _separator(given: str) -> str:
    mark = {"space": " ", "tab": "\t", r"\t": "\t"}.get(given.lower(), given)
    if len(mark) != 1 or mark.isalnum() or mark in '"\r\n\0':
        raise ValueError('must be one mark such as ";", or "space" or "tab"')
    return mark


def _time_format(form: str) -> str:
    time = datetime(2024, 3, 13, 20, tzinfo=UTC)
    with suppress(ValueError, re.error):
        read = datetime.strptime(time.strftime(form), form).replace(tzinfo=UTC)
        if read in (time, time.replace(hour=0)) and "%Z" not in form:
            return form
    raise ValueError('must give a whole date in the codes of strptime, as "%Y %j %H%M" does')


def _template(name: str) -> str:
    if not re.search(r"\{[^{}]+\}", name):
        raise ValueError(f'must name a column, "column" or "file" in braces, as in "{{{name}}}"')
    return name


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _server_url(url: str) -> str:
    parts = urlsplit(url)
    if "@" in url or parts.query:
        raise ValueError("must hold no login or query; use username and password, or token")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError('must be an address such as "http://127.0.0.1:8086"')
    return url.rstrip("/")


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


Zone = Annotated[tzinfo, PlainValidator(zone)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed)]  # one, or a list
TopicFilter = Annotated[str, AfterValidator(_topic_filter)]
File = Annotated[RelativePath, AfterValidator(_existing)]
Identifier = Annotated[Name, Field(pattern=r"^[^\x00-\x1f]+$")]


class Route(Section):
    """How to read the messages of some topics, where their own names will not do."""

    topic: TopicFilter
    channel: Name | None = None  # of a lone value, in place of the topic's last part
    fields: dict[Name, Name] = Field(default_factory=dict)  # the device's name = the channel
    path: Annotated[str, AfterValidator(_expression)] | None = None
    timezone: Zone | None = None


class Mqtt(Section):
    host: Name = "127.0.0.1"
    port: int | None = Field(None, ge=1, le=65535)  # 1883, or 8883 with TLS
    topics: tuple[TopicFilter, ...] = ()
    routes: tuple[Route, ...] = ()
    timezone: Zone | None = None
    publish: Annotated[str, AfterValidator(_topic_prefix)] | None = None
    protocol: Literal["3.1.1", "5"] = "3.1.1"
    client_id: Identifier | None = None
    username: Name | None = None
    password: SecretStr | None = None
    tls: bool = False
    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None

    @property
    def encrypted(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.encrypted else 1883)

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if not self.topics and not self.publish:
            raise ValueError("give topics to read, or publish to write, or both")
        if self.password and not self.username:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.encrypted and not self.tls and "tls" in self.model_fields_set:
            raise ValueError("tls is false, but a certificate is given")
        return self


class InfluxDB(Section):
    url: Annotated[str, AfterValidator(_server_url)] = "http://127.0.0.1:8086"
    version: Literal[1, 2, 3] = 1
    database: Identifier  # the bucket, in 2.x
    org: Identifier | None = None
    retention_policy: Identifier | None = None
    measurement: Identifier | None = None
    where: dict[Identifier, Identifier] = Field(default_factory=dict)  # tags that a point must have
    channel: Name = "{field}"  # any other name in braces is a tag's
    fields: dict[Name, Name] = Field(default_factory=dict)
    poll_every: Duration = MINUTE / 2
    write: Identifier | None = None
    username: Name | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None
    ca_file: File | None = None

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if not self.measurement and not self.write:
            raise ValueError("give a measurement to read, or write, or both")
        if self.write and self.measurement in (self.write, f"{self.write}_alarms"):
            raise ValueError("write must name another measurement than the one that is read")
        if self.write and self.write.startswith(("#", "_")):
            raise ValueError('write cannot start with "#" or "_"')
        if self.version == 2 and not self.org:
            raise ValueError("version 2 needs org")
        if bool(self.username) != bool(self.password):
            raise ValueError("username and password go together")
        if self.username and self.version != 1:
            raise ValueError(f"version {self.version} takes a token, not a username")
        if self.retention_policy and self.version != 1:
            raise ValueError("only version 1 has a retention_policy")
        return self


class Layout(Section):
    """How to read a file, where its content does not say. docs/inputs.md explains each key."""

    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    sheet: str | None = None
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    header_rows: int = Field(1, ge=1, le=5)
    columns: tuple[str, ...] = ()  # their names, where there is no header
    time: Names = ()
    time_format: Annotated[str, AfterValidator(_time_format)] | None = None
    dates: Literal["day-first", "month-first", "year-first"] | None = None
    timezone: Zone | None = None
    decimal: Literal[".", ","] | None = None
    channel: Annotated[Name, AfterValidator(_template)] | None = None
    value: Name | None = None
    fields: dict[Name, Name] = Field(default_factory=dict)  # the file's name = the channel
    quality: Name | None = None
    good: Names = ()
    ignore: Names = ()

    def under(self, other: "Layout") -> "Layout":
        """This layout, with the keys that the other one gives in place of its own."""
        keys = {
            key: getattr(layout, key)
            for layout in (self, other)
            for key in layout.model_fields_set & Layout.model_fields.keys()
        }
        return Layout.model_construct(**keys)


class NamedLayout(Layout):
    patterns: Names = ()  # the files that it is for


def matches_file(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name.lower(), pattern.lower()) for pattern in patterns)


class Folder(Layout):
    path: RelativePath
    patterns: tuple[Name, ...] = ("*.csv", "*.dat", "*.txt", "*.tsv", "*.xlsx")
    poll_every: Duration = 10.0
