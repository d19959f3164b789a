"""When a problem of damwatch's own becomes a `system` alarm, and when that alarm ends."""

from collections.abc import Iterable, Iterator, Mapping
from math import inf
from typing import NamedTuple

SETTLING = 10.0  # seconds; a problem that returns sooner keeps its alarm


class Problem(NamedTuple):
    text: str
    vital: bool = False  # the dam is not being watched
    urgent: bool = False  # it will not pass by itself, so the alarm does not wait


class HealthAlarms:
    def __init__(self, alarm_after: float, alarmed: Iterable[str]) -> None:
        self._alarm_after, self._settling = alarm_after, min(alarm_after, SETTLING)
        self._alarmed = dict.fromkeys(alarmed, False)  # subject: whether it was vital
        self._since: dict[str, float] = {}
        self._gone: dict[str, float] = {}

    def raised(self, problems: Mapping[str, Problem], now: float) -> Iterator[tuple[str, str]]:
        for subject, problem in problems.items():
            self._gone.pop(subject, None)
            lasted = _elapsed(self._since, subject, now)
            told = subject in self._alarmed and (self._alarmed[subject] or not problem.vital)
            if not told and (problem.urgent or lasted >= self._alarm_after):
                self._alarmed[subject] = problem.vital
                yield subject, problem.text

    def cleared(self, problems: Mapping[str, Problem], now: float) -> Iterator[str]:
        for subject in sorted((self._alarmed.keys() | self._since.keys()) - problems.keys()):
            if _elapsed(self._gone, subject, now) >= self._settling:
                del self._gone[subject]
                self._since.pop(subject, None)
                if subject in self._alarmed:
                    del self._alarmed[subject]
                    yield subject


def _elapsed(starts: dict[str, float], subject: str, now: float) -> float:
    starts[subject] = min(starts.get(subject, inf), now)  # the clock may have been set back
    return now - starts[subject]
