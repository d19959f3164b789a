"""Which channel a column, a field or a topic stands for."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

TIME_NAMES = ("time", "timestamp", "datetime", "date-and-time", "date time", "date/time", "ts")


@lru_cache(maxsize=256)
def folded(name: str) -> str:
    """A name without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def words_of(name: str) -> list[str]:
    """Those of "PL1_status" or "dateTimeUTC", in lower case."""
    return re.findall(
        r"[^\W_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=[A-Z][a-z])", " ", name))
    )


class Channels:
    """The configured channels, and the other names that a device gives them."""

    def __init__(self, channels: Iterable[str], fields: Mapping[str, str] | None = None) -> None:
        self.names = list(channels)
        known, fields = set(self.names), fields or {}
        mapped = {name: to if to in known else None for name, to in fields.items()}
        self._exact = {name: name for name in self.names} | mapped
        self._loose = _by_folded({name: name for name in self.names}) | _by_folded(mapped)

    def find(self, name: str) -> str | None:
        return self._exact[name] if name in self._exact else self._loose.get(folded(name))


def _by_folded(channels: Mapping[str, str | None]) -> dict[str, str | None]:
    """Where "Ta" and "TA" are both channels, "ta" is neither."""
    found: dict[str, str | None] = {}
    for name, channel in channels.items():
        found[folded(name)] = channel if found.get(folded(name), channel) == channel else None
    return found


def listed(names: Iterable[str], most: int = 30) -> str:
    """Names for a message, which stays short whatever the input holds."""
    every = [quoted(name) for name in names]
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more or "none"


def quoted(value: object) -> str:
    """Input for a message: short, and with nothing that a terminal would act on."""
    text = str(value)
    shown = "".join(char if char.isprintable() else "?" for char in text[:60])
    return f'"{shown}{"..." if len(text) > 60 else ""}"'
