"""When a problem of damwatch's own becomes a `system` alarm, and when that alarm ends."""

from collections.abc import Iterable, Iterator, Mapping
from math import inf
from typing import NamedTuple

SETTLING = 10.0  # a problem that comes back within this never went away


class Problem(NamedTuple):
    text: str
    vital: bool = False  # the dam is not being watched
    urgent: bool = False  # it will not pass by itself, so the alarm does not wait


class Troubles:
    def __init__(self, alarm_after: float, alarmed: Iterable[str]) -> None:
        self._alarm_after, self._settling = alarm_after, min(alarm_after, SETTLING)
        self._alarmed = set(alarmed)
        self._grave: set[str] = set()  # alarmed as vital
        self._since: dict[str, float] = {}
        self._gone: dict[str, float] = {}

    def raised(self, problems: Mapping[str, Problem], now: float) -> Iterator[tuple[str, str]]:
        for subject, problem in problems.items():
            self._gone.pop(subject, None)
            lasted = _elapsed(self._since, subject, now)
            told = subject in (self._grave if problem.vital else self._alarmed)
            if not told and (problem.urgent or lasted >= self._alarm_after):
                self._alarmed.add(subject)
                if problem.vital:
                    self._grave.add(subject)
                yield subject, problem.text

    def cleared(self, problems: Mapping[str, Problem], now: float) -> Iterator[str]:
        for subject in sorted((self._alarmed | self._since.keys()) - problems.keys()):
            if _elapsed(self._gone, subject, now) >= self._settling:
                del self._gone[subject]
                self._since.pop(subject, None)
                self._grave.discard(subject)
                if subject in self._alarmed:
                    self._alarmed.remove(subject)
                    yield subject


def _elapsed(starts: dict[str, float], subject: str, now: float) -> float:
    starts[subject] = min(starts.get(subject, inf), now)  # the clock may have been set back
    return now - starts[subject]
