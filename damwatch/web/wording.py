"""Formats times, numbers and labels for the page. The page's footer names the time zone."""

from datetime import tzinfo
from math import isfinite

from damwatch.alarms.incidents import Incident
from damwatch.alarms.states import State
from damwatch.dam import Dam
from damwatch.desk.handling import LONGEST_OUTAGE, LONGEST_SHELF
from damwatch.records import MINUTE
from damwatch.report import words

# Beside a label that says that the alarm has ended.
HANDLING = {
    State.RETURNED: "not acknowledged",
    State.CLOSED: "acknowledged",
    State.WITHDRAWN: "acknowledged",
}
SHELF_LIMITS = (
    f"At most {words.span(LONGEST_SHELF['warning'])} for a warning, and"
    f" {words.span(LONGEST_SHELF['critical'])} for a critical alarm. It pages again if it grows."
)
OUTAGE_LIMIT = f"At most {words.span(LONGEST_OUTAGE)}. A critical fixed limit still pages."


def when(time: float, zone: tzinfo) -> str:
    return f"{words.moment(time, zone):%Y-%m-%d %H:%M}"


def ago(time: float, now: float) -> str:
    if abs(now - time) < 2 * MINUTE:
        return "just now"
    return f"{words.span(abs(now - time))} {'ago' if time < now else 'ahead'}"


def tally(incident: Incident) -> str:
    """Such as "4 alarms, 3 still open"."""
    every, left = len(incident.alarms), len(incident.open)
    return words.counted(every, "alarm") + f", {left} still open" * (0 < left < every)


def number(value: float | None, places: int = 2, sign: str = "") -> str:
    if value is None or not isfinite(value):
        return "\N{EN DASH}"
    text = f"{value:{sign}z.{places}f}" if abs(value) < 1e9 else f"{value:{sign}.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


def in_raw_unit(dam: Dam, name: str) -> str:
    """Such as ", in mm", for an instrument or a channel. A scale or a formula hides the unit."""
    units = [load.unit for load in dam.loads.measured.values() if load.channel == name]
    readers = [dam.instruments[each] for each in dam.readers.get(name, ())]
    readers += [dam.instruments[name]] if name in dam.instruments else []
    units += [each.unit for each in readers if each.scale == 1 and not each.parts]
    return f", in {units[0]}" if units and units[0] else ""
