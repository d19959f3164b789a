"""The answer to "is the dam in alarm?", which opens the overview and `status`."""

from collections.abc import Sequence
from typing import NamedTuple

from damwatch.alarms.incidents import is_movement
from damwatch.desk.overview import InstrumentState, Listed
from damwatch.records import Alarm
from damwatch.report.words import counted, some


class Summary(NamedTuple):
    state: str  # the worst open alarm's severity; else "not fully watched" or "normal"
    answer: str
    remarks: list[str]


def summary(
    listed: Sequence[Listed], instruments: Sequence[InstrumentState], watched: bool
) -> Summary:
    """`watched` says whether the daemon is judging. Alarms that have ended decide nothing."""
    alarms = [row.alarm for row in listed if row.alarm.cleared_at is None]
    moved, faults = [a for a in alarms if is_movement(a)], [a for a in alarms if not is_movement(a)]
    unseen = sum(row.state not in ("critical", "warning", "normal") for row in instruments)
    remarks = [
        f"In alarm: {_subjects(moved)}" * bool(moved),
        f"Alarms on the monitoring: {_subjects(faults)}" * bool(faults),
        f"Not fully watched: {unseen} of {counted(len(instruments), 'instrument')}" * bool(unseen),
    ]
    if moved:
        answer = f"The dam is in alarm: {_worst(moved)}"
    elif not watched:
        answer = "Whether the dam is in alarm is unknown"
    elif faults and _worst(faults) == "critical":
        answer = "The dam's monitoring is in critical alarm, so a movement could be missed"
    elif unseen:
        answer = f"No {'movement ' * bool(faults)}alarm is open, but the dam is not fully watched"
    else:
        answer = "The dam is not in alarm" + ", but its monitoring has a warning" * bool(faults)
    state = _worst(alarms) if alarms else "not fully watched" if unseen or not watched else "normal"
    return Summary(state, answer, list(filter(None, remarks)))


def _worst(alarms: Sequence[Alarm]) -> str:
    return "critical" if any(alarm.severity == "critical" for alarm in alarms) else "warning"


def _subjects(alarms: Sequence[Alarm]) -> str:
    return some(list(dict.fromkeys(alarm.instrument for alarm in alarms)), 5)
