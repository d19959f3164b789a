"""The transaction in which a change to the record is made, tried and questioned."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from damwatch.config import Settings
from damwatch.dam import Dam
from damwatch.desk.eased import eased
from damwatch.desk.questions import Plausibility, Question, Unconfirmed
from damwatch.desk.record import channels_of
from damwatch.records import Alarm, UserError
from damwatch.report import words
from damwatch.store import Store
from damwatch.store.amendments import Amendments
from damwatch.training.outdated import outdated


class Outcome(NamedTuple):
    id: int  # its line of the audit trail
    sentences: list[str]


def refuse(questions: list[Question]) -> None:
    raise Unconfirmed(questions)


def allow(questions: list[Question]) -> None:
    pass


@dataclass
class Change:
    """What a change asks before it is committed, and what it says afterwards."""

    questions: list[Question]
    sentences: list[str] = field(default_factory=list)
    line: int = 0  # of the audit trail

    def ask(self, text: str) -> None:
        self.questions.append(Question(text, blocking=False))

    def say(self, text: str) -> None:
        self.sentences.append(text)

    @property
    def outcome(self) -> Outcome:
        return Outcome(
            self.line, [*self.sentences, f"This is line {self.line} of the audit trail."]
        )


@dataclass
class Mender:
    settings: Settings
    store: Store
    who: str
    now: float
    # The open alarms that the changes of the present transaction would end or lower.
    would_end: Callable[[Dam, Store], list[Alarm]]
    review: Callable[[list[Question]], None] = refuse  # it raises, or the change is made

    def __post_init__(self) -> None:
        self.dam, self.zone = self.settings.dam, self.settings.site.timezone
        self.amendments = Amendments(self.store, self.dam.alarms.is_valid, self.who, self.now)
        self.plausibility = Plausibility(self.settings, self.store, self.now)

    @contextmanager
    def change(self, *questions: Question, backdated: bool = False) -> Iterator[Change]:
        """A transaction that is committed only if `review` lets its questions pass."""
        change, store = Change(list(questions)), self.store
        with store.transaction():
            before = store.last_change()
            yield change
            change.line = store.revision()
            # A new reading that ends an alarm is the dam's doing, and needs no question.
            amends = backdated or store.last_change() > before
            alarms = eased(store, self.would_end(self.dam, store) if amends else ())
            for each in alarms:
                change.ask(each.warning)
            if change.questions:
                self.review(change.questions)
            for each in alarms:
                each.record(store, change.line, who=self.who, now=self.now)
        found = outdated(self.dam, store)
        if names := [name for name, acts in found.items() if change.line in (a.id for a in acts)]:
            change.say(
                f"The models of {words.some(names)} trained on values that this changes:"
                " damwatch refit fits them again."
            )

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

    def at(self, time: float) -> str:
        return words.local(time, self.zone)
