"""Authentication: a key identifies its user, and a signed cookie holds a session."""

import hashlib
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from itsdangerous import BadData, URLSafeTimedSerializer

from damwatch.config import Settings
from damwatch.config.web import digest
from damwatch.records import DAY
from damwatch.store import folder

SESSION_SECONDS = int(30 * DAY)


class User(NamedTuple):
    name: str
    may_act: bool
    digest: str


class Users:
    def __init__(self, settings: Settings) -> None:
        web, site = settings.web, settings.site
        self._everyone = [
            User(name, name in web.users, secret.get_secret_value())
            for name, secret in (web.users | web.readers).items()
        ]
        secret = _secret(site.state_dir / "session.key") if self._everyone else b"nobody signs in"
        self._signer = URLSafeTimedSerializer(secret)
        # A browser sends a host's cookies to all its ports, and so to each dam of a fleet.
        self.cookie = f"damwatch-{web.address[1]}"

    def by_key(self, key: str) -> User | None:
        given = digest(key)
        return next((u for u in self._everyone if secrets.compare_digest(u.digest, given)), None)

    def session(self, user: User) -> str:
        return self._signer.dumps(_session_id(user))

    def by_session(self, session: str) -> User | None:
        try:
            session_id = self._signer.loads(session, max_age=SESSION_SECONDS)
        except BadData:
            return None
        return next((user for user in self._everyone if _session_id(user) == session_id), None)


def _session_id(user: User) -> str:
    """It depends on the key, so a new key ends the user's sessions."""
    return hashlib.sha256(f"{user.name}:{user.digest}".encode()).hexdigest()[:32]


def _secret(path: Path) -> bytes:
    """Saved, so that sessions survive a restart. On a full disk it is kept in memory only."""
    with suppress(OSError):
        if len(kept := path.read_bytes()) == 32:
            return kept
    secret = secrets.token_bytes(32)
    with suppress(OSError):
        path.touch(mode=0o600)
        path.write_bytes(secret)
        folder.hand_over(path)
    return secret
