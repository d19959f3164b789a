"""Whether an instrument's model can be trusted, in an engineer's words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from math import sqrt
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
    per_year: float  # the false alarms that its thresholds are set for
    drill: Drill | None
    sampled: bool = False  # `errors` are of an even sample of the readings

    @cached_property
    def service(self) -> Performance | None:
        return performance(self.errors, self.alarms)

    @cached_property
    def conclusion(self) -> Conclusion:
        """An open alarm may be the dam's doing, so the model is judged on what came before it."""
        name = self.record.instrument
        opened = [alarm for alarm in movements(self.alarms) if alarm.cleared_at is None]
        shown = self.service
        if opened:
            shown = performance(self.errors.before(opened[0].raised_at), self.alarms)
        doubts = list(self._doubts(shown))
        reasons = doubts or [self._merits(shown)]
        if opened:
            answer = (
                f"{name} has been in alarm since {self._day(opened[0].raised_at)}: either the dam"
                " has changed, or the model no longer fits it"
            )
            before = "Until then the model gave " + ("cause" if doubts else "no cause")
            return Conclusion("in alarm", answer, [f"{before} for doubt", *reasons])
        if doubts:
            return Conclusion("in doubt", f"Do not rely on the model of {name} alone", reasons)
        if not _is_telling(shown) or (shown and shown.span < EVERY_SEASON):
            return Conclusion("unproven", f"The model of {name} is not proven yet", reasons)
        return Conclusion("trusted", f"The model of {name} can be trusted", reasons)

    @cached_property
    def facts(self) -> dict[str, str]:
        """Sentences by their headings."""
        return {
            "On new readings": self._on_new_readings(),
            "Against classic HST": self._against_classic(),
            "False alarms": self._false_alarms(),
            "Smallest movement seen": self._smallest_movement(),
        }

    def amount(self, value: float) -> str:
        return f"{words.figure(value, value)} {self.unit}"

    @property
    def _validated(self) -> float:
        return self.record.scores[self.record.combiner]

    def _compared(self, shown: Performance | None) -> tuple[float, float] | None:
        """Its error and classic HST's: in service, or in training while that says too little."""
        if shown and shown.compared and _is_telling(shown):
            return shown.compared
        return (self._validated, self.record.classic["error"]) if self.record.classic else None

    def _doubts(self, shown: Performance | None) -> Iterator[str]:
        classic = self.record.classic
        if classic and self._validated > MOST_UNEXPLAINED * classic["spread"]:
            yield "The loads explain less than half of its changes, so only a large one stands out"
        if (compared := self._compared(shown)) and compared[0] > ALIKE * compared[1]:
            yield f"Its error is {_beside(*compared)}"
        if not (shown and _is_telling(shown)):
            return
        if shown.inside < LEAST_INSIDE:
            yield f"Only {shown.inside:.0%} of the new readings fell inside its 99% band"
        allowed = self.per_year * shown.span / YEAR
        # About the 97.5th percentile of a Poisson count.
        if len(shown.alarms) > allowed + 2 * sqrt(allowed) + 0.5 or shown.in_alarm > MOST_IN_ALARM:
            yield f"It raised {_alarms(shown)}, which is too much for a sound dam"

    def _merits(self, shown: Performance | None) -> str:
        compared = self._compared(shown)
        beside = f"its error was {_beside(*compared)}" if compared else ""
        if not (shown and _is_telling(shown)):
            count = words.counted(shown.readings, "new reading") if shown else "no new reading"
            return f"It has met {count}, too few to tell" + f". In training {beside}" * bool(beside)
        inside = (
            f"Over {words.span(shown.span)} its band held {_share(shown.inside)} of the readings"
        )
        seasons = ". It has yet to meet every season" * (shown.span < EVERY_SEASON)
        return ", and ".join(filter(None, [inside, beside])) + seasons

    def _on_new_readings(self) -> str:
        if not (own := self.service):
            return "There are none yet. How well it fits those that it trained on is no evidence"
        count = "An even sample of " * self.sampled + words.counted(own.readings, "reading")
        return (
            f"{count} that it had not trained on, from {self._day(own.start)} to"
            f" {self._day(own.end)}. Its typical error was {self.amount(own.error)}. The band,"
            f" usually {self.amount(own.half)} either way, is meant to hold 99% of a sound dam's"
            f" readings, and held {_share(own.inside)}"
        )

    def _against_classic(self) -> str:
        if not self.record.classic:
            return "This version is older than the comparison. The next training will make one"
        said = []
        if self.service and (compared := self.service.compared):
            own, classic = map(self.amount, compared)
            said.append(f"On the same new readings, its typical error was {own} against {classic}")
        own, classic = self.amount(self._validated), self.amount(self.record.classic["error"])
        where = "In training, on readings that both predicted from earlier ones"
        return ". ".join([*said, f"{where}, it was {own} against {classic}"])

    def _false_alarms(self) -> str:
        allowed = (
            f"Its thresholds are set for one false alarm in {words.span(YEAR / self.per_year)}"
        )
        if not (own := self.service):
            return allowed
        which = " Any that no event on the dam explains was false." * bool(own.alarms)
        return f"It raised {_alarms(own)}.{which} {allowed}"

    def _smallest_movement(self) -> str:
        if not (drill := self.drill):
            return "Not measured"
        seen = []
        if drill.step:
            seen.append(
                f"a step of {self.amount(drill.step.size)}, within {STEP_READINGS} readings"
            )
        if drill.drift:
            wait = words.span(drill.drift.days * DAY)
            seen.append(
                f"a drift of {self.amount(drill.drift.size)} a year, typically after {wait}"
            )
        tried = f"the readings of {self._day(drill.start)} to {self._day(drill.end)}"
        if not seen:
            return f"Not measured: {tried} had too many alarms of their own"
        return (
            f"Nine times in ten, {'; and '.join(seen)}. That is from made-up movements added to"
            f" {tried}, with no help from other instruments"
        )

    def _day(self, time: float) -> str:
        return words.day(time, self.zone)


def _is_telling(shown: Performance | None) -> bool:
    return shown is not None and shown.readings >= FEWEST_READINGS


def _beside(own: float, classic: float) -> str:
    if own > ALIKE * classic:
        return f"{own / max(classic, 1e-12) - 1:.0%} larger than classic HST's"
    if classic > ALIKE * own:
        return f"{1 - own / classic:.0%} smaller than classic HST's"
    return "about the same as classic HST's"


def _alarms(shown: Performance) -> str:
    if not shown.alarms:
        return f"no alarm in {words.span(shown.span)}"
    count = words.counted(len(shown.alarms), "alarm")
    return f"{count} in {words.span(shown.span)}, open for {_share(shown.in_alarm)} of the time"


def _share(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")
