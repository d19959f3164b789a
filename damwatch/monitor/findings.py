"""What the detectors have found, as alarms will state it."""

from math import isfinite

from damwatch.alarms import wording
from damwatch.alarms.finding import Finding
from damwatch.dam import Instrument
from damwatch.detect.behaviour import Behaviour
from damwatch.detect.gross_jump import GrossJump
from damwatch.detect.limits import Breaches
from damwatch.detect.movement import Size
from damwatch.detect.signals import DetectorInput, Signal
from damwatch.quality.samples import Sample
from damwatch.quality.sensor import Sensor, SensorFault
from damwatch.records import Severity


def of_behaviour(
    name: str,
    instrument: Instrument,
    given: DetectorInput,
    behaviour: Behaviour,
    size: Size,
    lead: Signal | None,
) -> Finding:
    """`lead` is the signal that the sentence opens with."""
    assert behaviour.episode
    expected, half = given.active.expected, size.scale + given.allowance
    band = given.active.lower(half), expected + half
    caveats = {
        "chatter": wording.CHATTER * behaviour.gross.chatters,
        "loads": wording.IN_DOUBT * bool(given.allowance),
        "extrapolating": wording.EXTRAPOLATING * bool(given.active.level_excess),
    }
    notes = wording.rate(behaviour.episode.movement.rate, instrument.unit)
    return Finding(
        lead.kind if lead else "bound",
        "critical" if behaviour.gross.active else "warning",
        wording.departure(name, instrument, given.value, expected, band, lead),
        given.time, given.value, expected, *band,
        sizes={"movement": size},
        notes=notes | {topic: note for topic, note in caveats.items() if note},
    )  # fmt: skip


def of_gross_jump(instrument: Instrument, sample: Sample, jump: GrossJump, size: Size) -> Finding:
    assert jump.movement
    message = wording.gross_jump(sample.instrument, instrument, size.now, jump.origin)
    notes = wording.rate(jump.movement.rate, instrument.unit)
    notes |= {"chatter": wording.CHATTER} if jump.away.chatters else {}
    sizes = {"movement": size}
    return Finding("jump", "critical", message, sample.time, sample.value, sizes=sizes, notes=notes)


def of_limits(
    name: str, instrument: Instrument, time: float, value: float, found: Breaches
) -> Finding:
    notes = wording.rate(found.rate, instrument.unit)
    notes |= {"chatter": wording.CHATTER} if found.chatters else {}
    message = wording.limit(name, instrument.unit, value, found.worst)
    return Finding("limit", found.severity, message, time, value, sizes=found.sizes, notes=notes)


def of_sensor(instrument: Instrument, sample: Sample, sensor: Sensor) -> Finding:
    name, stuck_at = sample.instrument, f"{sensor.stuck_at:g}"
    match sensor.alarm:
        case SensorFault.OUT_OF_RANGE:
            what = f"is at the end of its range: {wording.MAY_BE_REAL}"
        case SensorFault.STUCK_AWAY:
            what = f"left its expected value, and stays at {stuck_at}: {wording.MAY_BE_REAL}"
        case SensorFault.STUCK:
            what = f"is stuck at {stuck_at} as loads change"
        case SensorFault.CHATTERS:
            what = "chatters: it keeps giving spikes or invalid readings"
        case SensorFault.UNMATCHED:
            what = wording.unmatched(name, instrument)
        case SensorFault.UNDEFINED:
            what = wording.UNDEFINED
        case _:
            what = "gives no valid number"
    severity: Severity = "critical" if sensor.critical else "warning"
    observed = sample.value if isfinite(sample.value) else None
    return Finding("sensor", severity, f"{name} {what}", sample.time, observed)
