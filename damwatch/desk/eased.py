"""The open alarms that an engineer's change ends or lowers. That is never done quietly."""

from collections.abc import Iterable
from typing import NamedTuple

from damwatch.records import Alarm
from damwatch.store import Store


class Eased(NamedTuple):
    alarm: Alarm  # as it stands before the change
    verb: str

    @property
    def warning(self) -> str:
        alarm = self.alarm
        name = f"{alarm.severity} {alarm.kind} alarm {alarm.id} of {alarm.instrument}"
        return f"This {self.verb}s the open {name}, and the report will say so."

    def record(self, store: Store, line: int, *, who: str, now: float) -> None:
        """For the alarm's own history, and the report. `line` is that of the change."""
        change = store.act(line)
        why = f"by line {line} ({change.act} {change.subject}): {change.words}" if change else ""
        detail = {"instrument": self.alarm.instrument, "line": line}
        detail |= {"severity": self.alarm.severity, "reason": why.removesuffix(": ")}
        store.record(self.verb, self.alarm.id, detail, who=who, now=now)


def eased(store: Store, would_end: Iterable[Alarm]) -> list[Eased]:
    """From the result of `judging.would_end`."""
    pairs = {then.id: (store.alarm(then.id) or then, then) for then in would_end}
    return [
        Eased(alarm, "end" if alarm.severity == then.severity else "lower")
        for alarm, then in pairs.values()
    ]
