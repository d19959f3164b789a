"""Instrument or dam? A dam moves its stations together, and a faulty sensor moves alone."""

from collections.abc import Iterable, Mapping

from damwatch.alarms import wording
from damwatch.alarms.open_alarms import OpenAlarms
from damwatch.dam import Dam
from damwatch.detect.behaviour import LEANING
from damwatch.monitor.instrument import InstrumentMonitor
from damwatch.records import Alarm


class Neighbours:
    def __init__(self, dam: Dam, instruments: Mapping[str, InstrumentMonitor], book: OpenAlarms):
        self._instruments, self._book = instruments, book
        self._of = {
            name: [n for n in dam.neighbours(name) if n in instruments] for name in instruments
        }
        self.concerned = {name: [name] for name in dam.instruments}
        for name, others in self._of.items():
            for other in others:
                self.concerned[other].append(name)

    def update(self, judged: Iterable[str]) -> None:
        """Tell the behaviour alarms at and beside these instruments how their neighbours stand."""
        for name in dict.fromkeys(each for one in judged for each in self.concerned[one]):
            alarm = self._book.get(name, "behaviour")
            # Neighbours that raise no alarm have still had their part in a bend of the whole dam.
            if self._of[name] and alarm and not alarm.evidence.get("whole_dam"):
                states = {other: self._state(other, alarm) for other in self._of[name]}
                if states != alarm.evidence.get("neighbours"):
                    evidence = alarm.evidence | {"neighbours": states}
                    notes = alarm.notes | {"neighbours": wording.neighbours(states)}
                    self._book.amend(alarm, evidence=evidence, notes=notes)

    def _state(self, name: str, alarm: Alarm) -> str:
        """One that has moved stays so, for as long as the alarm is open."""
        other = self._instruments[name]
        behaviour, before = other.state.behaviour, alarm.evidence.get("neighbours", {}).get(name)
        leaning = behaviour.jump.pending or behaviour.drift.share > LEANING
        if before == "moved" or leaning or self._book.get(name, "behaviour"):
            return "moved"
        read = (
            other.state.time
            >= min(alarm.raised_at, alarm.latest["time"]) - other.instrument.tolerance
        )
        return "steady" if read else "unknown"
