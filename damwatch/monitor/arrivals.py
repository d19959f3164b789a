"""Alarms about how readings arrive, by the clock: silence, and dates that cannot be right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from operator import sub

from pydantic import TypeAdapter, with_config

from damwatch.alarms import wording
from damwatch.alarms.finding import Finding
from damwatch.alarms.open_alarms import OpenAlarms, paged
from damwatch.alarms.reconcile import withdraw
from damwatch.dam import Dam
from damwatch.detect.limits import Limits
from damwatch.loads import Load
from damwatch.monitor import findings
from damwatch.monitor.state import JSON
from damwatch.quality.debounce import CLEAN_SAMPLES, Debounce
from damwatch.quality.gaps import GAPS_KEPT, allowed_age, usual_interval
from damwatch.records import DAY, MINUTE, Reading, Severity

CATCH_UP = 5 * MINUTE  # after a start, for what queued up meanwhile
UPLOAD = MINUTE  # readings that come within this time of each other are one upload
UPLOADS_KEPT, SLOWEST_UPLOAD = 5, 8 * DAY  # a longer wait is a backlog, and no routine


@with_config(JSON)
@dataclass
class Arrivals:
    """How the readings of an instrument or a load have come."""

    newest: float | None = None
    gaps: tuple[float, ...] = ()
    received: float = -inf  # when the last came
    waits: tuple[float, ...] = ()  # the age that the newest reading had reached at each upload
    stragglers: int = 0  # uploads in a row that were already too old when they came
    watched_since: float | None = None
    clock: Debounce = field(default_factory=Debounce)
    repeated: tuple[float, int] = (-inf, 0)  # the time of the last conflict, and how many had it
    limits: Limits | None = None  # on the readings that have no place in the record

    def allowance(self, stated: float | None) -> float:
        return allowed_age(self.gaps, self.waits, stated)


ARRIVALS = TypeAdapter(Arrivals)


class ArrivalAlarms:
    def __init__(self, dam: Dam, states: Mapping[str, str], book: OpenAlarms) -> None:
        self._dam, self._book, self._zone = dam, book, dam.timezone
        self._loads = {load.channel: load for load in dam.loads.measured.values()}
        self.of = {
            name: ARRIVALS.validate_json(states.get(f"arrivals {name}", "{}"))
            for name in (*self._loads, *dam.instruments)
        }
        self._heard: dict[str, float] = {}  # the uptime at each one's newest reading
        self._changed: set[str] = set()

    def arrived(
        self, name: str, time: float, received: float, uptime: float, passed: Sequence[float] = ()
    ) -> None:
        """A reading that counts. `passed` has the times, in order, of those between the last to
        arrive and this one, if all are one upload. They leave no trace but their gaps."""
        own, time = self.of[name], min(time, received or time)  # a date ahead buys no time
        if own.newest is not None and own.newest > received + DAY:  # the wall clock was fast
            own.newest = None
        upload = abs(received - own.received) > UPLOAD
        if upload or own.stragglers:
            own.stragglers = own.stragglers + upload if received - time > own.allowance(None) else 0
        if own.newest is None or time > own.newest:
            wait = received - (time if own.newest is None else own.newest)
            if upload and 0 <= wait <= SLOWEST_UPLOAD:
                own.waits = (*own.waits[1 - UPLOADS_KEPT :], wait)
            if own.newest is not None:
                times = own.newest, *[at for at in passed[-GAPS_KEPT:] if at > own.newest], time
                own.gaps = (*own.gaps, *map(sub, times[1:], times))[-GAPS_KEPT:]
            own.newest, self._heard[name] = time, uptime
            if own.clock.bursts:
                self._recover(name, own, received)
        own.received = received
        self._changed.add(name)

    def misplaced(self, name: str, reading: Reading, value: float | None, misdated: bool) -> None:
        """A live reading that cannot take its place in the record: its date is wrong, or another
        value has it. `value` is the instrument's, if it is valid."""
        own, (_, time, *_), now = self.of[name], reading, reading.received
        own.repeated = time, own.repeated[1] * (time == own.repeated[0]) + 1
        own.clock = own.clock.after(now, True)
        self._changed.add(name)
        if misdated or own.repeated[1] >= CLEAN_SAMPLES:
            message = (
                wording.clock(name, time, now, self._zone)
                if misdated
                else wording.stopped_clock(name, time, self._zone)
            )
            load = self._loads.get(name)
            finding = Finding("loads" if load else "sensor", _severity(load), message, now)
            self._sound(name, "clock", finding)
        if value is not None:
            instrument, own.limits = self._dam.instruments[name], own.limits or Limits()
            if found := own.limits.update(instrument, now, value, dated=False):
                finding = findings.of_limits(name, instrument, now, value, found)
                notes = {**finding.notes, "date": wording.misplaced(time, misdated, self._zone)}
                known = not self._book.get(name, "misplaced") and self._book.get(name, "limit")
                if not known or paged(known).is_exceeded_by(finding):
                    self._sound(name, "misplaced", finding._replace(notes=notes))
            elif alarm := self._book.get(name, "misplaced"):
                self._book.end(alarm, now)

    def amended(self, name: str) -> None:
        """An engineer has dealt with its record, so what did not count is settled."""
        if alarm := self._book.get(name, "misplaced"):
            withdraw(self._book, alarm)
            self.of[name].limits = None
            self._changed.add(name)

    def tick(self, now: float, uptime: float) -> None:
        """Age is by the wall clock or by uptime, whichever is more, since the first can step."""
        for name, own in self.of.items():
            load = self._loads.get(name)
            stated = (self._dam.loads if load else self._dam.instruments[name]).silent_after
            if own.watched_since is None or own.watched_since > now:
                own.watched_since = now
                self._changed.add(name)
            last = own.watched_since if own.newest is None else own.newest
            age = max(now - last, uptime - self._heard.setdefault(name, uptime))
            allowance, alarm = own.allowance(stated), self._book.get(name, "silent")
            if age <= allowance:
                if alarm and own.newest is not None:
                    self._book.end(alarm, own.newest)
                    self._mark(name, stale=False)
                continue
            expected = stated or not (load and load.kind.amount)
            if expected and not alarm and uptime >= min(allowance, CATCH_UP):
                arriving = own.stragglers >= CLEAN_SAMPLES
                message = wording.silence(name, own.newest, arriving, self._zone)
                formulas = self._dam.loads.formulas if load else self._dam.instruments
                message += wording.needs(formulas.get(name))
                self._mark(name, stale=True)
                due = last + (usual_interval(own.gaps) if own.gaps else allowance)
                onset = {"evidence": {"missed": [last, due]}}
                finding = Finding("silent", _severity(load), message, now, onset=onset)
                self._book.sound(name, "silent", finding)

    def drain(self) -> dict[str, str]:
        changed, self._changed = self._changed, set()
        return {f"arrivals {name}": ARRIVALS.dump_json(self.of[name]).decode() for name in changed}

    def _sound(self, name: str, family: str, finding: Finding) -> None:
        """The wall clock may have gone back, so the finding is taken whatever its time."""
        alarm = self._book.get(name, family)
        self._book.follow(alarm, finding) if alarm else self._book.sound(name, family, finding)

    def _recover(self, name: str, own: Arrivals, now: float) -> None:
        own.clock = own.clock.after(now, False)
        if not own.clock.active:
            own.limits = None
            for family in "clock", "misplaced":
                if alarm := self._book.get(name, family):
                    self._book.end(alarm, now)

    def _mark(self, name: str, stale: bool) -> None:
        for alarm in self._book.alarms():
            if alarm.instrument == name:
                self._book.amend(alarm, stale=stale)


def _severity(load: Load | None) -> Severity:
    return "critical" if load and load.kind.vital else "warning"
