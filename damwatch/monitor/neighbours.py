"""Instrument or dam? A dam moves its stations together, and a faulty sensor moves alone."""

from typing import Any

from damwatch.monitor import wording
from damwatch.monitor.behaviour import Behaviour
from damwatch.monitor.case import Case
from damwatch.monitor.ledger import Ledger
from damwatch.monitor.samples import TOGETHER

QUORUM = 2


class Neighbours:
    def __init__(self, name: str, behaviour: Behaviour, ledger: Ledger) -> None:
        self.name, self.behaviour, self.ledger = name, behaviour, ledger
        self.others: list[Neighbours] = []
        self.listeners: list[Neighbours] = []  # those that count this one among theirs

    def add(self, other: "Neighbours") -> None:
        self.others.append(other)
        other.listeners.append(self)

    def advise(self, case: Case) -> Case:
        """The case, with the way that the neighbours have just leapt, if enough of them agree.

        They get no say in a drift: stations share the model's slow errors, so that agreeing on
        one proves little.
        """
        leapt = (other.behaviour for other in self.others if other.behaviour.leap)
        votes = sum(b.leap for b in leapt if abs(case.time - b.tracker.time) <= 1.5 * b.interval)
        if votes and abs(votes) >= min(QUORUM, len(self.others)):
            return case._replace(leaping=1 if votes > 0 else -1)
        return case

    def testimony(
        self, raised_at: float, before: dict[str, str]
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """An alarm's evidence and note on its neighbours. One that has moved stays so."""
        if not self.others:
            return {}, {}
        states = {
            other.name: "moved" if before.get(other.name) == "moved" else other._state(raised_at)
            for other in self.others
        }
        return {"neighbours": states}, {"neighbours": wording.neighbours(states)}

    def update(self) -> None:
        """This instrument was read: open alarms next to it may have news."""
        for listener in self.listeners:
            if listener.behaviour.episode and (
                alarm := self.ledger.get(listener.name, "behaviour")
            ):
                before = alarm.evidence.get("neighbours", {})
                evidence, notes = listener.testimony(alarm.raised_at, before)
                self.ledger.amend(
                    alarm, evidence=alarm.evidence | evidence, notes=alarm.notes | notes
                )

    def _state(self, raised_at: float) -> str:
        behaviour = self.behaviour
        if behaviour.episode or behaviour.leap or behaviour.lean:
            return "moved"
        return "steady" if behaviour.tracker.time >= raised_at - TOGETHER else "unknown"
