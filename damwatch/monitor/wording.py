"""Alarms in an engineer's words."""

import math
from collections.abc import Mapping

from damwatch.dam import Instrument
from damwatch.model.calibration import BAND
from damwatch.monitor.case import Case, Signal
from damwatch.records import iso

GAUGES = {"level": "level gauge", "temperature": "thermometer", "rainfall": "rain gauge"}
DIRECTIONS = {
    "radial": ("further downstream", "further upstream"),
    "tangential": ("further towards the left bank", "further towards the right bank"),
    None: ("higher", "lower"),
}


def departure(name: str, instrument: Instrument, case: Case, signal: Signal, sigma: float) -> str:
    """Such as "PL1 is 1.8 mm further downstream than expected (32.4, band 31.7 to 33.1)"."""
    digits = max(0, 1 - math.floor(math.log10(2 * BAND * sigma)))
    expected, unit = case.active.expected, instrument.unit
    up, down = instrument.directions or DIRECTIONS[instrument.axis]
    low, high = expected - BAND * sigma, expected + BAND * sigma
    band = f"({expected:.{digits}f}, band {low:.{digits}f} to {high:.{digits}f})"
    size, residual = f"{abs(signal.size):.{digits}f} {unit}", case.value - expected
    way, trend = (up if amount >= 0 else down for amount in (residual, signal.sign))
    stands = f"is {abs(residual):.{digits}f} {unit} {way} than expected {band}"
    if signal.kind == "drift":
        return f"{name} has drifted {size} {trend} than its baseline, and {stands}"
    return f"{name} jumped by {size}, and {stands}" if signal.kind == "jump" else f"{name} {stands}"


def neighbours(states: Mapping[str, str]) -> str:
    named = {
        state: ", ".join(name for name in states if states[name] == state)
        for state in ("moved", "steady", "unknown")
    }
    said = {"moved": "moved too", "steady": "did not move", "unknown": "not read yet"}
    return "Neighbours: " + "; ".join(f"{who} {said[state]}" for state, who in named.items() if who)


def gauge(load: str, channel: str, fault: str) -> str:
    return (
        f"The {GAUGES[load]} ({channel}) {fault}. Until it is back, no instrument is fully watched"
    )


def extrapolation(load: str, value: float, low: float, high: float) -> str:
    what = "The level" if load == "level" else "The week's mean temperature"
    return (
        f"{what} is {value:.2f}, outside the {low:.2f} to {high:.2f} seen in training. Predictions"
        " extrapolate and their bands are wider; fixed limits act as ever"
    )


def silence(name: str, newest: float | None) -> str:
    if newest is None:
        return f"{name} has never reported"
    return f"{name} has been silent since {iso(newest)[:16].replace('T', ' ')} UTC"


def no_loads(name: str, loads: list[str]) -> str:
    return f"{name} cannot be predicted: its model needs a year's history of {' and '.join(loads)}"


def caveats(case: Case) -> dict[str, str]:
    notes = {
        "loads": "A load is overdue or in doubt, and the band allows for that" * bool(case.unseen),
        "extrapolating": "The level is outside the trained range" * bool(case.active.level_excess),
    }
    return {topic: note for topic, note in notes.items() if note}
