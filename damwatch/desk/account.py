"""What an engineer needs to know of an incident at once. It imports nothing heavy."""

from collections.abc import Iterator
from itertools import pairwise
from math import isfinite
from typing import Any, NamedTuple

from damwatch.alarms.incidents import Incident, is_movement
from damwatch.alarms.pattern import Station, pattern
from damwatch.config import Settings
from damwatch.dam import Dam
from damwatch.quality.verdicts import is_comparable
from damwatch.records import DAY, Alarm, Reading, Verdict
from damwatch.report.words import counted, figure, local, some, span
from damwatch.store import Store

MOST_NAMES = 6
TREND = 7 * DAY  # of a load


class Deflection(NamedTuple):
    line: str
    stations: dict[str, tuple[float, Verdict]]  # each with its elevation


def headline(incident: Incident, dam: Dam) -> str:
    """Such as "Movement at 4 stations of line A". For one alarm, it is that alarm's sentence."""
    names, lead = incident.instruments, incident.lead
    if len(names) == 1:
        named = lead.instrument in lead.message or lead.kind != "system"
        return lead.message if named else f"{lead.instrument}: {lead.message}"
    if is_movement(lead):
        return f"Movement at {place(incident, dam)}"
    what = "Silence" if lead.kind == "silent" else "Faults"
    return f"{what} of {counted(len(names), 'channel')} together: {some(sorted(names), 3)}"


def place(incident: Incident, dam: Dam) -> str:
    """In few words."""
    names = incident.instruments
    lines = {dam.instruments[name].line if name in dam.instruments else None for name in names}
    if len(names) == 1 or None in lines or not is_movement(incident.lead):
        return some(sorted(names), 3)
    which = some(sorted(map(str, lines)), 4)
    return f"{counted(len(names), 'station')} of line{'s' * (len(lines) > 1)} {which}"


def described(incident: Incident, settings: Settings, store: Store) -> dict[str, Any]:
    """What the API and `status --json` give of it, besides its alarms and their handling."""
    plain = "id", "severity", "raised_at", "cleared_at", "instruments", "pages"
    return {key: getattr(incident, key) for key in plain} | {
        "headline": headline(incident, settings.dam),
        "account": account(incident, settings, store),
    }


def account(incident: Incident, settings: Settings, store: Store) -> dict[str, str]:
    """Sentences by their headings, for an incident that is open. What is unknown is left out."""
    if not incident.open:
        return {}
    found = {"Instructions": getattr(settings.site.instructions, incident.severity)}
    if is_movement(incident.lead) and incident.lead.instrument in settings.instruments:
        found |= dict(_movement(incident, settings, store))
    elif incident.instruments[1:]:
        found["Where"] = some(sorted(incident.instruments), 2 * MOST_NAMES)
        found["Since"] = (
            f"The first alarm was at {local(incident.raised_at, settings.site.timezone)}"
        )
    return {heading: text.strip().rstrip(".") for heading, text in found.items() if text}


def deflections(incident: Incident, dam: Dam, store: Store, most: int) -> list[Deflection]:
    """The lines that moved, as they now stand, worst first. They have the lead's axis and unit."""
    lead = incident.lead
    if not (incident.open and is_movement(lead) and lead.instrument in dam.instruments):
        return []
    verdicts, lines = _alike(lead, dam, store), dict[str, dict[str, tuple[float, Verdict]]]()
    for name, verdict in verdicts.items():
        station = dam.instruments[name]
        if station.line and station.elevation is not None:
            lines.setdefault(station.line, {})[name] = station.elevation, verdict
    moved = dict.fromkeys(
        dam.instruments[n].line or "" for n in incident.instruments if n in verdicts
    )
    return [Deflection(line, lines[line]) for line in moved if len(lines.get(line, ())) > 1][:most]


def load_now(store: Store, dam: Dam, channel: str) -> tuple[Reading, float | None] | None:
    """A load's newest reading, and its change in a week if that is known."""
    if not (reading := store.newest_reading(channel)):
        return None
    before = store.newest_reading(channel, reading.time - TREND)
    if not before or before.time < reading.time - TREND - 2 * DAY:
        return reading, None
    sound = dam.alarms.is_valid(before.value) and dam.alarms.is_valid(reading.value)
    return reading, reading.value - before.value if sound else None


def _movement(incident: Incident, settings: Settings, store: Store) -> Iterator[tuple[str, str]]:
    dam, zone, lead = settings.dam, settings.site.timezone, incident.lead
    if not store.newest_verdict(lead.instrument):
        return
    stations = _stations(incident, dam, store)
    together = any(alarm.evidence.get("whole_dam") for alarm in incident.open)
    yield "Pattern", pattern(dam, stations, together) or ""
    alarms = {alarm.instrument: alarm for alarm in reversed(incident.open)}
    sizes = [_size(alarms[name], dam) for name in incident.instruments if name in dam.instruments]
    yield "Where, how far", some(sizes, MOST_NAMES)
    yield "How fast", ". ".join(_speed(lead, dam, store))
    first, newest = local(incident.raised_at, zone), max(a.latest["time"] for a in incident.open)
    later = f"; the newest reading is {span(newest - incident.raised_at)} later"
    yield "Since", f"The first alarm was at {first}" + later * (newest > incident.raised_at)
    yield "Level", _level(settings, store)
    line, near = dam.instruments[lead.instrument].line, dam.neighbours(lead.instrument)
    others = sorted(stations.keys() - alarms, key=lambda n: (dam.instruments[n].line != line, n))
    yield "Also outside the band", some([n for n in others if stations[n].moved], MOST_NAMES)
    yield "Did not move", some([n for n in others if stations[n].moved is False], 2 * MOST_NAMES)
    unknown = [
        n for n in near if n not in alarms and (n not in stations or stations[n].moved is None)
    ]
    yield "Cannot tell yet", some(unknown, MOST_NAMES)


def _alike(lead: Alarm, dam: Dam, store: Store) -> dict[str, Verdict]:
    """The newest verdicts of the lead's axis and unit, where they are sound and were read since it
    last paged. A formula and its links share a sensor, so neither can vouch for the other."""
    own, found = dam.instruments[lead.instrument], {}
    since, near = lead.paged.get("time", lead.raised_at), dam.neighbours(lead.instrument)
    for name, each in dam.instruments.items():
        placed = (
            name == lead.instrument
            or name in near
            or (own.line and each.line not in (None, own.line))
        )
        if placed and (each.axis, each.unit) == (own.axis, own.unit):
            verdict = store.newest_verdict(name)
            if verdict and verdict.time >= since - each.tolerance and _is_judged(verdict):
                found[name] = verdict
    return found


def _is_judged(verdict: Verdict) -> bool:
    return isfinite(verdict.expected) and is_comparable(verdict.quality)


def _stations(incident: Incident, dam: Dam, store: Store) -> dict[str, Station]:
    """One did not move if it has no alarm, is inside its band, and shows under half the largest."""
    verdicts, ours = _alike(incident.lead, dam, store), set(incident.instruments)
    alarmed = {alarm.instrument for alarm in store.alarms(open_only=True)}
    residuals = {name: _residual(verdict) for name, verdict in verdicts.items()}
    largest = max((abs(residuals[name]) for name in ours & residuals.keys()), default=0.0)
    found = {}
    for name, verdict in verdicts.items():
        if name in ours or name not in alarmed:  # the rest belong to other events
            moved = name in ours or not verdict.lower <= verdict.observed <= verdict.upper
            clear = moved or 2 * abs(residuals[name]) < largest
            found[name] = Station(residuals[name], moved if clear else None)
    return found


def _size(alarm: Alarm, dam: Dam) -> str:
    station, now = dam.instruments[alarm.instrument], alarm.latest
    name = alarm.instrument + (f" (el. {station.elevation:g})" if station.elevation else "")
    if None in (now["observed"], now["expected"], now["upper"]):
        return f"{name} reads {figure(now['observed'])} {station.unit}"
    residual = now["observed"] - now["expected"]
    return f"{name} {figure(residual, now['upper'] - now['expected'], '+')} {station.unit}"


def _speed(lead: Alarm, dam: Dam, store: Store) -> Iterator[str]:
    """The alarm's own rate, or else the change since the last reading that is a day older. Then
    the step with which it began, if that is earlier and larger than half the band's width."""
    name, time = lead.instrument, lead.latest["time"]

    def read(start: float | None, end: float) -> list[Verdict]:
        return [] if start is None else list(filter(_is_judged, store.verdicts(name, start, end)))

    def change(first: Verdict, last: Verdict, which: str = "") -> str:
        amount = figure(_residual(last) - _residual(first), last.upper - last.expected, "+")
        return f"{amount} {dam.instruments[name].unit} in {which}{span(last.time - first.time)}"

    since = time - (30 * DAY if lead.kind == "drift" else DAY)
    lately = read(store.time_before(name, since + 1, 1), time)
    if "rate" in lead.notes:
        yield f"{name}: {lead.notes['rate']}"
    elif lately[1:]:
        yield f"The residual of {name} changed by {change(lately[0], lately[-1], 'the last ')}"
    # An alarm may have waited for a second reading, so the step can be the one before.
    for first, last in pairwise(read(store.time_before(name, lead.raised_at, 2), lead.raised_at)):
        stepped = abs(_residual(last) - _residual(first)) > last.upper - last.expected
        if stepped and lately and last.time <= lately[0].time:
            yield f"It began with a step of {change(first, last)}"
            return


def _residual(verdict: Verdict) -> float:
    return verdict.observed - verdict.expected


def _level(settings: Settings, store: Store) -> str:
    dam, unit = settings.dam, settings.loads.level_unit
    if not dam.loads.level or not (found := load_now(store, dam, dam.loads.level)):
        return ""
    reading, change = found
    if not dam.alarms.is_valid(reading.value):
        return "Unknown: its gauge gives no valid number"
    text = f"{figure(reading.value, 0.1)} {unit} at {local(reading.time, settings.site.timezone)}"
    if change is not None:
        way = f"{'up' if change > 0 else 'down'} {figure(abs(change), 0.1)} {unit} in a week"
        text += f", {way if round(change, 2) else 'the same as a week before'}"
    alarms = store.alarms(dam.loads.level, open_only=True)
    return text + ". Its gauge is in alarm" * any(a.kind in ("loads", "silent") for a in alarms)
