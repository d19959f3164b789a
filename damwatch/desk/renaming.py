"""Moving all that is stored of an instrument or a channel to its new name in the settings."""

import re
from typing import Any

from damwatch.config import Settings
from damwatch.config.description import KNOWN_AS, Description, Entry, describe
from damwatch.desk.acts import stated
from damwatch.loads import KINDS
from damwatch.records import UserError
from damwatch.store import Store


def rename(
    settings: Settings, store: Store, old: str, new: str, reason: str, *, who: str, now: float
) -> list[str]:
    """Returns what was renamed: the instrument, the channel, or both."""
    reason, after = stated(reason), describe(settings)
    with store.transaction():
        before: Description = store.description() or after
        kinds = _kinds(store, before, after, old, new)
        was_a_load = any(load["channel"] == old for load in before["load"].values())
        if "instrument" in kinds:
            store.rename_instrument(old, new)
            _rename_instrument(before, old, new)
        if "channel" in kinds:
            store.rename_channel(old, new)
            _rename_channel(before, old, new)
        if "instrument" in kinds or was_a_load:
            store.rename_subject(old, new)
        for entry in *before["instrument"].values(), *before["load"].values():
            _rename_input(entry, old, new)
        store.rename_either(old, new, keep_old=any(old in names for names in _names(before)))
        store.set_description(before)
        store.record(
            "rename",
            new,
            {"was": old, "became": new, "of": kinds, "reason": reason},
            who=who,
            now=now,
        )
    return kinds


def _kinds(store: Store, before: Description, after: Description, old: str, new: str) -> list[str]:
    """A name must have left the settings, and the other must have entered them."""
    sides = zip(("instrument", "channel"), _names(before), _names(after), strict=True)
    kinds = [kind for kind, was, now in sides if old in was - now and new in now]
    if not kinds:
        if not any(old in names for names in _names(before)):
            raise UserError(f"the store knows no instrument or channel {old}")
        raise UserError(f"first put {new} in place of {old} in the settings")
    if "instrument" in kinds and (store.has_verdict(new) or store.models(new)):
        raise UserError(f"{new} has stored readings of its own; choose another name")
    if "channel" in kinds and store.have_a_common_time(old, new):
        raise UserError(
            f"{old} and {new} have readings for the same times, so they are different channels"
        )
    if "channel" in kinds and store.oldest_reading(new):  # the two records become one
        store.add_change(new, float("-inf"))
    return kinds


def _names(description: Description) -> tuple[set[str], set[str]]:
    """Its instruments, and its channels."""
    entries = *description["instrument"].values(), *description["load"].values()
    instruments = set(description["instrument"])
    inputs = {name for entry in entries for name in entry.get("inputs", {}).values()}
    return instruments, {entry["channel"] for entry in entries} | (inputs - instruments)


def _rename_instrument(description: Description, old: str, new: str) -> None:
    instruments = description["instrument"]
    instruments[new] = instruments.pop(old)
    for entry in instruments.values():
        entry["sum"] = sorted(_swapped(entry["sum"], old, new))
        entry["neighbours"] = _swapped(entry["neighbours"], old, new)


def _rename_channel(description: Description, old: str, new: str) -> None:
    for entry in *description["instrument"].values(), *description["load"].values():
        entry |= {
            key: _swapped(entry[key], old, new) for key in ("channel", "loads") if key in entry
        }
    loads = description["load"]
    for kind in KINDS:  # a further load is named KIND:CHANNEL, in the model files too
        if entry := loads.pop(f"{kind}:{old}", {}):
            loads[f"{kind}:{new}"] = {KNOWN_AS: f"{kind}:{old}"} | entry


def _rename_input(entry: Entry, old: str, new: str) -> None:
    """A formula that used the name itself is taken to use the new one, if that is a plain word."""
    if inputs := entry.get("inputs"):
        if inputs.get(old) == old and new.isidentifier():
            inputs[new] = inputs.pop(old)
            entry["formula"] = re.sub(rf"\b{old}\b", new, entry["formula"])
        entry["inputs"] = {variable: _swapped(name, old, new) for variable, name in inputs.items()}


def _swapped(value: Any, old: str, new: str) -> Any:
    if isinstance(value, list):
        return [_swapped(each, old, new) for each in value]
    return new if value == old else value
