"""The answer to "is the dam in alarm?", which opens the overview and `status`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from damwatch.alarms.incidents import is_movement
from damwatch.desk.overview import STATES, InstrumentState, Listed
from damwatch.records import Alarm
from damwatch.report.words import counted, some

UNWATCHED = STATES[STATES.index("silent") : STATES.index("normal")]


class Summary(NamedTuple):
    state: str  # the worst open alarm's severity; else suspect, "not fully watched" or normal
    answer: str
    remarks: list[str]


def summary(
    listed: Sequence[Listed], instruments: Sequence[InstrumentState], watched: bool
) -> Summary:
    """`watched` says whether the daemon is judging. Alarms that have ended decide nothing."""
    alarms = [row.alarm for row in listed if row.alarm.cleared_at is None]
    moved, faults = [a for a in alarms if is_movement(a)], [a for a in alarms if not is_movement(a)]
    suspect = [row.name for row in instruments if row.state == "suspect"]
    unseen = sum(row.state in UNWATCHED for row in instruments)
    remarks = {
        "In alarm": _some(alarm.instrument for alarm in moved),
        "Outside the band, but not yet confirmed by a second reading": _some(suspect),
        "Alarms on the monitoring": _some(alarm.instrument for alarm in faults),
        "Not fully watched": unseen and f"{unseen} of {counted(len(instruments), 'instrument')}",
    }
    none = f"No {'movement ' * bool(faults)}alarm is open"
    if moved:
        state, answer = _worst(moved), f"The dam is in alarm: {_worst(moved)}"
    elif not watched:
        state, answer = "not fully watched", "Whether the dam is in alarm is unknown"
    elif _worst(faults) == "critical":
        state, answer = "critical", "The monitoring is in critical alarm: a movement may go unseen"
    elif suspect:
        state, answer = "suspect", f"{none}, but a reading is suspect"
    elif unseen:
        state, answer = "not fully watched", f"{none}, but the dam is not fully watched"
    else:
        state = "normal"
        answer = "The dam is not in alarm" + ", but its monitoring has a warning" * bool(faults)
    said = [f"{what}: {which}" for what, which in remarks.items() if which]
    return Summary(_worst(alarms) if alarms else state, answer, said)


def _worst(alarms: Sequence[Alarm]) -> str:
    return "critical" if any(alarm.severity == "critical" for alarm in alarms) else "warning"


def _some(names: Iterable[str]) -> str:
    return some(list(dict.fromkeys(names)), 5)
