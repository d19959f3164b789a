"""The quality flags that loggers and control systems put beside a value."""

import re
from collections.abc import Mapping

from damwatch.ingest.names import folded

FLAG_WORDS = ("quality", "status", "flag", "qc", "q", "code")
# OPC's flags go on after "Bad", as in BadSensorFailure. "Uncertain" and "suspect" values count.
BAD = re.compile(
    r"\s*(?:(?i:bad)(?:(?:[_A-Z]| ?[:(\[-]).*)?|(?i:invalid|faulty?|fail(ed|ure)?|err(or)?))[.\s]*"
)


def is_bad(flag: object) -> bool:
    return isinstance(flag, str) and bool(BAD.fullmatch(flag))


def is_about(flag: str, value: str) -> bool:
    """Whether a flag is named after a value, as "PL1_status" is, or after none, as "quality" is."""
    return _subject(flag) in ("", _words(value))


class Flagged:
    """The names of the values that a message's flags call bad."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._subjects = {_subject(name) for name, text in texts.items() if is_bad(text)}

    def __contains__(self, name: str) -> bool:
        return bool(self._subjects) and not self._subjects.isdisjoint(("", _words(name)))


def _subject(flag: str) -> str | None:
    """The name of a flag less its word for quality; None if it has no such word."""
    words = _words(flag).split()
    rest = [word for word in words if word not in FLAG_WORDS]
    return " ".join(rest) if rest != words else None


def _words(name: str) -> str:
    return " ".join(
        re.findall(r"[^\W_]+", folded(re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z])", " ", name)))
    )
