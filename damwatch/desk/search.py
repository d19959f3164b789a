"""Finds past alarms and acts, newest first, by the words that people see of them."""

from collections.abc import Iterable
from datetime import tzinfo
from itertools import islice
from math import inf
from typing import NamedTuple

from damwatch.dam import Dam
from damwatch.records import Alarm
from damwatch.report import words
from damwatch.store import Act, Store, listings

NO_LIMIT = -1  # to SQLite


class Search(NamedTuple):
    subject: str | None = None
    start: float = -inf
    end: float = inf
    text: str = ""

    def matches(self, texts: Iterable[str]) -> bool:
        """Each word must be there, in any order and case."""
        whole = " ".join(texts).casefold()
        return all(word in whole for word in self.text.casefold().split())


def alarms(store: Store, search: Search, skip: int, limit: int) -> list[Alarm]:
    """Those that were open in the period. What people said of one counts as its text."""
    if search == Search(search.subject):
        return listings.latest_alarms(store, search.subject, skip, limit)
    said: dict[str, list[str]] = {}
    for act in store.acts_of_kind("acknowledge", "comment", "shelve", "unshelve"):
        said.setdefault(act.subject, []).extend([act.who, act.words])
    texts = listings.alarm_texts(store, search.subject, search.start, search.end)
    found = (
        store.alarm(name)
        for name, kind, rest in texts
        if search.matches([name, kind, words.KINDS[kind], rest, *said.get(name, ())])
    )
    return list(islice(filter(None, found), skip, skip + limit))


def acts(dam: Dam, store: Store, zone: tzinfo, search: Search, skip: int, limit: int) -> list[Act]:
    """An instrument's include the acts on its channel."""
    subject, period = search.subject, (search.start, search.end)
    channel = dam.instruments[subject].channel if subject in dam.instruments else None
    if not search.text:
        return listings.latest_acts(store, subject, skip, limit, channel, period)
    found = (
        act
        for act in listings.latest_acts(store, subject, 0, NO_LIMIT, channel, period)
        if search.matches([act.who, act.act, words.subject(act), words.particulars(act, zone)])
    )
    return list(islice(found, skip, skip + limit))
