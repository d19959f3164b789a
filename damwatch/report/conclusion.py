"""A period's report in an engineer's words. It calls nothing sound that was not judged."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from damwatch.alarms.incidents import is_movement
from damwatch.analysis.drift import Drift
from damwatch.config import Settings
from damwatch.records import Alarm
from damwatch.report import analysis_words, words
from damwatch.report.figures import Figures

WATCHED = 0.9  # of the period, for an instrument to count as judged throughout
MOST_NAMED = 5


class Conclusion(NamedTuple):
    tone: Literal["critical", "warning", "calm"]
    headline: str
    sentences: list[str]


@dataclass
class Evidence:
    settings: Settings
    period: tuple[float, float]
    instruments: Mapping[str, Figures]
    drifts: Mapping[str, Drift | str]  # the fastest first
    alarms: Sequence[Alarm]  # those that were open in the period, and are not withdrawn
    unfinished: bool  # stored readings have yet to be judged, or judged again

    def conclusion(self) -> Conclusion:
        sentences = [*self._movements(), *self._drift(), *self._coverage(), *self._faults()]
        if left_out := len(self.settings.instruments) - len(self.instruments):
            others = words.counted(left_out, "other instrument")
            sentences.append(f"This report leaves out the dam's {others}.")
        return Conclusion(*self._headline(), sentences)

    @cached_property
    def _moved(self) -> list[Alarm]:
        return [a for a in self.alarms if is_movement(a) and a.instrument in self.instruments]

    @cached_property
    def _lasting(self) -> list[Alarm]:
        """The movements that were in alarm at the end of the period."""
        return [a for a in self._moved if a.cleared_at is None or a.cleared_at > self.period[1]]

    @cached_property
    def _measured(self) -> dict[str, Drift]:
        return {name: own for name, own in self.drifts.items() if isinstance(own, Drift)}

    @cached_property
    def _drifting(self) -> list[str]:
        return [name for name, own in self._measured.items() if own.rate.sign or own.later.sign]

    @cached_property
    def _stepped(self) -> dict[str, Drift]:
        """The drifts that have a clear step within the period, each with those steps alone."""
        found = {
            name: own._replace(
                steps=[s for s in own.steps if s.size.sign and s.time >= self.period[0]]
            )
            for name, own in self._measured.items()
        }
        return {name: own for name, own in found.items() if own.steps}

    @cached_property
    def _watched(self) -> list[str]:
        return [name for name, own in self.instruments.items() if own.watched >= WATCHED]

    def _headline(self) -> tuple[Literal["critical", "warning", "calm"], str]:
        count, watched = len(self.instruments), len(self._watched)
        if self._lasting:
            critical = any(alarm.severity == "critical" for alarm in self._lasting)
            return "critical" if critical else "warning", (
                f"The dam needs attention: at the end of the period {_share(self._lasting, count)}"
                " in alarm for abnormal behaviour."
            )
        if self._moved:
            return "warning", (
                f"During the period {_share(self._moved, count)} in alarm for abnormal behaviour."
                " None still was at its end."
            )
        if not any(own.judged for own in self.instruments.values()):
            return "warning", (
                "This report cannot say whether the dam behaved as expected:"
                " no reading of the period was judged against a prediction."
            )
        if watched < count or self.unfinished:
            return "warning", (
                "No alarm was raised for abnormal behaviour, but the dam was not fully judged:"
                f" {watched} of {words.counted(count, 'instrument')} had verdicts throughout"
                + ", and stored readings still wait to be judged" * self.unfinished
                + "."
            )
        if changing := len({*self._drifting, *self._stepped}):
            return "warning", (
                f"No alarm was raised for abnormal behaviour, but {changing} of"
                f" {words.counted(count, 'instrument')} changed more than the loads explain."
            )
        whole = count == len(self.settings.instruments)
        subject = "The dam" if whole else words.some(list(self.instruments))
        return (
            "calm",
            f"{subject} behaved as the loads explain: no reading was abnormal enough for an alarm.",
        )

    def _movements(self) -> Iterator[str]:
        lasting: dict[str, Alarm] = {}
        for alarm in sorted(self._lasting, key=lambda alarm: alarm.severity != "critical"):
            lasting.setdefault(alarm.instrument, alarm)
        for name, alarm in list(lasting.items())[:MOST_NAMED]:
            end = alarm.cleared_at
            state = "is still open" if end is None else f"ended only on {self._day(end)}"
            yield (
                f"{name}: a {alarm.severity} alarm of {self._day(alarm.raised_at)} {state}."
                f" {self._at_the_end(alarm)}."
            )
        if rest := list(lasting)[MOST_NAMED:]:
            yield f"Also in alarm at the end: {words.some(rest)}."
        if ended := _names([alarm for alarm in self._moved if alarm not in self._lasting]):
            yield f"In alarm for a time, but not at the end: {words.some(ended)}."

    def _at_the_end(self, alarm: Alarm) -> str:
        """The alarm's own message follows the present, which may lie years after the period."""
        own, station = (
            self.instruments[alarm.instrument],
            self.settings.instruments[alarm.instrument],
        )
        if alarm.kind == "limit" or not (own.last and own.band):
            return f"When raised: {alarm.when_raised['message'].rstrip('.')}"
        (time, observed, residual), unit = own.last, station.unit
        value, size = (words.figure(each, own.band / 2) for each in (observed, abs(residual)))
        way = analysis_words.direction(station, -1 if residual < 0 else 1)
        read = f"On {self._day(time)} it read {value} {unit}"
        return f"{read}, which is {size} {unit} {way} than expected"

    def _drift(self) -> Iterator[str]:
        stations, zone = self.settings.instruments, self.settings.site.timezone
        for name in self._drifting[:MOST_NAMED]:
            own, station = self._measured[name], stations[name]
            rate, since = (own.rate, own.start) if own.rate.sign else (own.later, own.middle)
            yield (
                f"{name} has drifted {analysis_words.direction(station, rate.sign)} since"
                f" {self._day(since)}, by {analysis_words.rate(rate, station)}"
                + (f", and {analysis_words.pace(own)}." if own.pace else ".")
            )
        if rest := self._drifting[MOST_NAMED:]:
            yield f"Also drifting: {words.some(rest)}."
        for name, own in list(self._stepped.items())[:MOST_NAMED]:
            yield f"{name} shows {analysis_words.steps(own, stations[name], zone)}."
        if rest := list(self._stepped)[MOST_NAMED:]:
            yield f"Also with a step: {words.some(rest)}."
        # A movement in alarm may be too new to show in the long-term rate, which is no all-clear.
        known = {*self._drifting, *_names(self._lasting)}
        if steady := [name for name in self._measured if name not in known]:
            yield f"Over the whole record, no drift can be told at {self._listed(steady)}."
        if unknown := [name for name in self.drifts if name not in self._measured]:
            yield f"No drift can be worked out yet for {self._listed(unknown)}."

    def _coverage(self) -> Iterator[str]:
        doubtful = {*_names(self._moved), *self._drifting, *self._stepped}
        if sound := [name for name in self._watched if name not in doubtful]:
            yield f"Judged throughout, with nothing abnormal: {self._listed(sound, 'all')}."
        reasons: dict[str, list[str]] = {}
        for name, own in self.instruments.items():
            if name not in self._watched:
                share = f" ({own.watched:.0%})" * bool(own.judged)
                reasons.setdefault(_why_unjudged(own), []).append(name + share)
        for reason, names in reasons.items():
            yield f"{reason}: {words.some(names)}."

    def _faults(self) -> Iterator[str]:
        kinds = {
            "Sensors or gauges that failed or fell silent": ("sensor", "loads", "silent"),
            "Loads beyond what the models trained on": ("extrapolation",),
        }
        for label, own in kinds.items():
            if names := _names([alarm for alarm in self.alarms if alarm.kind in own]):
                yield f"{label}: {words.some(names)}."

    def _listed(self, names: list[str], whole: str = "any of the") -> str:
        every = len(names) == len(self.instruments) > MOST_NAMED
        return f"{whole} {len(names)} instruments" if every else words.some(names)

    def _day(self, time: float) -> str:
        return words.day(time, self.settings.site.timezone)


def _why_unjudged(own: Figures) -> str:
    if own.judged:
        return "Judged for only part of the period"
    if not own.series.valid:
        return "Not judged, for lack of a valid reading"
    if own.fitted:
        return "Not judged, since the model was trained on these same readings"
    return "Not judged, for lack of a model or of the loads"


def _names(alarms: Sequence[Alarm]) -> list[str]:
    return list(dict.fromkeys(alarm.instrument for alarm in alarms))


def _share(alarms: Sequence[Alarm], count: int) -> str:
    own = len(_names(alarms))
    return f"{own} of {words.counted(count, 'instrument')} {'was' if own == 1 else 'were'}"
