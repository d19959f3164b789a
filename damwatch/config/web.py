"""The `[web]` table: where the page is served, and who may sign in."""

import hashlib
import re
import secrets
import socket
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from damwatch.section import Section

HOST = r"(?:[A-Za-z0-9_.-]+|\[[0-9a-fA-F:.]+\])"
ADD_A_USER = "run `damwatch user NAME`, and put the line that it prints in the settings"


def new_key() -> str:
    """100 random bits, in characters that are easy to tell apart and to type on a phone."""
    alphabet = "abcdefghijkmnpqrstuvwxyz23456789"
    return "-".join("".join(secrets.choice(alphabet) for _ in range(5)) for _ in range(4))


def digest(key: str) -> str:
    """What the settings hold of a user's key. Keys are random, so a slow hash would add nothing."""
    bare = re.sub(r"[\s-]", "", key.lower())  # as a phone's keyboard may have typed it
    return "sha256:" + hashlib.sha256(bare.encode(errors="replace")).hexdigest()


def user_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .@-]{0,63}", name) or name != name.strip():
        raise ValueError("a user's name is up to 64 letters, digits, spaces and . @ - _")
    return name


def _is_digest(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(r"sha256:[0-9a-f]{64}", secret.get_secret_value()):
        raise ValueError(f"is not the digest of a key: {ADD_A_USER}")
    return secret


Users = dict[
    Annotated[str, AfterValidator(user_name)], Annotated[SecretStr, AfterValidator(_is_digest)]
]


class Web(Section):
    listen: str = "127.0.0.1:8080"
    public_url: str | None = Field(None, alias="url")
    users: Users = Field(default_factory=dict)
    readers: Users = Field(default_factory=dict)  # they may look, and change nothing
    anonymous_read: bool = False  # reading needs no key

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    @property
    def url(self) -> str:
        """Where people find the page, with no slash at the end."""
        host, port = self.address
        everywhere = host in ("0.0.0.0", "::")
        own = f"{socket.gethostname().lower()}:{port}" if everywhere else self.listen
        return self.public_url or f"http://{own}"

    @property
    def has_keys(self) -> bool:
        return bool(self.users or self.readers)

    @field_validator("listen")
    @classmethod
    def _is_address(cls, listen: str) -> str:
        match = re.fullmatch(rf"{HOST}:(\d{{1,5}})", listen)
        if not match or int(match[1]) > 65535:
            raise ValueError('give a host and a port, as in "127.0.0.1:8080"')
        return listen

    @field_validator("public_url")
    @classmethod
    def _is_origin(cls, url: str) -> str:
        if not re.fullmatch(rf"https?://{HOST}(:\d{{1,5}})?/?", url, re.IGNORECASE):
            raise ValueError('give a scheme and a host, with no path: "https://north.example.org"')
        parts = urlsplit(url.lower())
        usual = {"http": ":80", "https": ":443"}[parts.scheme]
        return f"{parts.scheme}://{parts.netloc.removesuffix(usual)}"  # as a browser spells it

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        everyone = [*self.users.items(), *self.readers.items()]
        names = {name.casefold() for name, _ in everyone}
        if min(len(names), len({secret for _, secret in everyone})) < len(everyone):
            raise ValueError("two users have the same name or the same key")
        return self
