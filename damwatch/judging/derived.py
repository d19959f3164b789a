"""Keeps the stored readings of the loads that are formulas in step with their inputs."""

import json
from math import inf, isfinite

from damwatch.dam import Dam
from damwatch.quality.derived import load_readings
from damwatch.quality.samples import CONTEXT
from damwatch.store import Store

CURSOR = "derived loads"
SAVE_EVERY = 1000  # other readings, so that the search for new inputs stays short


def update(store: Store, dam: Dam, now: float) -> None:
    """Work out again whatever new readings, amendments or other settings may have changed."""
    if not dam.loads.formulas:
        return
    saved = json.loads(store.cursor(CURSOR) or "[0, 0, {}]")
    if (
        min(_changed(store, dam, *saved).values()) == inf
        and store.last_reading() < saved[0] + SAVE_EVERY
    ):
        return
    with store.transaction():
        last = store.last_reading()
        for channel, since in _changed(store, dam, *saved).items():
            if since < inf:
                _derive(store, dam, channel, since, last, now)
        position = store.last_reading(), store.last_change(), _settings(dam)
        store.set_cursor(CURSOR, json.dumps(position))


def _settings(dam: Dam) -> dict[str, str]:
    codes = sorted(dam.alarms.invalid_values)
    return {name: f"{each.model_dump_json()} {codes}" for name, each in dam.loads.formulas.items()}


def _changed(
    store: Store, dam: Dam, reading: int, change: int, settings: dict[str, str]
) -> dict[str, float]:
    """For each load, the first time at which its inputs have changed."""
    found, changes, current = {}, store.changes_after(change), _settings(dam)
    for channel, formula in dam.loads.formulas.items():
        amended = (since for _, name, since in changes if name in (channel, *formula.parts))
        since = min([store.earliest_after(reading, formula.parts), *amended])
        found[channel] = since if settings.get(channel) == current[channel] else -inf
    return found


def _derive(store: Store, dam: Dam, channel: str, since: float, last: int, now: float) -> None:
    formula = dam.loads.formulas[channel]
    since = min(store.time_until(part, since, 1, last) for part in formula.parts)
    start, count = since - 2 * formula.tolerance, CONTEXT
    while True:
        firsts = {part: store.time_until(part, start, count, last) for part in formula.parts}
        readings = [each for part in firsts for each in store.readings(part, firsts[part])]
        found = load_readings(dam, channel, readings)
        # A counter needs its last valid totals, however long it has been failing.
        known = sum(each.time < since and isfinite(each.value) for each in found)
        if not formula.counter or known >= CONTEXT or max(firsts.values()) == -inf:
            break
        count *= 4
    store.set_derived(channel, since, found, now)
