"""Planned loads: from a file, from readings, or as a steady change of the level."""

from collections import Counter
from collections.abc import Sequence
from math import isfinite
from pathlib import Path
from typing import NamedTuple

import numpy as np

from damwatch.config import Settings
from damwatch.config.sources import Layout
from damwatch.dam import Dam
from damwatch.ingest import files
from damwatch.ingest.names import listed, quoted
from damwatch.loads import Load
from damwatch.model import Array
from damwatch.quality.derived import with_loads
from damwatch.records import DAY, HOUR, YEAR, Reading, UserError, iso
from damwatch.report.words import counted
from damwatch.scenario.past import Past, Samples, samples_of

FURTHEST = 30 * YEAR  # past the recorded loads
LAST = 900 * YEAR  # since 1970: a later time in a file is no date
HOURLY_UP_TO = 3 * DAY


class Plan(NamedTuple):
    times: Array  # of its rows, in order
    loads: dict[str, Samples]  # by the load's name. A row need not give every load
    notes: tuple[str, ...] = ()  # on what was left out


def channels(dam: Dam) -> list[str]:
    """Those that a plan may give: each load's own, or the inputs of its formula."""
    inputs = [part for formula in dam.loads.formulas.values() for part in formula.parts]
    return list(dict.fromkeys([*dam.loads.channels.values(), *inputs]))


def of_file(path: Path, settings: Settings, layout: Layout, *, strict: bool = False) -> Plan:
    """Read as `import` reads it, except that its times may lie ahead. With `strict`, for where
    no note can be shown, a cell that cannot be read is refused."""
    dam, zone = settings.dam, settings.site.timezone
    found = files.read(path, channels(dam), zone, layout, now=LAST, is_valid=dam.alarms.is_valid)
    try:
        plan = of_readings(dam, found.readings, found.skipped)
    except UserError as refusal:
        raise UserError(f"{path}: {refusal}") from None
    notes = []
    if rejects := found.rejects:
        causes = "; ".join(f"{each.origin}: {each.reason}" for each in rejects[:3])
        if strict:
            raise UserError(f"{counted(len(rejects), 'cell')} cannot be read: {causes}")
        first = ", and the first are" * (len(rejects) > 3)
        notes.append(f"Left out, as unreadable: {len(rejects):,}{first} ({causes}).")
    return plan._replace(notes=(*notes, *plan.notes))


def of_readings(dam: Dam, readings: Sequence[Reading], skipped: Sequence[str] = ()) -> Plan:
    """Values are taken as meant: a gauge's checks would call a level that is held a stuck one.
    `skipped` names the other columns that came with them."""
    counting = [each for each in readings if not each.status]
    given = {each.channel for each in counting if dam.alarms.is_valid(each.value)}
    # A load's own value wins over its formula's.
    rows = [*counting, *(r for r in with_loads(dam, counting) if r.channel not in given)]
    times = np.unique([each.time for each in rows if each.channel in dam.loads.channels.values()])
    valid = [each for each in rows if dam.alarms.is_valid(each.value)]
    loads = {
        name: _plausible(load, own)
        for name, load in dam.loads.measured.items()
        if len((own := samples_of(load.channel, valid)).times)
    }
    if not loads:
        raise UserError(f"there is no value of a load: {listed(dam.loads.channels.values())}")
    notes = []
    if unknown := [name for name in skipped if name not in (*dam.channels, *dam.instruments)]:
        if dam.loads.level and "level" not in loads:
            raise UserError(
                f"there is no value of the level, {quoted(dam.loads.level)}. Give that name to its"
                f" column; or, for past years to supply it, remove {listed(unknown)}"
            )
        notes.append(f"Skipped, as no load has that name: {listed(unknown)}.")
    values = Counter(each[:2] for each in {r[:3] for r in readings if dam.alarms.is_valid(r.value)})
    if twice := {time for (_, time), count in values.items() if count > 1}:
        notes.append(
            f"A load has two values at {counted(len(twice), 'time')}, from {iso(min(twice))} on."
            " The first one counts."
        )
    return Plan(times, loads, tuple(notes))


def of_level(
    dam: Dam,
    past: Past,
    *,
    drawdown: float | None,
    level: float | None,
    start: float | None,
    over: float,
    hold: float = 0.0,
) -> Plan:
    """From the level last recorded at `start`, steadily down by `drawdown` or else to `level`.
    With no `start`, it begins at the newest recorded level."""
    if "level" not in dam.loads.measured:
        raise UserError("the settings have no loads.level: give the loads in a file")
    change = [number for number in (drawdown, level) if number is not None]
    if len(change) != 1 or not isfinite(change[0]):
        raise UserError("give either a drawdown or the level to reach, as a number")
    if not over:
        raise UserError("a change of the level must take some time")
    if over + hold > FURTHEST:
        raise UserError(f"a plan lasts at most {FURTHEST / YEAR:.0f} years")
    record = past["level"].believed
    record = record if start is None else record.only(record.times <= start)
    if not len(record.times):
        raise UserError("no level is stored up to the start of the plan")
    start, first = record.times[-1] if start is None else start, record.values[-1]
    last = change[0] if drawdown is None else first - drawdown
    step = HOUR if over + hold <= HOURLY_UP_TO else DAY
    since = np.union1d(np.arange(0, over + hold, step), [over, over + hold])
    planned = Samples(start + since, np.interp(since, [0, over], [first, last]))
    return Plan(planned.times, {"level": _plausible(dam.loads.measured["level"], planned)})


def _plausible(load: Load, planned: Samples) -> Samples:
    low, high = load.range or (0 if load.kind.name == "rainfall" else -np.inf, np.inf)
    wrong = planned.only((planned.values < low) | (planned.values > high))
    if len(wrong.times):
        why = f"outside loads.level_range, {low:g} to {high:g}" if load.range else "below zero"
        raise UserError(f"{load.channel} is {wrong.values[0]:g} at {iso(wrong.times[0])}: {why}")
    return planned
