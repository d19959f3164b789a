"""The state of the record: its amendments, its conflicts, and the questions that are open."""

from typing import NamedTuple

from damwatch.dam import Dam
from damwatch.records import MINUTE, Reading, UserError
from damwatch.report import words
from damwatch.store import Act, Store
from damwatch.store.amendments import MENDING
from damwatch.store.engineer import QuestionedEntry
from damwatch.training.outdated import outdated

ANSWER_WITHIN = 15 * MINUTE


class Conflict(NamedTuple):
    first: Reading  # it counts
    later: Reading


class Pending(NamedTuple):
    """What waits for an engineer."""

    unconfirmed: list[QuestionedEntry]
    conflicts: dict[str, int]  # by channel
    outdated: dict[str, list[Act]]  # the lines that changed what each instrument trained on

    def sentences(self) -> list[str]:
        found = [unanswered(entry) for entry in self.unconfirmed]
        if self.conflicts:
            listed = words.some([f"{name} ({count:,})" for name, count in self.conflicts.items()])
            found.append(
                f"Another value came for a stored time of {listed}: see damwatch conflicts"
            )
        if self.outdated:
            listed = words.some(list(self.outdated))
            found.append(
                f"The models of {listed} trained on values since changed: run damwatch refit"
            )
        return found


def channels_of(dam: Dam, name: str) -> list[str]:
    """Those that an instrument reads, or the channel of that name."""
    if name in dam.instruments:
        return dam.channels_of(name)
    if name not in dam.channels:
        names = dict.fromkeys([*dam.instruments, *dam.loads.channels.values()])
        raise UserError(f"there is no instrument {name}; there are {words.some([*names], 30)}")
    return [name]


def amendments(dam: Dam, store: Store, name: str | None = None) -> list[Act]:
    """Those in force, oldest first. A sum's include those of its links."""
    acts = [act for act in store.acts_of_kind(*MENDING) if not act.undone]
    if name is None:
        return acts
    links = dam.links(name) if name in dam.instruments else ()
    names = {name, *links, *channels_of(dam, name)}
    return [act for act in acts if not names.isdisjoint(act.names)]


def conflict_counts(dam: Dam, store: Store, name: str | None = None) -> dict[str, int]:
    counts = store.conflict_counts()
    channels = dam.channels if name is None else channels_of(dam, name)
    return {channel: counts[channel] for channel in channels if channel in counts}


def conflicts(store: Store, channel: str, limit: int) -> list[Conflict]:
    """The latest, by time."""
    later = store.conflicts(channel, limit=limit)
    firsts = {time: store.newest_reading(channel, time) for time in {each.time for each in later}}
    return [Conflict(first, each) for each in later if (first := firsts[each.time])]


def pending(dam: Dam, store: Store, name: str | None = None) -> Pending:
    channels = dam.channels if name is None else channels_of(dam, name)
    return Pending(
        [entry for entry in store.unconfirmed() if entry.channel in channels],
        conflict_counts(dam, store, name),
        {each: acts for each, acts in outdated(dam, store).items() if name in (None, each)},
    )


def overdue(store: Store, now: float) -> dict[str, str]:
    """The questioned entries that call for an alarm, by its subject. One may be a real movement."""
    late = (entry for entry in store.unconfirmed() if abs(now - entry.at) >= ANSWER_WITHIN)
    return {f"entry of {entry.channel}": unanswered(entry) for entry in late}


def unanswered(entry: QuestionedEntry) -> str:
    return (
        f"{entry.who} entered {entry.value:.10g} for {entry.channel}, which was questioned and is"
        " not stored: enter it again and confirm it, or enter the right value"
    )
