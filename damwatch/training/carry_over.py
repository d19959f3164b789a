"""Carrying an instrument's models over to settings that alter the values that they trained on."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from damwatch.config.description import KNOWN_AS, Difference
from damwatch.loads import is_redundant
from damwatch.model.version import Record
from damwatch.store import Deployment, ModelVersion
from damwatch.store.description import SUPERSEDED
from damwatch.training.history import TooLittleHistory
from damwatch.training.registry import Registry


class Carried(NamedTuple):
    text: str
    lost: bool = False  # the instrument is watched less well than before


def carry_over(registry: Registry, changes: Sequence[Difference], reason: str) -> Iterator[Carried]:
    """Call it in the transaction that adopts the changes."""
    store, readers = registry.store, registry.archive.sampler.readers()
    changes = [change for change in changes if change.before and change.since < inf]
    for name in [name for name in store.deployments() if name in registry.settings.instruments]:
        own = [c for c in changes if c.part == "instrument" and name in readers.get(c.name, ())]
        loads = [change for change in changes if change.part == "load"]
        if stale := {m.version: m for m in store.models(name) if _is_stale(m, own, loads)}:
            store.set_outcome(stale, SUPERSEDED)
            store.drop_checkpoints(name, -inf)  # they name the old versions
            store.add_change(name, -inf)
            try:
                yield from _refit(registry, name, stale, own, reason)
            except TooLittleHistory as lack:
                store.undeploy(name)
                yield Carried(f"{name} loses its models, until the next training: {lack}.", True)


def _is_stale(model: ModelVersion, own: list[Difference], loads: list[Difference]) -> bool:
    record = model.record
    named = [(load, load.before.get(KNOWN_AS, load.name)) for load in loads]
    used = [load for load, name in named if name in record["loads"] or is_redundant(name)]
    # A model knows only where an accepted movement began, so that counts as its training too.
    last = max([record["trained_until"], *(since for since, _ in record["shifts"])])
    return any(change.since <= last for change in (*own, *used))


def _refit(
    registry: Registry,
    name: str,
    stale: dict[str, ModelVersion],
    own: list[Difference],
    reason: str,
) -> Iterator[Carried]:
    """Each baseline and the active model are fitted again. Where another stale version served,
    its baseline judges in its place."""
    store = registry.store
    tenures, (active, baseline, pinned) = store.tenures().get(name, []), store.deployments()[name]
    needed = dict.fromkeys([*(tenure.baseline for tenure in tenures), baseline, active])
    new = {}
    for version in filter(stale.__contains__, needed):
        old = Record(**stale[version].record)
        shifts = [(since, size * _ratio(name, own, since)) for since, size in old.shifts]
        model, _ = registry.refit(name, version, shifts)
        store.set_outcome([model.version], f"refit of {version}")  # it may have served before
        new[version] = model.version
        yield Carried(f"{name}: {model.version} is {version} fitted again.")
        if len(model.record.loads) < len(old.loads):
            yield Carried(f"{name}: it uses fewer loads than {version} did.", True)
        if any(was and not now for (_, was), (_, now) in zip(old.shifts, shifts, strict=True)):
            yield Carried(f"{name}: a movement that was accepted must be accepted again.", True)
    stand_ins = {t.active: new.get(t.baseline, t.baseline) for t in tenures if t.active in stale}
    store.replace_versions(name, stand_ins | new)
    deployment = Deployment(new.get(active, active), new.get(baseline, baseline), pinned)
    store.deploy(name, deployment, who=registry.who, reason=reason, now=registry.clock())


def _ratio(name: str, own: list[Difference], time: float) -> float:
    """What becomes of an accepted movement. Only a new sign or scale of the instrument itself
    converts it. After any other change its size is unknown, and none is accepted."""
    ratio = 1.0
    for change in own:
        altered = change.altered(time).keys() - {"range"}
        if altered and (change.name != name or not altered <= {"sign", "scale"}):
            return 0.0
        ratio *= change.ratio(time)
    return ratio
