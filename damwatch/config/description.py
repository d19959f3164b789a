"""The settings that readings are judged under, as plain data that the store can keep and compare.

A key alters values unless it is listed as neutral, so a key that is added later is guarded too.
"""

from collections.abc import Iterator
from datetime import datetime
from math import inf
from typing import Any, Literal, NamedTuple

from damwatch.calibration import Calibration, Conversion
from damwatch.config.settings import Settings
from damwatch.dam import Instrument
from damwatch.loads import kind_of

Part = Literal["site", "load", "instrument"]
Entry = dict[str, Any]
Description = dict[Part, dict[str, Entry]]

REMOVED = "removed"  # marks an instrument that has left the settings, in case it comes back
KNOWN_AS = "known_as"  # the name that the models still have for a load that was renamed
NEUTRAL = {
    *("unit", "line", "elevation", "axis", "directions", "neighbours", "loads", "warning"),
    *("critical", "silent_after", "grace", "false_alarms_per_year", "invalid_values", REMOVED),
    "false_incidents_per_year",
}


class Difference(NamedTuple):
    """An entry that was added (`before` is empty), removed (`after` is empty) or changed."""

    part: Part
    name: str
    before: Entry
    after: Entry

    @property
    def subject(self) -> str:
        """Users know a load by its channel."""
        return (self.after or self.before)["channel"] if self.part == "load" else self.name

    @property
    def changed(self) -> dict[str, tuple[Any, Any]]:
        """The old and the new value of each key that differs."""
        return _changed(self.before, self.after)

    @property
    def since(self) -> float:
        """The first time of which a reading gets another value or meaning; infinite if none."""
        eras = [*self.before.get("earlier", ()), *self.after.get("earlier", ())]
        starts = [-inf, *sorted(map(_until, eras))]
        return next((start for start in starts if self.altered(start)), inf)

    def altered(self, time: float) -> dict[str, tuple[Any, Any]]:
        """Like `changed`, for the keys that bear on the value of a reading of that time."""
        return _changed(_in_force(self.before, time), _in_force(self.after, time))

    def ratio(self, time: float) -> float:
        """By how much a new sign or scale multiplies the value of that time."""
        old, new = _in_force(self.before, time), _in_force(self.after, time)
        return new["sign"] * new["scale"] / (old["sign"] * old["scale"])


def describe(settings: Settings) -> Description:
    dam, loads = settings.dam, settings.loads
    read = {name: channel for channel, names in dam.readers.items() for name in names}
    instruments = {
        name: _dumped(each) | {"channel": read.get(name), "sum": sorted(each.sum)}
        for name, each in dam.instruments.items()
    }
    per_load = {"level", "temperature", "rainfall", "others", "level_range", "level_unit"}
    shared = loads.model_dump(mode="json", exclude={*per_load, "formulas"})
    measured = {
        name: {"channel": load.channel, "range": load.range and [*load.range]}
        | ({"level_unit": load.unit} if kind_of(name).name == "level" else {})
        | {key: value for key, value in shared.items() if key not in NEUTRAL}
        | _of_formula(loads.formulas.get(load.channel))
        for name, load in loads.measured.items()
    }
    alarms = dam.alarms.model_dump() | {"invalid_values": sorted(dam.alarms.invalid_values)}
    site = {
        "site": {"timezone": str(settings.site.timezone)},
        "loads": {key: value for key, value in shared.items() if key in NEUTRAL},
        "alarms": alarms,
    }
    return {"site": site, "load": measured, "instrument": instruments}


def _dumped(own: Calibration) -> Entry:
    """With every input of a formula spelt out, so that a rename finds them in one place."""
    inputs = dict(zip(own.variables, own.parts, strict=True)) if own.formula else {}
    return own.model_dump(mode="json") | {"inputs": inputs}


def _of_formula(formula: Calibration | None) -> Entry:
    """A load has a range of its own, which its sensor's must not hide."""
    entry = _dumped(formula) if formula else {}
    return {"sensor_range" if key == "range" else key: value for key, value in entry.items()}


def differences(old: Description, new: Description) -> Iterator[Difference]:
    # An entry that an older damwatch saved lacks the newer keys, which then have their defaults.
    defaults: dict[Part, Entry] = {"instrument": Instrument().model_dump(mode="json")}
    for part, entries in new.items():
        for name in old[part] | entries:
            before, after = old[part].get(name, {}), entries.get(name, {})
            before = before and defaults.get(part, {}) | before
            if _changed(before, after) and (after or not before.get(REMOVED)):
                yield Difference(part, name, before, after)


def _changed(before: Entry, after: Entry) -> dict[str, tuple[Any, Any]]:
    pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: (old, new) for key, (old, new) in pairs.items() if old != new}


def _in_force(entry: Entry, time: float) -> Entry:
    era: Entry = next((era for era in entry.get("earlier", ()) if time < _until(era)), {})
    dated = {key: value for key, value in era.items() if key in Conversion.model_fields}
    return {
        key: value for key, value in (entry | dated).items() if key not in {*NEUTRAL, "earlier"}
    }


def _until(era: Entry) -> float:
    return datetime.fromisoformat(era["until"]).timestamp()
