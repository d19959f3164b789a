"""Commands that answer alarms, and take instruments out of service."""

from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.cli.options import DEFAULT_CONFIG, Config, Name, Reason, duration, opened
from damwatch.records import Alarm, UserError
from damwatch.report.words import local

if TYPE_CHECKING:
    from damwatch.desk.acts import Desk

commands = typer.Typer()

HELP = "An alarm's id, or the instrument that it is about."
Which = Annotated[str, typer.Argument(metavar="ALARM", help=HELP)]
Length = Annotated[str, typer.Option("--for", metavar="DURATION", help="Such as 4h or 3d.")]


def find(desk: "Desk", word: str, *preferred: str) -> Alarm:
    """An alarm by its id, or an instrument's only listed alarm. Preferred states come first."""
    from damwatch.desk.overview import listed

    if alarm := desk.store.alarm(word.strip().lower()) or desk.store.alarm(word):
        return alarm
    own = [row for row in listed(desk.store, desk.now) if row.alarm.instrument == word]
    found = [row.alarm for row in own if row.handling.state in preferred] or [r.alarm for r in own]
    if len(found) > 1:
        choices = ", ".join(f"{alarm.id} ({alarm.severity} {alarm.kind})" for alarm in found)
        raise UserError(f"{word} has several alarms; name one: {choices}")
    if not found:
        raise UserError(
            f"there is no alarm {word}, nor a listed one of that name; see damwatch status"
        )
    return found[0]


def named(alarm: Alarm) -> str:
    return f"{alarm.severity} {alarm.kind} alarm {alarm.id} of {alarm.instrument}"


@commands.command()
def acknowledge(
    names: Annotated[list[str] | None, typer.Argument(metavar="[ALARM]...", help=HELP)] = None,
    comment: Annotated[str, typer.Option(metavar="TEXT", help="For the audit trail.")] = "",
    returned: Annotated[bool, typer.Option("--returned", help="All that are over.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="All, open or over.")] = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Acknowledge an alarm. Its reminders and escalation stop, unless it worsens."""
    from damwatch.desk.overview import listed

    if not (names or returned or everything):
        raise UserError("name an alarm, or give --returned or --all")
    waiting = "returned to normal", "unacknowledged"
    states = waiting if everything else waiting[:1] if returned else ()
    with opened(config, guarded=False) as (_, desk), desk.store.transaction():
        found = [find(desk, name, *waiting) for name in names or ()]
        found += [row.alarm for row in listed(desk.store, desk.now) if row.handling.state in states]
        alarms = {alarm.id: alarm for alarm in found}
        for alarm_id in alarms:
            desk.acknowledge(alarm_id, comment)
    lines = [f"The {named(alarm)} is acknowledged." for alarm in alarms.values()]
    print("\n".join(lines) or "There is nothing to acknowledge.")


@commands.command()
def shelve(name: Which, length: Length, reason: Reason, config: Config = DEFAULT_CONFIG) -> None:
    """Silence an alarm: a warning for up to 30 days, a critical one for up to a day."""

    with opened(config, guarded=False) as (settings, desk):
        alarm = find(desk, name, "unacknowledged", "acknowledged", "shelved")
        until = desk.shelve(alarm.id, duration("--for", length), reason, seen=alarm.severity)
    print(f"The {named(alarm)} is shelved until {local(until, settings.site.timezone)}.")


@commands.command()
def unshelve(name: Which, reason: Reason, config: Config = DEFAULT_CONFIG) -> None:
    """Bring a shelved alarm back now, unacknowledged."""
    with opened(config, guarded=False) as (_, desk):
        alarm = find(desk, name, "shelved")
        desk.unshelve(alarm.id, reason)
    print(f"The {named(alarm)} is back, and will page until it is acknowledged.")


@commands.command("out-of-service")
def out_of_service(
    name: Name, reason: Reason, length: Length = "7d", config: Config = DEFAULT_CONFIG
) -> None:
    """Keep an instrument's alarms from paging while it is worked on, for up to 90 days."""

    with opened(config, guarded=False) as (settings, desk):
        until = desk.out_of_service(name, reason, duration("--for", length))
        names = ", ".join(desk.with_sums(name))
    print(f"Out of service until {local(until, settings.site.timezone)}: {names}.")
    print("A critical fixed limit still pages at once, and any other critical alarm after a day.")


@commands.command("in-service")
def in_service(name: Name, reason: Reason, config: Config = DEFAULT_CONFIG) -> None:
    """End an outage now. Alarms that are still open and unacknowledged will page."""
    with opened(config, guarded=False) as (_, desk):
        desk.in_service(name, reason)
    print(f"{name} is in service.")
