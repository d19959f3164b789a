"""Whether an instrument's model can be trusted, in an engineer's words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from math import inf, sqrt
from typing import Literal, NamedTuple

from damwatch.model.record import Record
from damwatch.records import DAY, YEAR, Alarm
from damwatch.report import words
from damwatch.report.performance import Errors, Performance, movements, performance
from damwatch.training.drill import STEP_READINGS, Drill

FEWEST_READINGS, EVERY_SEASON = 20, 0.9 * YEAR  # before its service says anything; and enough
LEAST_INSIDE, MOST_IN_ALARM = 0.95, 0.1  # shares of the readings, and of the time
ALIKE = 1.1  # errors within this ratio are as good as each other
MOST_UNEXPLAINED = sqrt(0.5)  # of the readings' spread: half their variance


class Check(NamedTuple):
    passed: bool
    sentence: str


class Conclusion(NamedTuple):
    state: Literal["in doubt", "in alarm", "unproven", "trusted"]
    answer: str
    reasons: list[str]


@dataclass
class Trust:
    record: Record
    unit: str
    zone: tzinfo
    errors: Errors
    alarms: Sequence[Alarm]
    per_year: float  # its share of false alarms, alone and in comparison with the others
    drill: Drill | None
    sampled: bool = False  # `errors` are of an even sample of the readings

    @cached_property
    def service(self) -> Performance | None:
        return performance(self.errors, self.alarms)

    @cached_property
    def _in_alarm_since(self) -> float:
        opened = (alarm.raised_at for alarm in movements(self.alarms) if alarm.cleared_at is None)
        return min(opened, default=inf)

    @cached_property
    def _before_alarm(self) -> Performance | None:
        return performance(self.errors.before(self._in_alarm_since), self.alarms)

    @cached_property
    def conclusion(self) -> Conclusion:
        """An open alarm may be the dam's doing, so the model is judged on what came before it."""
        name, shown = self.record.instrument, self._before_alarm
        checks = sorted(self._checks(shown), key=lambda check: check.passed)
        reasons, sound = [check.sentence for check in checks], all(c.passed for c in checks)
        if self.drill and self.drill.step:
            reasons.append(f"A step of under {self.amount(self.drill.step.size)} may go unseen")
        if self._in_alarm_since < inf:
            answer = (
                f"{name} has been in alarm since {self._day(self._in_alarm_since)}. Until then its"
                f" model gave {'no cause' if sound else 'cause'} for doubt"
            )
            advice = "Treat the alarm as a change in the dam or the sensor until that is ruled out"
            return Conclusion("in alarm", answer, [*reasons, advice])
        if not sound:
            return Conclusion("in doubt", f"Use the model of {name} with care", reasons)
        if shown and shown.readings >= FEWEST_READINGS and shown.span >= EVERY_SEASON:
            return Conclusion("trusted", f"The model of {name} can be trusted", reasons)
        answer = f"The model of {name} is not proven yet: that takes a year of new readings"
        return Conclusion("unproven", answer, reasons)

    @cached_property
    def facts(self) -> dict[str, str]:
        """Sentences by their headings."""
        return {
            "On new readings": self._on_new_readings(),
            "Against classic HST": self._comparison(),
            "False alarms": self._false_alarms(),
            "Smallest movement seen": self._smallest_movement(),
        }

    def amount(self, value: float) -> str:
        return f"{words.figure(value, value)} {self.unit}"

    @property
    def _validated(self) -> float:
        return self.record.scores[self.record.combiner]

    def _checks(self, shown: Performance | None) -> Iterator[Check]:
        classic = self.record.classic
        if classic and self._validated > MOST_UNEXPLAINED * classic["spread"]:
            why = "The loads explain less than half of its changes, so only a large one stands out"
            yield Check(False, why)
        if not shown or shown.readings < FEWEST_READINGS:
            count = words.counted(shown.readings, "new reading") if shown else "no new reading"
            yield Check(True, f"It has met {count}, which is too few to judge it by")
            if classic:
                yield _against_classic("In training its", self._validated, classic["error"])
            return
        if shown.compared:
            yield _against_classic("Its", *shown.compared)
        holds = shown.inside >= LEAST_INSIDE
        share = "only " * (not holds) + _share(shown.inside)
        yield Check(holds, f"Its band held {share} of the readings")
        allowed = self.per_year * shown.span / YEAR
        most = allowed + 2 * sqrt(allowed) + 1  # a Poisson count passes this under 1 time in 30
        quiet = len(shown.alarms) <= most and shown.in_alarm <= MOST_IN_ALARM
        excess = ": too much, unless the dam did move" * (not quiet)
        yield Check(quiet, f"It raised {_alarms(shown)}{excess}")

    def _on_new_readings(self) -> str:
        if not (own := self.service):
            return "There are none yet. How well it fits those that it trained on is no evidence"
        count = "An even sample of " * self.sampled + words.counted(own.readings, "reading")
        return (
            f"{count} that it had not trained on, from {self._day(own.start)} to"
            f" {self._day(own.end)}. Its typical error was {self.amount(own.error)}. The band,"
            f" usually {self.amount(own.half)} either way, is meant to hold 99% of a sound dam's"
            f" readings, and held {_share(own.inside)}"
        ) + ". The readings of the open alarm are included" * (self.conclusion.state == "in alarm")

    def _comparison(self) -> str:
        if not self.record.classic:
            return "This version is older than the comparison. The next training will make one"
        before = self._before_alarm if self._in_alarm_since < inf else None
        errors = {
            "On those same readings": self.service and self.service.compared,
            "Before the open alarm": before and before.compared,
            "On readings held back in training": (self._validated, self.record.classic["error"]),
        }
        return ". ".join(
            f"{when}, it erred by {self.amount(both[0])} and classic HST by {self.amount(both[1])}"
            for when, both in errors.items()
            if both
        )

    def _false_alarms(self) -> str:
        rate = f"one false alarm in {words.span(YEAR / self.per_year)}"
        allowed = f"Its thresholds are set for {rate}, which is its share of the dam's allowance"
        if not (own := self.service):
            return allowed
        which = " Count as false any that no event on the dam explains." * bool(own.alarms)
        return f"It raised {_alarms(own)}.{which} {allowed}"

    def _smallest_movement(self) -> str:
        if not (drill := self.drill):
            return "It has not been measured yet"
        seen = []
        if step := drill.step:
            seen.append(f"a step of {self.amount(step.size)} within {STEP_READINGS} readings")
        if drift := drill.drift:
            wait = words.span(drift.days * DAY)
            seen.append(f"a drift of {self.amount(drift.size)} a year, typically after {wait}")
        tried = f"the readings of {self._day(drill.start)} to {self._day(drill.end)}"
        if not seen:
            return f"Not measured: {tried} had too many alarms of their own"
        return (
            f"Nine times in ten it saw {', and '.join(seen)}. Such movements were added to"
            f" {tried}, and judged without the help of the other instruments"
        )

    def _day(self, time: float) -> str:
        return words.day(time, self.zone)


def _against_classic(whose: str, own: float, classic: float) -> Check:
    beside = "about the same as"
    if own > ALIKE * classic:
        beside = f"{own / classic:.1f} times" if classic else "larger than"
    elif classic > ALIKE * own:
        beside = f"{1 - own / classic:.0%} smaller than"
    return Check(own <= ALIKE * classic, f"{whose} error was {beside} classic HST's")


def _alarms(shown: Performance) -> str:
    if not shown.alarms:
        return f"no alarm in {words.span(shown.span)}"
    count = words.counted(len(shown.alarms), "alarm")
    return f"{count} in {words.span(shown.span)}, open for {_share(shown.in_alarm)} of the time"


def _share(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")
