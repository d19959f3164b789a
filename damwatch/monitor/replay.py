"""Judging an instrument again, from a checkpoint, while its new readings are judged too."""

from dataclasses import dataclass, field
from math import inf

from damwatch.alarms.open_alarms import OpenAlarms
from damwatch.alarms.reconcile import Spans
from damwatch.monitor.instrument import InstrumentMonitor
from damwatch.records import Checkpoint


@dataclass
class Replay:
    instrument: InstrumentMonitor
    spans: Spans
    since: float  # what is before this time has not changed
    live: bool  # a live reading made the change, so even a movement that is over pages
    start: float  # the time of the checkpoint
    position: float = -inf  # the record has been read up to here
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)  # by slot

    def began_too_late(self, book: OpenAlarms) -> bool:
        """Whether the replay met no reading of a condition, though its alarm needs one: to show
        in place of a reading that is gone, or to be opened again."""
        for family, (*_, span) in self.spans.found.items():
            alarm = book.get(self.instrument.name, family)
            outdated = alarm.latest["time"] > self.start if alarm else span.end == inf
            if outdated and not span.findings:
                return True
        return False
