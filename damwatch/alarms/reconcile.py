"""Bringing the alarms on record into line with those that judging again has found.

An alarm that overlaps a finding in time is the same alarm: it keeps its id and its answers, and
pages only if it is worse than people know.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import inf

from damwatch.alarms.finding import Finding
from damwatch.alarms.growth import Paged
from damwatch.alarms.open_alarms import OpenAlarms, at_present, ended, paged, raised
from damwatch.records import Alarm

WITHDRAWN = "It is withdrawn: the record was judged again, and no longer shows it"
ONSET = "kind raised_at observed expected lower upper model factors when_raised"  # its fields


@dataclass
class Span:
    """A condition as judging again finds it."""

    start: float  # -inf if it was open at the checkpoint
    findings: list[Finding] = field(default_factory=list)
    end: float = inf
    why: str | None = None

    def overlaps(self, alarm: Alarm) -> bool:
        last = alarm.latest["time"] if alarm.cleared_at is None else alarm.cleared_at
        return self.start <= max(last, alarm.raised_at) and self.end > min(last, alarm.raised_at)

    @property
    def peak(self) -> Finding:
        def gravity(finding: Finding) -> tuple[bool, float]:
            sizes = (abs(size.now) for size in finding.sizes.values())
            return finding.severity == "critical", max(sizes, default=0.0)

        return max(self.findings, key=gravity)


class Spans:
    """Collects one instrument's findings in place of the open alarms."""

    def __init__(self, open_families: Iterable[str]) -> None:
        self._open = {family: Span(-inf) for family in open_families}
        self.found = {family: [span] for family, span in self._open.items()}

    def sound(self, subject: str, family: str, finding: Finding) -> None:
        if family not in self._open:
            self._open[family] = Span(finding.time)
            self.found.setdefault(family, []).append(self._open[family])
        self._open[family].findings.append(finding)

    def clear(self, subject: str, family: str, time: float, why: str | None = None) -> None:
        if span := self._open.pop(family, None):
            span.end, span.why = time, why


def reconcile(
    book: OpenAlarms, subject: str, family: str, spans: Sequence[Span], closed: Sequence[Alarm]
) -> None:
    """`spans` and `closed` are those that last beyond the time that changed. Unless the change is
    live (`book.imported` is false), a condition that is over pages nobody."""
    stored = [*closed, *book.group(subject, family)]
    for alarm in stored:
        if not any(span.overlaps(alarm) for span in spans):
            withdraw(book, alarm)
    # An alarm that has become several goes on as the one that is still open, or else as the first.
    ranked = sorted(spans, key=lambda span: span.end < inf)
    heirs = [(a, next((s for s in ranked if s.overlaps(a)), None)) for a in stored]
    for span in spans:
        if own := [alarm for alarm, heir in heirs if heir is span]:
            _continue(book, _with_onset(own[-1], span), span)
            for alarm in own[:-1]:
                if alarm.cleared_at is None and span.end < inf:
                    book.end(alarm, span.end, span.why)
        elif span.findings:
            _raise(book, subject, family, span)


def withdraw(book: OpenAlarms, alarm: Alarm) -> None:
    time = alarm.latest["time"] if alarm.cleared_at is None else alarm.cleared_at
    book.end(alarm, time, WITHDRAWN, withdrawn=True)


def _raise(book: OpenAlarms, subject: str, family: str, span: Span) -> None:
    """A late reading from a live source is paged at its own size, whatever has come since."""
    last = span.findings[-1]
    shown = last if span.end == inf and book.imported else span.peak
    alarm = at_present(book.new(subject, family, span.findings[0]), shown)
    alarm.paged = paged(alarm).of(shown)._asdict()
    book.tell("raised", alarm)
    if span.end < inf:
        book.end(at_present(alarm, last), span.end, span.why)
    else:
        book.keep(at_present(alarm, last))


def _continue(book: OpenAlarms, alarm: Alarm, span: Span) -> None:
    was_open, known, heard = alarm.cleared_at is None, alarm.latest["time"], paged(alarm)
    if not span.findings:
        if was_open and span.end < inf:
            book.end(alarm, span.end, span.why)
        elif span.end < inf:
            book.keep(ended(alarm, span.end, span.why))
        return
    last, peak, grown = span.findings[-1], span.peak, False
    if not alarm.paged:  # release 0.1.0 kept no sizes, and a size that is unknown is no news
        heard = heard._replace(sizes=Paged.of(peak).sizes)
    for finding in span.findings:
        if finding.time > known:
            grown, heard = grown or heard.has_grown(finding.sizes), heard.after(finding.sizes)
    # A late reading from a live source pages, though newer ones have come since.
    late = not book.imported and peak is not last and heard.is_exceeded_by(peak)
    alarm = replace(alarm, cleared_at=None, paged=_corrected(heard, alarm, span)._asdict())
    if span.end == inf and not was_open:
        notes = {topic: note for topic, note in alarm.notes.items() if topic != "end"}
        alarm = replace(alarm, notes=notes, pages=alarm.pages + 1, paged=heard.of(last)._asdict())
        book.tell("raised", at_present(alarm, last))
        return
    if late:
        alarm, grown = book.follow(alarm, peak, grown=True), False
    if span.end == inf:
        book.follow(alarm, last, grown)
    elif was_open or late:
        book.end(at_present(alarm, last), span.end, span.why)
    else:
        book.keep(ended(at_present(alarm, last), span.end, span.why))


def _corrected(heard: Paged, alarm: Alarm, span: Span) -> Paged:
    """With the sentence and the severity that the alarm will keep when it is over, as the record
    now has them. The sizes stay, since people did hear those."""
    peak = span.peak
    if not peak.sizes:  # a fault keeps its present ones
        return heard
    if heard.time < span.findings[0].time and span.start == -inf:  # they heard before the change
        return heard._replace(severity="critical") if peak.severity == "critical" else heard
    critical = "critical" in (peak.severity, alarm.when_raised["severity"])
    return heard._replace(message=peak.message, severity="critical" if critical else "warning")


def _with_onset(alarm: Alarm, span: Span) -> Alarm:
    """With its beginning as the record now has it. Its events keep what was said at the time."""
    if span.start == -inf:
        return alarm
    first = raised(alarm.id, alarm.instrument, alarm.family, span.findings[0])
    onset = {key: getattr(first, key) for key in ONSET.split()}
    return replace(alarm, evidence=alarm.evidence | first.evidence, **onset)
