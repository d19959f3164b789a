"""Finds past alarms and acts, newest first, by the words that people see of them."""

from collections.abc import Iterable
from datetime import tzinfo
from itertools import islice
from math import inf
from typing import NamedTuple

from damwatch.dam import Dam
from damwatch.desk import record
from damwatch.records import Alarm
from damwatch.report import words
from damwatch.store import Act, Store, series

NO_LIMIT = -1  # to SQLite


class Search(NamedTuple):
    subject: str | None = None
    start: float = -inf
    end: float = inf
    text: str = ""

    @property
    def is_by_subject_alone(self) -> bool:
        """Then the store does it all, a page at a time."""
        return self == Search(self.subject)

    def matches(self, texts: Iterable[str]) -> bool:
        """Each word must be there, in any order and case."""
        whole = " ".join(texts).casefold()
        return all(word in whole for word in self.text.casefold().split())


def alarms(store: Store, search: Search, skip: int, limit: int) -> list[Alarm]:
    """Those that were open in the period. What people said of one counts as its text."""
    if search.is_by_subject_alone:
        return series.latest_alarms(store, search.subject, skip, limit)
    said: dict[str, list[str]] = {}
    for act in store.acts_of_kind("acknowledge", "comment", "shelve", "unshelve"):
        said.setdefault(act.subject, []).extend([act.who, act.words])
    found = (
        alarm
        for alarm in reversed(store.alarms(search.subject, search.start, search.end))
        if search.matches([*_texts(alarm), *said.get(alarm.id, ())])
    )
    return list(islice(found, skip, skip + limit))


def acts(dam: Dam, store: Store, zone: tzinfo, search: Search, skip: int, limit: int) -> list[Act]:
    if search.is_by_subject_alone:
        return record.acts(dam, store, search.subject, skip, limit)
    found = (
        act
        for act in record.acts(dam, store, search.subject, 0, NO_LIMIT)
        if search.start <= act.at <= search.end
        and search.matches([act.who, act.act, words.subject(act), words.particulars(act, zone)])
    )
    return list(islice(found, skip, skip + limit))


def _texts(alarm: Alarm) -> list[str]:
    names = [alarm.id, alarm.incident, alarm.instrument, alarm.severity, alarm.kind]
    return [*names, words.KINDS[alarm.kind], alarm.message, *alarm.notes.values()]
