"""The quality flags that loggers and control systems put beside a value."""

import re
from collections.abc import Mapping

from damwatch.ingest.names import words_of

QUALITY_WORDS = {"quality", "flag", "qc", "valid"}
FLAG_WORDS = {*QUALITY_WORDS, "status", "code"}  # these may also name other things
# OPC's flags go on after "Bad", as in BadSensorFailure.
BAD = re.compile(
    r"\s*(?:(?i:bad)(?:(?:[_A-Z]| ?[:(\[-]).*)?|(?i:invalid|faulty?|fail(ed|ure)?|err(or)?))[.\s]*"
)
COUNTS = re.compile(r"\s*((good|uncertain).*|ok|valid|suspect)?[.\s]*", re.IGNORECASE)


def is_bad(flag: str) -> bool:
    return bool(BAD.fullmatch(flag))


def is_known(flag: str) -> bool:
    return is_bad(flag) or bool(COUNTS.fullmatch(flag))


def is_about(flag: str, value: str) -> bool:
    """Whether a flag is named after a value, as "PL1_status" is, or after none, as "quality" is."""
    return _subject(flag) in ((), tuple(words_of(value)))


class Flagged:
    """The names of the values that a message's flags call bad."""

    def __init__(self, fields: Mapping[str, object]) -> None:
        self._subjects = {
            _subject(name)
            for name, flag in fields.items()
            if (isinstance(flag, str) and is_bad(flag))
            or (flag is False and not {"valid", "quality"}.isdisjoint(words_of(name)))
        }

    def __contains__(self, name: str) -> bool:
        return bool(self._subjects) and not self._subjects.isdisjoint([(), tuple(words_of(name))])


def _subject(flag: str) -> tuple[str, ...] | None:
    """The name of a flag less its word for quality; None if it has no such word."""
    words = words_of(flag)
    rest = tuple(word for word in words if word not in FLAG_WORDS)
    return rest if len(rest) < len(words) else None
