"""Alarms in an engineer's words."""

import math
from collections.abc import Mapping
from datetime import tzinfo

from damwatch.calibration import Calibration
from damwatch.dam import Instrument
from damwatch.detect.limits import Breach
from damwatch.detect.movement import Rate
from damwatch.detect.signals import Signal
from damwatch.loads import Load
from damwatch.quality.screen import Fault
from damwatch.records import DAY, HOUR, MINUTE, iso, local

DIRECTIONS = {
    "radial": ("further downstream", "further upstream"),
    "tangential": ("further towards the left bank", "further towards the right bank"),
    None: ("higher", "lower"),
}
MAY_BE_REAL = "the dam may have moved further than it can show"
CHATTER = "It chatters: the readings keep leaving and coming back, which points to the sensor"
IN_DOUBT = "A load is overdue or in doubt, and the band allows for that"
EXTRAPOLATING = "The level is outside the trained range"
LESS_SURE = (
    "Predictions are less sure here, so their bands are wider. Fixed limits are not affected"
)
ACCEPTED = "It is accepted as the new baseline"
UNWATCHED = "It is no longer watched"
NO_MODEL_YET = "With no model yet, nothing can tell whether it is still there"


def along(station: Instrument) -> str:
    """The title of a deflection's axis, such as "mm, further downstream →"."""
    rise, _ = station.directions or DIRECTIONS[station.axis]
    return f"{station.unit}, {rise} →" if station.axis else station.unit


def departure(
    name: str,
    instrument: Instrument,
    value: float,
    expected: float,
    edges: tuple[float, float],
    lead: Signal | None,
) -> str:
    """Such as "PL1 is 1.8 mm further downstream than expected (32.4, band 31.7 to 33.1)"."""
    digits, unit = _digits(edges[1] - expected), instrument.unit
    band = f"{expected:.{digits}f}, band {edges[0]:.{digits}f} to {edges[1]:.{digits}f}"
    residual = f"{abs(value - expected):.{digits}f} {unit} {_way(instrument, value - expected)}"
    stands = f"is {residual} than expected ({band})"
    if not lead or lead.kind == "bound":
        return f"{name} {stands}"
    size = f"{abs(lead.size):.{digits}f} {unit}"
    if apart := lead.apart:
        how = "stepped" if apart.kind == "jump" else "drifted"
        way, day = _way(instrument, lead.size), iso(apart.since - DAY)[:10]
        if apart.whole:
            return f"{name} had {how} {way} with the whole dam by {day}, and {stands}"
        along = f", with {apart.stations - 1} more," * (apart.stations > 1)
        moved = f"{_rounded(abs(lead.size), 2)} {unit} {way}"
        return f"{name}{along} had {how} {moved} than the other stations by {day}, and {stands}"
    if lead.kind == "jump":
        return f"{name} jumped by {size}, and {stands}"
    return (
        f"{name} has drifted {size} {_way(instrument, lead.size)} than its baseline, and {stands}"
    )


def gross_jump(name: str, instrument: Instrument, size: float, origin: float) -> str:
    moved = f"{_rounded(abs(size), 3)} {instrument.unit} {_way(instrument, size)}"
    return f"{name} has jumped, and is {moved} than before ({origin:g}). It has no model yet"


def rate(found: Rate | None, unit: str) -> dict[str, str]:
    if not found:
        return {}
    now = f"{_rounded(found.per_day, 2)} {unit} a day"
    if found.earlier is None:
        return {"rate": f"It is growing by {now}"}
    return {"rate": f"It is accelerating: {now}, against {_rounded(found.earlier, 2)} before"}


def limit(name: str, unit: str, value: float, breach: Breach) -> str:
    severity, side, bound, excess = breach
    its = f"its {severity} limit of {bound:g}"
    if side == "rate":
        how = "past" if excess > 0 else "back within"
        return f"{name} moved {_rounded(bound + excess, 3)} {unit} a day, {how} {its}"
    how = "back within" if excess <= 0 else "above" if side == "high" else "below"
    return f"{name} reads {value:g} {unit}, {how} {its}"


UNDEFINED = (
    "cannot be formed: with its inputs as they are, its formula divides by zero or is otherwise"
    " undefined. damwatch formulas shows them"
)


def needs(formula: Calibration | None) -> str:
    """What a silent formula or sum lacks."""
    if not (formula and formula.parts):
        return ""
    within = f" within {formula.tolerance / MINUTE:g} minutes of each other" * bool(
        formula.parts[1:]
    )
    names = " and ".join(formula.parts)
    return f". It needs readings of {names}{within}; damwatch formulas shows which is missing"


def unmatched(name: str, instrument: Instrument) -> str:
    links, minutes = " and ".join(instrument.parts), instrument.tolerance / MINUTE
    return (
        f"cannot be formed: {links} are read more than {minutes:g} minutes apart."
        f" Raise instruments.{name}.tolerance, or read them together"
    )


def neighbours(states: Mapping[str, str]) -> str:
    said = {"moved": "moved too", "steady": "did not move", "unknown": "not read yet"}
    named = {state: ", ".join(name for name in states if states[name] == state) for state in said}
    return "Neighbours: " + "; ".join(f"{who} {said[state]}" for state, who in named.items() if who)


def gauge(load: Load, fault: Fault, contradicted: bool) -> str:
    what = f"The {load.kind.gauge} ({load.channel})"
    if fault is Fault.STUCK and load.kind.vital and not contradicted:
        return (
            f"{what} has not changed for unusually long: the level is at rest, or the gauge is"
            " stuck. Until it moves, the bands allow for both"
        )
    why = ": the instruments show that the level has moved" if contradicted else ""
    return f"{what} {fault}{why}. Until it is back, instruments that need it are not fully watched"


def extrapolation(load: Load, value: float, low: float, high: float) -> str:
    what = "The level" if load.kind.name == "level" else "The week's mean temperature"
    return f"{what} is {value:.2f}, outside the {low:.2f} to {high:.2f} seen in training"


def silence(name: str, newest: float | None, still_arriving: bool, zone: tzinfo) -> str:
    if newest is None:
        return f"{name} has never reported"
    hint = ". Readings arrive, but with older dates: check its logger's clock" * still_arriving
    return f"{name} has been silent since {_minute(newest, zone)}{hint}"


def clock(name: str, time: float, received: float, zone: tzinfo) -> str:
    apart = abs(time - received)
    span = f"{apart / HOUR:.0f} hours" if apart < 2 * DAY else f"{apart / DAY:,.0f} days"
    way = "ahead of" if time > received else "behind"
    return (
        f"{name} sent a reading dated {_minute(time, zone)}, {span} {way} this computer's clock."
        " One of the two clocks is wrong, and such readings are held to fixed limits only"
    )


def stopped_clock(name: str, time: float, zone: tzinfo) -> str:
    return (
        f"{name} keeps sending new values dated {_minute(time, zone)}: its logger's clock has"
        " stopped. Only the first counts, and the rest are held to fixed limits only"
    )


def misplaced(time: float, misdated: bool, zone: tzinfo) -> str:
    why = "which cannot be right" if misdated else "for which another value counts"
    return f"The reading is dated {_minute(time, zone)}, {why}"


def no_loads(name: str, loads: list[str]) -> str:
    return f"{name} cannot be predicted: its model needs a year's history of {' and '.join(loads)}"


def _way(instrument: Instrument, amount: float) -> str:
    return (instrument.directions or DIRECTIONS[instrument.axis])[amount < 0]


def _rounded(amount: float, figures: int) -> str:
    return f"{float(f'{amount:.{figures}g}'):g}"  # 140, and not 1.4e+02


def _digits(half: float) -> int:
    return max(0, 1 - math.floor(math.log10(2 * half)))


def _minute(time: float, zone: tzinfo) -> str:
    return local(min(max(time, -6e10), 2.5e11), zone)  # a wrong clock can give any year
