"""Amendments to stored readings: which count, their zero, and which train; and undoing one."""

import math
from typing import Any

from damwatch.desk.acts import known, stated
from damwatch.desk.mending.mender import Mender, Outcome
from damwatch.desk.questions import Question, Step
from damwatch.desk.record import channels_of
from damwatch.records import Exclusion, Offset, UserError
from damwatch.report import words
from damwatch.report.words import counted
from damwatch.store import Act
from damwatch.store.amendments import UNDOABLE


def void(mender: Mender, name: str, start: float, end: float, reason: str) -> Outcome:
    channel, start, end = mender.channel(name, "void"), round(start, 3), round(end, 3)
    detail = _period(channel, start, end, reason)
    with mender.change() as change:
        effect = mender.amendments.void(channel, start, end, name, detail)
        if not effect.removed:
            raise UserError(f"no reading of {name} counts {_between(mender, start, end)}")
        voided = counted(effect.removed, "reading")
        left = mender.store.count(channel, up_to=effect.removed)
        if effect.removed > max(left, 1):
            change.ask(f"That voids {voided} of the {effect.removed + left:,} of {name}.")
        change.say(f"Voided {voided} of {name}, {_between(mender, *effect.periods[channel])}.")
    return change.outcome


def accept(
    mender: Mender, name: str, start: float, end: float, reason: str, *, first: bool = False
) -> Outcome:
    """Rule on a period's conflicts: the value that came last counts, or else the first."""
    channel, start, end = mender.channel(name, "name"), round(start, 3), round(end, 3)
    detail = _period(channel, start, end, reason) | {"first": first}
    with mender.change() as change:
        latest = {each.time: each for each in mender.store.conflicts(channel, start, end)}
        if not latest:
            raise UserError(f"{name} has no conflict {_between(mender, start, end)}")
        period = min(latest), max(latest)
        detail |= {"start": period[0], "end": period[1], "count": len(latest)}
        if first:
            latest = {
                r.time: r for r in mender.store.readings(channel, *period) if r.time in latest
            }
        mender.amendments.accept(latest.values(), name, detail)
        times, which = counted(len(latest), "time"), "first" if first else "later"
        change.say(f"The {which} value of {name} counts at {times}, {_between(mender, *period)}.")
    return change.outcome


def offset(mender: Mender, name: str, since: float, amount: float | None, reason: str) -> Outcome:
    """With no amount, it proposes the one that removes the step in the residuals."""
    instrument = mender.dam.instruments[known(mender.dam, name)]
    questions = list(mender.plausibility.of_date(name, channels_of(mender.dam, name)[0], since))
    if amount is None:
        amount, text = proposal(mender, name, since)
        questions.append(Question(text))
    elif not math.isfinite(amount):
        raise UserError("an offset must be a finite number")
    elif (step := mender.plausibility.step(name, since)) and _leaves_a_step(step, amount):
        now, then = (words.figure(x, step.usual, "+") for x in (step.size, step.size + amount))
        text = f"The residuals of {name} step by {now} there, and would step by {then}"
        questions.append(Question(f"{text} {instrument.unit}.", blocking=False))
    offset = Offset(name, since, amount)
    with mender.change(*questions) as change:
        if offset in mender.store.offsets():
            raise UserError("that offset is recorded already; a second would add to it")
        mender.store.add_offset(offset, who=mender.who, reason=stated(reason), now=mender.now)
        change.say(f"{amount:+.12g} is added to {name} from {mender.at(since)} on.")
    return change.outcome


def proposal(mender: Mender, name: str, since: float) -> tuple[float, str]:
    """An offset's amount, and how it was found."""
    unit, step = (
        mender.dam.instruments[known(mender.dam, name)].unit,
        mender.plausibility.step(name, since),
    )
    if not step:
        raise UserError(
            f"{name} needs predicted readings before and after that time; give the amount"
        )
    size, amount = (words.figure(way * step.size, step.usual, "+") for way in (1, -1))
    return float(amount), (
        f"The residuals of {name} step by {size} {unit} at {mender.at(since)}, from the median"
        f" of {step.before} before to that of {step.after} after. Steps of up to"
        f" {words.figure(step.usual, step.usual)} are usual for it. An offset of {amount}"
        " removes the step, and with it any real movement of that time."
    )


def exclude(mender: Mender, exclusion: Exclusion, reason: str) -> Outcome:
    name, start, end = exclusion
    channel = channels_of(mender.dam, name)[0]
    reason = _period(channel, start, end, reason)["reason"]
    with mender.change(*mender.plausibility.of_exclusion(exclusion, channel)) as change:
        if exclusion in mender.store.exclusions():
            raise UserError("that exclusion is recorded already")
        mender.store.add_exclusion(exclusion, who=mender.who, reason=reason, now=mender.now)
        change.say(f"{name} {_between(mender, start, end)} is kept out of training.")
    return change.outcome


def undo(mender: Mender, number: int, reason: str) -> Outcome:
    reason = stated(reason)
    with mender.change() as change:
        line = _undoable(mender, number)
        first = mender.store.original(line)
        effect = mender.amendments.undo(line, reason)
        what = f"Line {first.id} ({first.act} {first.subject})"
        change.say(f"{what} is {'in force again' if first.undone else 'undone'}.")
        if effect.removed:
            change.say(f"Readings that no longer count: {effect.removed:,}.")
        if effect.restored:
            change.say(f"Readings that now count: {effect.restored:,}.")
        if not first.undone and (kept := mender.store.still_counting(first.id)):
            change.say(f"Readings that still count, as they also came another way: {kept:,}.")
    return change.outcome


def _undoable(mender: Mender, number: int) -> Act:
    line = mender.store.act(number)
    if not line:
        raise UserError(f"the audit trail has no line {number}")
    first = mender.store.original(line)
    if first.act not in UNDOABLE:
        raise UserError(
            f"line {number} ({line.act}) did not change the record, so it cannot be undone"
        )
    if not can_undo(line, first):
        state = f"undone already, by line {first.undone}" if first.undone else "in force already"
        raise UserError(f"line {first.id} is {state}")
    return line


def _period(channel: str, start: float, end: float, reason: str) -> dict[str, Any]:
    if end < start:
        raise UserError("the period ends before it starts")
    return {"start": start, "end": end, "channels": [channel], "reason": stated(reason)}


def _between(mender: Mender, start: float, end: float) -> str:
    if math.isinf(start) or math.isinf(end):
        return "in that period"
    return words.period(start, end, mender.zone)


def can_undo(line: Act, first: Act) -> bool:
    """Whether what a line did still stands. `first` is the amendment that it is, or is about."""
    in_force = line.detail["restores"] if line.act == "undo" else True
    return first.act in UNDOABLE and in_force == (not first.undone)


def _leaves_a_step(step: Step, amount: float) -> bool:
    return abs(step.size + amount) > max(3 * step.usual, abs(step.size) / 4)
