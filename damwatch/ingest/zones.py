"""The time zone that a file or a message states."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo

import numpy as np

from damwatch.config import sources
from damwatch.ingest.names import quoted, words_of
from damwatch.records import UserError

# Hours east of UTC. None stands for an abbreviation that several zones share.
ABBREVIATIONS: dict[str, float | None] = {
    "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3,
    "SAST": 2, "PKT": 5, "WIB": 7, "HKT": 8, "SGT": 8, "AWST": 8, "JST": 9, "KST": 9, "ACST": 9.5,
    "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "NST": -3.5,
    "NDT": -2.5, "ADT": -3, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8,
    "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
    "AST": None, "BST": None, "CST": None, "IST": None, "LST": None,
}  # fmt: skip
_AREAS = "Africa|America|Antarctica|Asia|Atlantic|Australia|Europe|Indian|Pacific|Etc"
_NAMED = (
    rf"(?:{_AREAS})/[\w/+-]+|(?i:UTC|GMT)(?: ?[+\u2212-] ?\d[\d:.]*)?|{'|'.join(ABBREVIATIONS)}"
)
_OFFSET = r"[+-](?:[01]\d:[0-5]\d|0\d[0-5]\d)"
NAME = re.compile(rf"{_NAMED}|{_OFFSET}")
MENTION = re.compile(rf"(?<![A-Za-z])(?:{_NAMED}|(?<=[(\[]){_OFFSET})(?![A-Za-z])")
SUFFIX = re.compile(rf" [(\[]?({NAME.pattern})[)\]]?$")
BRACKETED = re.compile(r"[(\[]([A-Z]{2,4}T)[)\]]")  # an abbreviation that is not listed
STATEMENT = re.compile(r"(?:time[ _]?zone|utc[ _]?offset)[\s:=]+(.*[^\s:=])", re.IGNORECASE)


def is_name(text: str) -> bool:
    return bool(NAME.fullmatch(text.strip()))


def split(text: str) -> tuple[str, str]:
    """A time, and the name of a zone that follows it."""
    suffix = " " in (text := text.rstrip()) and SUFFIX.search(text, len(text) - 40)
    return (text[: suffix.start()], suffix[1]) if suffix else (text, "")


def split_all(cells: Sequence[str]) -> tuple[Sequence[str], np.ndarray]:
    if not re.search(r" [(\[]?[A-Z+-]", "\n".join(cells)):
        return cells, np.full(len(cells), "")
    texts, names = zip(*map(split, cells), strict=True)
    return texts, np.array(names)


def named(name: str, local: tzinfo) -> tzinfo:
    """The zone of a name or an offset. An abbreviation means first what it does in `local`."""
    hours = _seasons(local).get(name, ABBREVIATIONS.get(name.upper()))
    if hours is not None:
        return timezone(timedelta(hours=hours))
    if name in ABBREVIATIONS:
        raise ValueError(f"{quoted(name)} is the name of several zones")
    if "/" not in name:
        name = name.replace("\u2212", "-").replace(" ", "").upper()
    return sources.zone(name[:60])


def _seasons(zone: tzinfo) -> dict[str | None, float]:
    """The zone's abbreviations for winter and summer, and their hours east of UTC."""
    days = [datetime(2025, month, 15, tzinfo=zone) for month in (1, 7)]
    return {day.tzname(): (day.utcoffset() or timedelta()) / timedelta(hours=1) for day in days}


class FileZones:
    """The zone of times: their own, or their header's, a title's, the layout's or the site's."""

    def __init__(self, headers: str, titles: list[str], given: tzinfo | None, site: tzinfo) -> None:
        self._headers, self._titles, self._given, self._local = (
            headers,
            titles,
            given,
            given or site,
        )

    def __call__(self, own: str) -> tzinfo:
        try:
            return named(own, self._local) if own else self._stated()
        except ValueError as error:
            if self._given:
                return self._given
            raise UserError(
                f"mentions a time zone, but {error}. Give the zone with --timezone"
            ) from None

    def _stated(self) -> tzinfo:
        words = " ".join(words_of(self._headers)).upper()
        found = MENTION.findall(self._headers) or MENTION.findall(words)
        names = set(found or BRACKETED.findall(self._headers))
        if len(names) > 1 and names != _seasons(self._local).keys():
            raise ValueError(f"{quoted(self._headers)} names several zones")
        if names:
            return self._local if len(names) > 1 else named(names.pop(), self._local)
        for title in self._titles:
            if statement := STATEMENT.search(title):
                return named(statement[1], self._local)
        # Another title may speak of the logger's clock, or only of when the file was made.
        for title in self._titles:
            if any(not self._is_local(name) for name in MENTION.findall(title)):
                raise ValueError(f"{quoted(title)} may or may not apply to its times")
        return self._local

    def _is_local(self, name: str) -> bool:
        with suppress(ValueError):
            offsets = _seasons(named(name, self._local)).values()
            return set(offsets) == set(_seasons(self._local).values())
        return False
