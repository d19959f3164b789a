"""A drift and a change across an event, in an engineer's words."""

from datetime import tzinfo
from typing import NamedTuple

from damwatch.alarms.wording import DIRECTIONS
from damwatch.analysis.change import FEWEST, Change, Changes, Event, Window
from damwatch.analysis.drift import Drift
from damwatch.analysis.estimate import CONFIDENCE, Estimate
from damwatch.dam import Dam, Instrument
from damwatch.records import YEAR
from damwatch.report import words
from damwatch.report.words import day

LEAST_SHOWN = 1e-4  # of a figure: the narrowest interval that sets its digits
ENVELOPE_METHOD = (
    "At each level, the envelope holds what the model expects on 95% of the record's days, with"
    " their season, their weather and their rise or fall of the level. It stands at the end of the"
    " period, so a drift or a step leaves readings outside it. The dots are the period's readings."
)
CHANGE_METHOD = (
    "A change is the median of the readings after the event less that of the readings before it,"
    " each corrected for the loads. Its interval spans 95% of the changes that the same comparison"
    " gives at other dates of that instrument's record. The number of readings is in brackets."
)


class ChangeRow(NamedTuple):
    instrument: str
    size: str
    interval: str
    verdict: str
    before: str
    after: str
    note: str
    clear: bool


def size(estimate: Estimate) -> str:
    return words.figure(estimate.value, _scale(estimate), "+")


def interval(estimate: Estimate) -> str:
    return " to ".join(words.figure(end, _scale(estimate), "+") for end in estimate[1:])


def direction(station: Instrument, sign: int) -> str:
    return (station.directions or DIRECTIONS[station.axis])[sign < 0]


def rate(estimate: Estimate, station: Instrument) -> str:
    """Such as "+1.48 mm a year (95% interval +1.21 to +1.75)"."""
    return f"{size(estimate)} {station.unit} a year (95% interval {interval(estimate)})"


def drift_headline(drift: Drift, station: Instrument) -> str:
    if not drift.rate.sign:
        return f"No drift can be told{' over the whole record' * bool(drift.later.sign)}."
    return f"{rate(drift.rate, station)}."


def drift_details(drift: Drift, station: Instrument, zone: tzinfo) -> list[str]:
    """The sentences that follow the headline."""
    period = f"From {day(drift.start, zone)} to {day(drift.end, zone)}"
    if drift.rate.sign:
        found = [f"{period} it has moved {direction(station, drift.rate.sign)}."]
    else:
        found = [
            f"{period} the mean rate lies within {interval(drift.rate)} {station.unit} a year."
        ]
    middle = day(drift.middle, zone)
    if drift.pace:
        found.append(
            f"It {pace(drift)}:"
            f" {size(drift.earlier)} {station.unit} a year before {middle},"
            f" and since then {rate(drift.later, station)}."
        )
    elif drift.rate.sign:
        found.append("No slowing or speeding up can be told.")
    elif drift.later.sign:
        found.append(f"Since {middle} alone, it has moved by {rate(drift.later, station)}.")
    if text := steps(drift, station, zone):
        found.append(f"The rate leaves out {text}.")
    if not drift.rate.sign:  # an uneven movement can be large, and still give no clear rate
        scale = _scale(drift.rate) * (drift.end - drift.start) / YEAR
        found.append(
            f"Corrected for the loads, its last year lies {words.figure(abs(drift.net), scale)}"
            f" {station.unit} {direction(station, -1 if drift.net < 0 else 1)} than its first."
        )
    return found


def pace(drift: Drift) -> str:
    return f"{'has' if drift.pace == 'reversed' else 'is'} {drift.pace}"


def steps(drift: Drift, station: Instrument, zone: tzinfo) -> str:
    """The clear ones, such as "a step of -1.6 m on 2008-09-10"; or nothing."""
    clear = [
        f"{size(step.size)} {station.unit} on {day(step.time, zone)}"
        for step in drift.steps
        if step.size.sign
    ]
    return f"{'steps' if clear[1:] else 'a step'} of {words.some(clear, 4)}" if clear else ""


def event(own: Event, zone: tzinfo) -> str:
    return words.period(own.start, own.end, zone)


def changes_summary(changes: Changes, dam: Dam) -> list[str]:
    """What stands out, and what could not be compared."""
    count, clear = len(changes.found), [each for each in changes.found if each.size.sign]
    sizes = [f"{c.instrument} {size(c.size)} {dam.instruments[c.instrument].unit}" for c in clear]
    compared = words.counted(count, "instrument")
    if not count:
        found = ["No instrument could be compared, so nothing can be said of a movement."]
    elif not clear:
        found = [
            f"Of {compared} compared, none changed by more than it does at other dates."
            " A change within an instrument's interval cannot be ruled out."
        ]
    else:
        found = [f"Of {compared} compared, {len(clear)} changed clearly: {words.some(sizes)}."]
        if (by_chance := round(count * (1 - CONFIDENCE))) >= 1:
            found.append(f"Of so many, about {by_chance} would stand out at any date.")
    if count and changes.unknown:
        found.append(f"Not compared: {words.some(list(changes.unknown))}.")
    return found


def change_row(change: Change, own: Event, station: Instrument, zone: tzinfo) -> ChangeRow:
    notes = [
        f"An offset of {offset.amount:+g} on {day(offset.since, zone)} is in the readings."
        for offset in change.offsets
    ]
    if (gap := change.after.start - own.end) > own.window:
        notes.append(f"It was first read {words.span(gap)} after the event.")
    if (gap := own.start - change.before.end) > own.window:
        notes.append(f"It was last read {words.span(gap)} before the event.")
    if change.after.readings < FEWEST:
        notes.append("So few readings after the event may be a spike.")
    if change.extrapolating:
        notes.append("A load was beyond the trained range.")
    sign = change.size.sign
    return ChangeRow(
        change.instrument,
        f"{size(change.size)} {station.unit}",
        interval(change.size),
        direction(station, sign) if sign else "no change can be told",
        _window(change.before, zone),
        _window(change.after, zone),
        " ".join(notes),
        bool(sign),
    )


def change_rows(changes: Changes, dam: Dam, zone: tzinfo) -> list[ChangeRow]:
    return [
        change_row(each, changes.event, dam.instruments[each.instrument], zone)
        for each in changes.found
    ]


def _window(window: Window, zone: tzinfo) -> str:
    days = " to ".join(dict.fromkeys(day(time, zone) for time in window[:2]))
    return f"{days} ({window.readings})"


def _scale(estimate: Estimate) -> float:
    return max((estimate.upper - estimate.lower) / 2, LEAST_SHOWN * max(abs(estimate.value), 1e-2))
