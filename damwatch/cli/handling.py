"""Commands that answer incidents and alarms, and take instruments out of service."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.alarms.incidents import Incident
from damwatch.cli.options import DEFAULT_CONFIG, Config, Name, Reason, duration, opened
from damwatch.records import Alarm, UserError
from damwatch.report.words import local, some

if TYPE_CHECKING:
    from damwatch.desk.acts import Desk

commands = typer.Typer()

HELP = "An incident's id. For one alarm alone, give the alarm's id or its instrument."
Which = Annotated[str, typer.Argument(metavar="INCIDENT", help=HELP)]
Length = Annotated[str, typer.Option("--for", metavar="DURATION", help="Such as 4h or 3d.")]


def find(desk: "Desk", word: str, *preferred: str) -> Incident | Alarm:
    """Either by its id, or an instrument's only listed alarm. Preferred states come first."""
    from damwatch.desk import incidents
    from damwatch.desk.overview import listed

    if incident := incidents.find(desk.store, word.strip().lower()):
        return incident if incident.alarms[1:] else incident.lead
    if alarm := desk.store.alarm(word.strip().lower()) or desk.store.alarm(word):
        return alarm
    own = [row for row in listed(desk.store, desk.now) if row.alarm.instrument == word]
    found = [row.alarm for row in own if row.handling.state in preferred] or [r.alarm for r in own]
    if len(found) > 1:
        choices = ", ".join(f"{alarm.id} ({alarm.severity} {alarm.kind})" for alarm in found)
        raise UserError(f"{word} has several alarms; name one: {choices}")
    if not found:
        raise UserError(
            f"there is no alarm {word}, and no incident or instrument in alarm of that name;"
            " see damwatch status"
        )
    return found[0]


def named(found: Incident | Alarm) -> str:
    if isinstance(found, Incident):
        return f"{found.severity} incident {found.id} at {some(sorted(found.instruments))}"
    return f"{found.severity} {found.kind} alarm {found.id} of {found.instrument}"


def _rest(desk: "Desk", answered: Iterable[Incident | Alarm]) -> list[str]:
    """An answer to one alarm leaves the others of its incident as they are."""
    from damwatch.desk import incidents

    ids = dict.fromkeys(each.incident for each in answered if isinstance(each, Alarm))
    own = filter(None, (incidents.find(desk.store, each) for each in ids))
    return [
        f"Other alarms of its incident are unacknowledged. To answer them all, name {each.id}."
        for each in own
        if incidents.standing(desk.store, each, desk.now).handling.state == "unacknowledged"
    ]


@commands.command()
def acknowledge(
    names: Annotated[list[str] | None, typer.Argument(metavar="[INCIDENT]...", help=HELP)] = None,
    comment: Annotated[str, typer.Option(metavar="TEXT", help="For the audit trail.")] = "",
    returned: Annotated[bool, typer.Option("--returned", help="Every alarm that is over.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Every alarm, open or over.")] = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Take charge of an incident. Its reminders and escalation stop, unless it spreads or grows."""
    from damwatch.desk import incidents
    from damwatch.desk.overview import listed

    if not (names or returned or everything):
        raise UserError("name an alarm or an incident, or give --returned or --all")
    waiting = "returned to normal", "unacknowledged"
    states = waiting if everything else waiting[:1] if returned else ()
    with opened(config, guarded=False) as (_, desk), desk.store.transaction():
        found = [find(desk, name, *waiting) for name in names or ()]
        found += [row.alarm for row in listed(desk.store, desk.now) if row.handling.state in states]
        whole = {each.id: each for each in found if isinstance(each, Incident)}
        alarms = {a.id: a for a in found if isinstance(a, Alarm) and a.incident not in whole}
        for incident_id in whole:
            incidents.acknowledge(desk, incident_id, comment)
        for alarm_id in alarms:
            desk.acknowledge(alarm_id, comment)
        answered: list[Incident | Alarm] = [*whole.values(), *alarms.values()]
        lines = [f"The {named(each)} is acknowledged." for each in answered] + _rest(desk, answered)
    print("\n".join(lines) or "There is nothing to acknowledge.")


@commands.command()
def comment(
    name: Which,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Add to an incident's history. It is not acknowledged by that, and keeps its shelf."""
    with opened(config, guarded=False) as (_, desk):
        found = find(desk, name)
        desk.comment((found.lead if isinstance(found, Incident) else found).id, text)
    print(f"The comment is added to the {named(found)}.")


@commands.command()
def shelve(name: Which, length: Length, reason: Reason, config: Config = DEFAULT_CONFIG) -> None:
    """Stop an incident's reminders for a while.

    The longest is 30 days for a warning, and a day for a critical one.
    """
    from damwatch.desk import incidents

    with opened(config, guarded=False) as (settings, desk):
        found = find(desk, name, "unacknowledged", "acknowledged", "shelved")
        shelf = found.id, duration("--for", length), reason
        if isinstance(found, Incident):
            until = incidents.shelve(desk, *shelf, pages=found.pages)
        else:
            until = desk.shelve(*shelf, seen=found.severity)
        done = f"The {named(found)} is shelved until {local(until, settings.site.timezone)}."
        print(done, *_rest(desk, [found]), sep="\n")


@commands.command()
def unshelve(name: Which, reason: Reason, config: Config = DEFAULT_CONFIG) -> None:
    """End a shelving now. The incident is then unacknowledged again."""
    from damwatch.desk import incidents

    with opened(config, guarded=False) as (_, desk):
        found = find(desk, name, "shelved")
        if isinstance(found, Incident):
            incidents.unshelve(desk, found.id, reason)
        else:
            desk.unshelve(found.id, reason)
    print(f"The {named(found)} is back, and will page until it is acknowledged.")


@commands.command("out-of-service")
def out_of_service(
    name: Name, reason: Reason, length: Length = "7d", config: Config = DEFAULT_CONFIG
) -> None:
    """Hold back an instrument's pages during work on it.

    The longest is 90 days. Its readings are still judged.
    """

    with opened(config, guarded=False) as (settings, desk):
        until = desk.out_of_service(name, reason, duration("--for", length))
        names = ", ".join(desk.with_sums(name))
    print(f"Out of service until {local(until, settings.site.timezone)}: {names}.")
    print("A critical fixed limit still pages at once, and any other critical alarm after a day.")


@commands.command("in-service")
def in_service(name: Name, reason: Reason, config: Config = DEFAULT_CONFIG) -> None:
    """Put an instrument back in service.

    Its alarms that are still open and unacknowledged then page.
    """
    with opened(config, guarded=False) as (_, desk):
        desk.in_service(name, reason)
    print(f"{name} is in service.")
