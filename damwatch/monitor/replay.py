"""Judging an instrument again, from a checkpoint, while its new readings are judged too."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

from damwatch.alarms.open_alarms import OpenAlarms
from damwatch.alarms.reconcile import Spans
from damwatch.monitor.instrument import InstrumentMonitor
from damwatch.records import Alarm, Checkpoint


@dataclass
class Replay:
    instrument: InstrumentMonitor
    spans: Spans
    since: float  # what is before this time has not changed
    live: bool  # a live reading made the change, so even a movement that is over pages
    start: float  # the time of the checkpoint
    position: float = -inf  # the record has been read up to here
    checkpoints: dict[tuple[str, int], Checkpoint] = field(default_factory=dict)

    def split_onset(self, alarms: Iterable[Alarm]) -> float:
        """When an alarm began that is now several conditions, of which it saw the first only in
        part. Infinite if there is none."""
        own = [alarm for alarm in alarms if alarm.instrument == self.instrument.name]
        onsets = [inf]
        for alarm in own:
            spans = [s for s in self.spans.found.get(alarm.family, ()) if s.overlaps(alarm)]
            if len(spans) > 1 and spans[0].start == -inf:
                onsets.append(alarm.raised_at)
        return min(onsets)

    def began_too_late(self, book: OpenAlarms) -> bool:
        """Whether a condition that was open at the checkpoint is at odds with its alarm, in a way
        that only earlier readings can mend: in when it began, or in its newest reading."""
        name, state = self.instrument.name, self.instrument.state
        for family, (*_, span) in self.spans.found.items():
            if (span.start, span.end) == (-inf, inf) and state.lacks_model_since is None:
                alarm = book.get(name, family)
                if not alarm or alarm.raised_at != state.raised.get(family, alarm.raised_at):
                    return True
                if not span.findings and alarm.latest["time"] > self.start:
                    return True
        return False
