"""Which models trained on values that an engineer has changed since. It imports nothing heavy."""

from collections.abc import Iterator
from math import inf

from damwatch.dam import Dam
from damwatch.loads import is_redundant
from damwatch.records import YEAR
from damwatch.store import Act, Store, series
from damwatch.store.amendments import MENDING

LOAD_MEMORY = YEAR  # a load's earlier values still act on the first readings of training

Chain = list[Act]  # an amendment, and the lines that undo and restore it in turn


def outdated(dam: Dam, store: Store) -> dict[str, list[Act]]:
    """For each instrument whose baseline or active model is out of date, the lines behind it."""
    found = {}
    for name, versions in outdated_versions(dam, store).items():
        lines = {act.id: act for acts in versions.values() for act in acts}
        found[name] = [lines[number] for number in sorted(lines)]
    return found


def outdated_versions(dam: Dam, store: Store) -> dict[str, dict[str, list[Act]]]:
    """The same, by version."""
    chains = _chains(store)
    # A refit that changes nothing gives the same version again, which keeps its first date.
    refits = store.acts_of_kind("refit")
    read = {new: act.detail["as_of"] for act in refits for new in act.detail["versions"].values()}
    found: dict[str, dict[str, list[Act]]] = {}
    latest = max((chain[-1].at for chain in chains), default=-inf)
    for model in series.training_periods(store, made_before=latest):
        if model.instrument in dam.instruments:
            made = max(model.made, read.get(model.version, -inf))
            # An even number of a chain's lines changes nothing.
            since = (chain for chain in chains if sum(act.at > made for act in chain) % 2)
            starts = _inputs(dam, model)
            if lines := [chain[-1] for chain in since if _touches(chain, starts, model.end)]:
                found.setdefault(model.instrument, {})[model.version] = lines
    return found


def _chains(store: Store) -> list[Chain]:
    """A plain import or entry changes no valid value, and so matters only once it is undone."""
    chains: dict[int, Chain] = {}
    for act in store.acts_of_kind(*MENDING, "undo"):
        if act.act == "undo":
            first = store.original(act)
            chains.setdefault(first.id, [first]).append(act)
        else:
            chains[act.id] = [act]
    return list(chains.values())


def _inputs(dam: Dam, model: series.TrainingPeriod) -> dict[str, float]:
    """The instruments and channels that a model learnt from, each with the time from which."""
    own = [model.instrument, *dam.links(model.instrument), *dam.channels_of(model.instrument)]
    used = [n for n in dam.loads_of(model.instrument) if is_redundant(n)] + list(model.loads)
    loads = [channel for load, channel in dam.loads.channels.items() if load in used]
    loads += [p for load, each in dam.loads.formulas.items() if load in loads for p in each.parts]
    return dict.fromkeys(own, model.start) | dict.fromkeys(loads, model.start - LOAD_MEMORY)


def _touches(chain: Chain, starts: dict[str, float], until: float) -> bool:
    periods = _periods(chain[0], chain[-1])
    return any(
        name in starts and start <= until and end >= starts[name] for name, start, end in periods
    )


def _periods(first: Act, last: Act) -> Iterator[tuple[str, float, float]]:
    """Where a chain's last line changed values, or whether they may train."""
    if first.act in ("offset", "exclude"):
        yield first.subject, *first.period
    for channel, (start, end) in last.detail.get("periods", {}).items():
        yield channel, start, end
