"""An engineer's changes to the record, for the command line and the page alike.

Each is made within a transaction, so that what it would do is known, and is rolled back unless
the questions about it are confirmed.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from damwatch.config import Settings
from damwatch.dam import Dam
from damwatch.desk.acts import known, stated
from damwatch.desk.eased import eased
from damwatch.desk.questions import Plausibility, Question, Step, Unconfirmed
from damwatch.desk.record import channels_of
from damwatch.records import HOUR, YEAR, Alarm, Exclusion, Offset, Reading, Reject, UserError
from damwatch.report import words
from damwatch.report.words import counted
from damwatch.store import Act, Deployment, Store
from damwatch.store.amendments import UNDOABLE, Amendments
from damwatch.training.outdated import outdated

RETYPED = "typed again"


class Outcome(NamedTuple):
    id: int  # its line of the audit trail
    sentences: list[str]


def refuse(questions: list[Question]) -> None:
    raise Unconfirmed(questions)


def allow(questions: list[Question]) -> None:
    pass


@dataclass
class Mender:
    settings: Settings
    store: Store
    who: str
    now: float
    # The open alarms that the changes of the present transaction would end or lower.
    would_end: Callable[[Dam, Store], list[Alarm]]
    review: Callable[[list[Question]], None] = refuse  # it raises, or the change is made
    _questions: list[Question] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.dam, self.zone = self.settings.dam, self.settings.site.timezone
        self._amend = Amendments(self.store, self.dam.alarms.is_valid, self.who, self.now)
        self._check = Plausibility(self.settings, self.store, self.now)

    def import_readings(
        self,
        files: Sequence[str],
        readings: Sequence[Reading],
        rejects: Sequence[Reject] = (),
        reason: str = "",
        *,
        replace: bool = False,
    ) -> Outcome:
        detail: dict[str, Any] = {"reason": stated(reason) if reason or replace else ""}
        detail["channels"] = sorted({reading.channel for reading in readings})
        if readings:
            detail |= {"start": readings[0].time, "end": readings[-1].time}
        subject = words.some([stated(name) for name in files], 3)
        with self._reviewed() as said:
            kept = {reject for _, reject in self.store.rejects()}
            self.store.add([], [each for each in rejects if each not in kept], now=self.now)
            effect = self._amend.add("replace" if replace else "import", subject, detail, readings)
            stored = counted(effect.stored, "reading")
            said.append(f"Stored {stored}; {effect.duplicates:,} had been stored before.")
            if effect.removed:
                said.append(f"{counted(effect.removed, 'stored value')} gave way to them.")
            if effect.conflicts:
                said.append(
                    f"{effect.conflicts:,} gave another value for a stored time, where the first"
                    " counts; damwatch conflicts shows them."
                )
            if effect.ignored:
                said.append(f"{effect.ignored:,} had been voided or replaced, and stay so.")
            if (effect.conflicts or effect.ignored) and not replace:
                said.append("To make the values of a file count, import it with --replace.")
        return self._outcome(said)

    def enter(self, name: str, time: float, value: float, reason: str = "") -> Outcome:
        """Store a raw reading made by hand. If its time has a value, it corrects that."""
        channel, time = self.channel(name, "enter"), round(time, 3)
        if not math.isfinite(value):
            raise UserError("a reading is a finite number")
        if not -70 * YEAR < time <= self.now + HOUR:
            raise UserError(
                f"that time is in the future or before 1900; it is {self._at(self.now)}"
            )
        doubts = list(self._check.of_value(channel, time, value))
        try:
            backdated = bool(self.store.oldest_reading(channel, time))
            with self._reviewed(*doubts, backdated=backdated) as said:
                said += self._enter(name, Reading(channel, time, value), reason)
        except Unconfirmed as refusal:
            if doubts:  # it may be a real movement, so it is neither lost nor left unanswered
                content = f"{channel} {value:.10g} at {self._at(time)}"
                reject = Reject(f"entered by {self.who}", content, f"questioned: {refusal}")
                with self.store.transaction():
                    self.store.add([], [reject], now=self.now)
                    self.store.set_unconfirmed(channel, time, value, who=self.who, now=self.now)
            raise
        return self._outcome(said)

    def discard(self, name: str) -> None:
        """Answer that a questioned entry was a mistake."""
        self.store.drop_unconfirmed(self.channel(name, "name"))

    def void(self, name: str, start: float, end: float, reason: str) -> Outcome:
        channel, start, end = self.channel(name, "void"), round(start, 3), round(end, 3)
        detail = self._period(channel, start, end, reason)
        with self._reviewed() as said:
            effect = self._amend.void(channel, start, end, name, detail)
            if not effect.removed:
                raise UserError(f"no reading of {name} counts {self._between(start, end)}")
            voided = counted(effect.removed, "reading")
            left = self.store.count(channel, up_to=effect.removed)
            if effect.removed > max(left, 1):
                self._ask(f"That voids {voided} of the {effect.removed + left:,} of {name}.")
            said.append(f"Voided {voided} of {name}, {self._between(*effect.periods[channel])}.")
        return self._outcome(said)

    def accept(
        self, name: str, start: float, end: float, reason: str, *, first: bool = False
    ) -> Outcome:
        """Rule on a period's conflicts: the value that came last counts, or else the first."""
        channel, start, end = self.channel(name, "name"), round(start, 3), round(end, 3)
        detail = self._period(channel, start, end, reason) | {"first": first}
        with self._reviewed() as said:
            latest = {each.time: each for each in self.store.conflicts(channel, start, end)}
            if not latest:
                raise UserError(f"{name} has no conflict {self._between(start, end)}")
            period = min(latest), max(latest)
            detail |= {"start": period[0], "end": period[1], "count": len(latest)}
            if first:
                latest = {
                    r.time: r for r in self.store.readings(channel, *period) if r.time in latest
                }
            self._amend.accept(latest.values(), name, detail)
            times, which = counted(len(latest), "time"), "first" if first else "later"
            said.append(f"The {which} value of {name} counts at {times}, {self._between(*period)}.")
        return self._outcome(said)

    def offset(self, name: str, since: float, amount: float | None, reason: str) -> Outcome:
        """With no amount, it proposes the one that removes the step in the residuals."""
        instrument = self.dam.instruments[known(self.dam, name)]
        questions = list(self._check.of_date(name, channels_of(self.dam, name)[0], since))
        if amount is None:
            amount, text = self.proposal(name, since)
            questions.append(Question(text))
        elif not math.isfinite(amount):
            raise UserError("an offset is a finite number")
        elif (step := self._check.step(name, since)) and _leaves_a_step(step, amount):
            now, then = (words.figure(x, step.usual, "+") for x in (step.size, step.size + amount))
            text = f"The residuals of {name} step by {now} there, and would step by {then}"
            questions.append(Question(f"{text} {instrument.unit}.", blocking=False))
        offset = Offset(name, since, amount)
        with self._reviewed(*questions) as said:
            if offset in self.store.offsets():
                raise UserError("that offset is recorded already; a second would add to it")
            self.store.add_offset(offset, who=self.who, reason=stated(reason), now=self.now)
            said.append(f"{amount:+.12g} is added to {name} from {self._at(since)} on.")
        return self._outcome(said)

    def proposal(self, name: str, since: float) -> tuple[float, str]:
        """An offset's amount, and how it was found."""
        unit, step = self.dam.instruments[known(self.dam, name)].unit, self._check.step(name, since)
        if not step:
            raise UserError(
                f"{name} has no predicted reading on one side of that time; give the amount"
            )
        size, amount = (words.figure(way * step.size, step.usual, "+") for way in (1, -1))
        return float(amount), (
            f"The residuals of {name} step by {size} {unit} at {self._at(since)}, from the median"
            f" of {step.before} before to that of {step.after} after. Steps of up to"
            f" {words.figure(step.usual, step.usual)} are usual for it. An offset of {amount}"
            " removes the step, and with it any real movement of that time."
        )

    def exclude(self, exclusion: Exclusion, reason: str) -> Outcome:
        name, start, end = exclusion
        channel = channels_of(self.dam, name)[0]
        reason = self._period(channel, start, end, reason)["reason"]
        with self._reviewed(*self._check.of_exclusion(exclusion, channel)) as said:
            if exclusion in self.store.exclusions():
                raise UserError("that exclusion is recorded already")
            self.store.add_exclusion(exclusion, who=self.who, reason=reason, now=self.now)
            said.append(f"{name} {self._between(start, end)} will not train.")
        return self._outcome(said)

    def undo(self, number: int, reason: str) -> Outcome:
        reason = stated(reason)
        with self._reviewed() as said:
            line = self._undoable(number)
            first = self.store.original(line)
            effect = self._amend.undo(line, reason)
            what = f"Line {first.id} ({first.act} {first.subject})"
            said.append(f"{what} is {'in force again' if first.undone else 'undone'}.")
            if effect.removed:
                said.append(f"Readings that no longer count: {effect.removed:,}.")
            if effect.restored:
                said.append(f"Readings that now count: {effect.restored:,}.")
            if not first.undone and (kept := self.store.still_counting(first.id)):
                said.append(f"Readings that still count, as they also came another way: {kept:,}.")
        return self._outcome(said)

    def refit(self, name: str, versions: dict[str, str], as_of: float, reason: str) -> Outcome:
        """Put refitted models in the place of the old, for the past too. `as_of` is when the
        record that they trained on was read."""
        store, reason = self.store, stated(reason)
        with self._reviewed() as said:
            active, baseline, pinned = store.deployments()[name]
            refitted = Deployment(
                versions.get(active, active), versions.get(baseline, baseline), pinned
            )
            store.deploy(name, refitted, who=self.who, reason=reason, now=self.now)
            store.replace_versions(name, versions)
            store.add_change(name, -math.inf)
            detail = {"versions": versions, "as_of": as_of, "reason": reason}
            store.record("refit", name, detail, who=self.who, now=self.now)
            said.append(f"The record of {name} is judged again with that.")
        return self._outcome(said)

    def rejudge(self, names: Sequence[str], since: float, reason: str) -> Outcome:
        """The record stays as it is. Readings that an older release left unjudged get verdicts."""
        names = [known(self.dam, name) for name in names]
        detail = {"reason": stated(reason)} | ({"since": since} if math.isfinite(since) else {})
        with self._reviewed() as said:
            self.store.add_changes(dict.fromkeys(names or self.dam.instruments, since))
            subject = words.some(names, 3) or "all instruments"
            self.store.record("rejudge", subject, detail, who=self.who, now=self.now)
            said.append(f"The record of {subject} is judged again.")
        return self._outcome(said)

    def channel(self, name: str, verb: str) -> str:
        """The channel that a name stands for: an instrument's, or its own."""
        if formula := self.dam.loads.formulas.get(name):  # its values are made anew from those
            raise UserError(f"{name} is a formula: {verb} {' and '.join(formula.parts)}")
        if name in self.dam.channels:
            return name
        channels = channels_of(self.dam, name)
        if (instrument := self.dam.instruments[name]).parts:
            kind = "sum" if instrument.sum else "formula"
            raise UserError(f"{name} is a {kind}: {verb} {' and '.join(instrument.parts)}")
        return channels[0]

    def _enter(self, name: str, reading: Reading, reason: str) -> list[str]:
        (channel, time, value), store = reading[:3], self.store
        stored = store.readings(channel, time, time, everything=True)
        old = next((each for each in stored if not each.status), None)
        if old and old.value == value:
            raise UserError("that reading is stored already")
        if not stored:
            self._questions += self._check.of_entry_time(time)
        detail: dict[str, Any] = {"time": time, "value": value, "channels": [channel]}
        said = [f"{name} read {value:.10g} at {self._at(time)}."]
        if old and self.dam.alarms.is_valid(old.value):
            if not reason.strip() and (not old.act or old.imported):
                raise UserError(
                    f"{name} has {old.value:.10g} for that time, which nobody typed:"
                    " give a reason to correct it"
                )
            detail["was"], reason = old.value, reason.strip() or RETYPED
            said.append(f"That counts in place of {old.value:.10g}.")
        elif last := self._just_entered(channel, time):
            said.append(
                f"Your {last.value:.10g} of {self._at(last.time)} counts too;"
                f" if that was a mistake, undo line {last.act}."
            )
        detail["reason"] = stated(reason) if reason.strip() else ""
        self._amend.add("correct" if stored else "enter", name, detail, [reading])
        store.drop_unconfirmed(channel)
        return said

    def _just_entered(self, channel: str, time: float) -> Reading | None:
        """Typed again with no time given, a value is dated a little later, and corrects nothing."""
        last = self.store.newest_reading(channel, time - 0.0005)
        return last if last and last.act and not last.imported and time - last.time < HOUR else None

    def _undoable(self, number: int) -> Act:
        line = self.store.act(number)
        if not line:
            raise UserError(f"the audit trail has no line {number}")
        first = self.store.original(line)
        if first.act not in UNDOABLE:
            raise UserError(
                f"line {number} ({line.act}) did not change the record, so it cannot be undone"
            )
        if not can_undo(line, first):
            state = (
                f"undone already, by line {first.undone}" if first.undone else "in force already"
            )
            raise UserError(f"line {first.id} is {state}")
        return line

    @contextmanager
    def _reviewed(self, *questions: Question, backdated: bool = False) -> Iterator[list[str]]:
        """A transaction that is committed only if `review` lets it. It gives the sentences."""
        self._questions, said = list(questions), list[str]()
        with self.store.transaction():
            changes = self.store.last_change()
            yield said
            self._line = self.store.revision()
            # A new reading that ends an alarm is the dam's doing, and needs no question.
            amends = backdated or self.store.last_change() > changes
            alarms = eased(self.store, self.would_end(self.dam, self.store) if amends else ())
            for each in alarms:
                self._ask(each.warning)
            if self._questions:
                self.review(self._questions)
            for each in alarms:
                each.record(self.store, self._line, who=self.who, now=self.now)

    def _outcome(self, said: list[str]) -> Outcome:
        line = self._line
        found = outdated(self.dam, self.store)
        if names := [name for name, lines in found.items() if line in (act.id for act in lines)]:
            said.append(
                f"The models of {words.some(names)} trained on values that this changes:"
                " damwatch refit fits them again."
            )
        return Outcome(line, [*said, f"This is line {line} of the audit trail."])

    def _ask(self, text: str) -> None:
        self._questions.append(Question(text, blocking=False))

    def _period(self, channel: str, start: float, end: float, reason: str) -> dict[str, Any]:
        if end < start:
            raise UserError("the period ends before it starts")
        return {"start": start, "end": end, "channels": [channel], "reason": stated(reason)}

    def _at(self, time: float) -> str:
        return words.local(time, self.zone)

    def _between(self, start: float, end: float) -> str:
        if math.isinf(start) or math.isinf(end):
            return "in that period"
        return words.period(start, end, self.zone)


def can_undo(line: Act, first: Act) -> bool:
    """Whether what a line did still stands. `first` is the amendment that it is, or is about."""
    in_force = line.detail["restores"] if line.act == "undo" else True
    return first.act in UNDOABLE and in_force == (not first.undone)


def _leaves_a_step(step: Step, amount: float) -> bool:
    return abs(step.size + amount) > max(3 * step.usual, abs(step.size) / 4)
