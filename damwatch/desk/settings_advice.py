"""What a change of the settings does, and what an engineer can do about it, in words."""

import json
import shlex
from collections.abc import Iterator
from math import inf

from damwatch.calibration import Conversion
from damwatch.config import Settings
from damwatch.config.description import KNOWN_AS, REMOVED, Difference
from damwatch.records import Alarm, iso
from damwatch.store import Store

MAX_LISTED = 20
MARKS = {REMOVED: "the instrument is back", KNOWN_AS: "its models need its new name"}


def summary(change: Difference) -> str:
    """Such as "sign changes from 1 to -1"."""
    if not (change.before and change.after):
        return f"the {change.part} is {'added' if change.after else 'removed'}"
    return "; ".join(
        MARKS.get(key) or f"{key} changes from {_toml(old)} to {_toml(new)}"
        for key, (old, new) in change.changed.items()
    )


def harmless(change: Difference) -> str:
    """Of a change that needs no decision."""
    if not change.before:
        effect = "The next training may use it" if change.part == "load" else "It will be watched"
    else:
        effect = "It applies from now on"
    return f"{change.subject}: {summary(change)}. {effect}."


def open_alarms(store: Store, change: Difference) -> list[Alarm]:
    return [a for a in store.alarms(change.subject, open_only=True) if a.kind != "system"]


def refusal(
    settings: Settings, store: Store, undecided: list[Difference], found: list[Difference]
) -> str:
    options = f'--reason "..." --config {shlex.quote(str(settings.file))}'
    lines = [f"{settings.file} changes what the stored readings mean."]
    for change in undecided[:MAX_LISTED]:
        lines.append(f"  {change.subject}: {summary(change)}.")
        if names := _as_rename(change, found):
            lines.append(
                f"    If it is only renamed: damwatch rename {shlex.join(names)} {options}"
            )
        lines += [f"    {choice}" for choice in _choices(store, change)]
    if len(undecided) > MAX_LISTED:
        lines.append(f"  There are {len(undecided) - MAX_LISTED} more such changes.")
    lines.append(f"To accept: damwatch accept-settings {options}")
    return "\n".join([*lines, "Stop the daemon first. Or put the old settings back."])


def _as_rename(change: Difference, found: list[Difference]) -> tuple[str, str] | None:
    """The old and the new name, if the change may be no more than that."""
    part, _, before, after = change
    if not after:
        added = [each.subject for each in found if each.part == part and not each.before]
        if change.subject not in added:
            return change.subject, added[0] if len(added) == 1 else "NEW_NAME"
    elif before.get("channel") and after["channel"] and before["channel"] != after["channel"]:
        return before["channel"], after["channel"]
    return None


def _choices(store: Store, change: Difference) -> Iterator[str]:
    part, _, _, after = change
    if part == "site":
        yield "Accept it if times are to be read in the new zone from now on. Stored times stay."
        yield "If files were read in the wrong zone, then undo their imports and import them again."
    elif not after:
        refit = " The models that use it are fitted again." * (part == "load")
        yield f"Accept it if it is no longer used. Its stored readings are kept.{refit}"
        for alarm in open_alarms(store, change):
            yield f"That ends the open {alarm.severity} {alarm.kind} alarm {alarm.id}."
    elif change.changed.keys() == {KNOWN_AS}:
        yield "Accept it, and they are fitted again."
    else:
        altered = change.altered(change.since).keys()
        if (
            change.since == -inf
            and part == "instrument"
            and altered <= Conversion.model_fields.keys()
        ):
            yield _dating(store, change)
        past = "the past too" if change.since == -inf else f"readings since {iso(change.since)}"
        yield f"Accept it if it applies to {past}: it is refitted and judged again."
        if part == "instrument" and any(o.instrument == change.name for o in store.offsets()):
            converted = altered <= {"sign", "scale"}
            yield f"Its offsets {'are converted' if converted else 'stay: check their amounts'}."


def _dating(store: Store, change: Difference) -> str:
    """The line that keeps the old conversion for the readings so far."""
    newest = store.newest_verdict(change.name) or store.newest_reading(change.before["channel"])
    until = iso(int(newest.time) + 1) if newest else "TIME"
    old = {key: change.before[key] for key in Conversion.model_fields}
    tables = _toml([*change.before["earlier"], {"until": until} | old])
    return f"If it applies only from some time on, add this with that time: earlier = {tables}"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        given = {key: each for key, each in value.items() if each not in (None, [], {})}
        pairs = [f"{k} = {each if k == 'until' else _toml(each)}" for k, each in given.items()]
        return f"{{ {', '.join(pairs)} }}" if pairs else "none"
    if isinstance(value, list) and value:
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, float):
        return f"{value:.12g}"
    return "none" if value in (None, []) else json.dumps(value, ensure_ascii=False)
