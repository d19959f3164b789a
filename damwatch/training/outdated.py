"""Which models trained on values that an engineer has changed since. It imports nothing heavy."""

from collections.abc import Iterator
from math import inf

from damwatch.dam import Dam
from damwatch.records import YEAR
from damwatch.store import Act, ModelVersion, Store
from damwatch.store.amendments import UNDOABLE

LOAD_MEMORY = YEAR  # a load's earlier values still act on the first readings of training


def outdated(dam: Dam, store: Store) -> dict[str, list[Act]]:
    """For each instrument whose baseline or active model is out of date, the lines behind it."""
    found = {}
    for name, versions in outdated_versions(dam, store).items():
        lines = {act.id: act for acts in versions.values() for act in acts}
        found[name] = [lines[number] for number in sorted(lines)]
    return found


def outdated_versions(dam: Dam, store: Store) -> dict[str, dict[str, list[Act]]]:
    """The same, by version."""
    chains: dict[int, list[Act]] = {}  # each amendment, with the lines that undo and restore it
    for act in store.acts_of_kind(*UNDOABLE, "undo"):
        chains.setdefault(act.detail.get("original", act.id), []).append(act)
    changing = [
        chain for chain in chains.values() if any(next(_periods(chain, act), 0) for act in chain)
    ]
    if not changing:
        return {}
    refitted = {
        new: act.detail["as_of"]
        for act in store.acts_of_kind("refit")
        for new in act.detail["versions"].values()
    }
    found: dict[str, dict[str, list[Act]]] = {}
    for name, deployment in store.deployments().items():
        for model in store.models(name) if name in dam.instruments else ():
            if model.version in deployment[:2]:
                # A refit that changes nothing gives the same version again.
                made = max(model.made, refitted.get(model.version, -inf))
                if lines := [c[-1] for c in changing if _changed_since(dam, c, model, made)]:
                    found.setdefault(name, {})[model.version] = lines
    return found


def _changed_since(dam: Dam, chain: list[Act], model: ModelVersion, made: float) -> bool:
    """Each line of a chain reverses the one before, so an even number of them changes nothing."""
    if sum(act.at > made for act in chain) % 2 == 0:
        return False
    links = dam.instruments[model.instrument].sum
    own = {model.instrument, *links}
    channels = {dam.instruments[name].channel or name for name in own}
    loads = {dam.loads.channels.get(load) for load in model.record["loads"]}
    first, last = model.record["trained_from"], model.record["trained_until"]
    return any(
        start <= last and end >= first - LOAD_MEMORY * (name in loads)
        for name, start, end in _periods(chain, chain[-1])
        if name in own or name in channels or name in loads
    )


def _periods(chain: list[Act], line: Act) -> Iterator[tuple[str, float, float]]:
    """Where a line changed values, or whether they may train."""
    first = chain[0]
    if first.act in ("offset", "exclude"):
        yield first.subject, *first.period
    for channel, (start, end) in line.detail.get("periods", {}).items():
        yield channel, start, end
