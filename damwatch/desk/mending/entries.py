"""Readings that a person brings in: imported from files, or typed."""

import math
from collections.abc import Sequence
from typing import Any

from damwatch.desk.acts import stated
from damwatch.desk.mending.mender import Change, Mender, Outcome
from damwatch.desk.questions import Unconfirmed
from damwatch.records import HOUR, YEAR, Reading, Reject, UserError
from damwatch.report import words
from damwatch.report.words import counted

RETYPED = "typed again"


def import_readings(
    mender: Mender,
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
    with mender.change() as change:
        kept = {reject for _, reject in mender.store.rejects()}
        mender.store.add([], [each for each in rejects if each not in kept], now=mender.now)
        effect = mender.amendments.add(
            "replace" if replace else "import", subject, detail, readings
        )
        stored = counted(effect.stored, "reading")
        change.say(f"Stored {stored}; {effect.duplicates:,} had been stored before.")
        if effect.removed:
            change.say(f"They replace {counted(effect.removed, 'stored value')}.")
        if effect.conflicts:
            change.say(
                f"{effect.conflicts:,} gave another value for a stored time, where the first"
                " counts; damwatch conflicts shows them."
            )
        if effect.ignored:
            change.say(f"{effect.ignored:,} had been voided or replaced, and stay so.")
        if (effect.conflicts or effect.ignored) and not replace:
            change.say("To make the values of a file count, import it with --replace.")
    return change.outcome


def enter(mender: Mender, name: str, time: float, value: float, reason: str = "") -> Outcome:
    """Store a raw reading made by hand. If its time has a value, it corrects that."""
    channel, time = mender.channel(name, "enter"), round(time, 3)
    if not math.isfinite(value):
        raise UserError("a reading must be a finite number")
    if not -70 * YEAR < time <= mender.now + HOUR:
        raise UserError(
            f"that time is in the future or before 1900; it is now {mender.at(mender.now)}"
        )
    doubts = list(mender.plausibility.of_value(channel, time, value))
    try:
        backdated = bool(mender.store.oldest_reading(channel, time))
        with mender.change(*doubts, backdated=backdated) as change:
            _enter(mender, change, name, Reading(channel, time, value), reason)
    except Unconfirmed as refusal:
        if doubts:  # it may be a real movement, so it is neither lost nor left unanswered
            content = f"{channel} {value:.10g} at {mender.at(time)}"
            reject = Reject(f"entered by {mender.who}", content, f"questioned: {refusal}")
            with mender.store.transaction():
                mender.store.add([], [reject], now=mender.now)
                mender.store.set_unconfirmed(channel, time, value, who=mender.who, now=mender.now)
        raise
    return change.outcome


def discard(mender: Mender, name: str) -> None:
    """Answer that a questioned entry was a mistake."""
    mender.store.drop_unconfirmed(mender.channel(name, "name"))


def _enter(mender: Mender, change: Change, name: str, reading: Reading, reason: str) -> None:
    (channel, time, value), store = reading[:3], mender.store
    stored = store.readings(channel, time, time, everything=True)
    old = next((each for each in stored if not each.status), None)
    if old and old.value == value:
        raise UserError("that reading is stored already")
    if not stored:
        change.questions += mender.plausibility.of_entry_time(time)
    detail: dict[str, Any] = {"time": time, "value": value, "channels": [channel]}
    change.say(f"{name} read {value:.10g} at {mender.at(time)}.")
    if old and mender.dam.alarms.is_valid(old.value):
        if not reason.strip() and (not old.act or old.imported):
            raise UserError(
                f"{name} has {old.value:.10g} for that time, from a logger or a file:"
                " give a reason to correct it"
            )
        detail["was"], reason = old.value, reason.strip() or RETYPED
        change.say(f"That counts in place of {old.value:.10g}.")
    elif last := _just_entered(mender, channel, time):
        change.say(
            f"Your {last.value:.10g} of {mender.at(last.time)} counts too;"
            f" if that was a mistake, undo line {last.act}."
        )
    detail["reason"] = stated(reason) if reason.strip() else ""
    mender.amendments.add("correct" if stored else "enter", name, detail, [reading])
    store.drop_unconfirmed(channel)


def _just_entered(mender: Mender, channel: str, time: float) -> Reading | None:
    """Typed again with no time given, a value is dated a little later, and corrects nothing."""
    last = mender.store.newest_reading(channel, time - 0.0005)
    return last if last and last.act and not last.imported and time - last.time < HOUR else None
