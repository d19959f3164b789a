"""Commands that show incidents and alarms."""

from datetime import tzinfo
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.alarms.incidents import Incident
from damwatch.cli.handling import Which, find
from damwatch.cli.options import DEFAULT_CONFIG, Config, Json, columns, opened
from damwatch.records import Alarm
from damwatch.report.words import counted, local

if TYPE_CHECKING:
    from damwatch.config import Settings
    from damwatch.desk.incidents import Standing
    from damwatch.desk.overview import Handling, Listed, Step
    from damwatch.store import Store

commands = typer.Typer()


@commands.command()
def alarms(
    config: Config = DEFAULT_CONFIG,
    as_json: Json = False,
    open_only: Annotated[bool, typer.Option("--open", help="Only those still open.")] = False,
) -> None:
    """List the alarms, oldest first."""
    from pydantic_core import to_json

    from damwatch.desk.handling import handling

    with opened(config, guarded=False) as (settings, desk):
        found, zone = desk.store.alarms(open_only=open_only), settings.site.timezone
        handled = {} if as_json else {a.id: handling(desk.store, a, desk.now) for a in found}
    for alarm in found:
        if as_json:
            print(to_json(alarm.as_json(), inf_nan_mode="null").decode())
        else:
            end = alarm.cleared_at
            state = "open" if end is None else f"cleared {local(end, zone)}"
            state += ", stale" if alarm.stale else ""
            print(f"{local(alarm.raised_at, zone)}  {alarm.severity} {alarm.kind}, {state}")
            print(f"  {alarm.sentence()}")
            print(f"  {alarm.id}: {_standing(handled[alarm.id], zone)}")
    if not found and not as_json:
        print("No alarm is open." if open_only else "There has been no alarm.")


@commands.command()
def incident(name: Which, config: Config = DEFAULT_CONFIG) -> None:
    """Show an incident, its alarms and its history."""
    from damwatch.desk import incidents

    with opened(config, guarded=False) as (settings, desk), desk.store.snapshot():
        found, store = find(desk, name), desk.store
        if not isinstance(found, Incident):
            found = Incident.of(store.incident(found.incident))
        row = incidents.standing(store, found, desk.now)
        print(incident_text(row, settings, store, desk.now, whole=True), end="\n\n")
        print(_story(incidents.story(store, found), settings.site.timezone))


@commands.command()
def alarm(name: Which, config: Config = DEFAULT_CONFIG) -> None:
    """Show one alarm and its history."""
    from damwatch.desk.overview import Listed, handling, story

    with opened(config, guarded=False) as (settings, desk):
        found, zone = find(desk, name), settings.site.timezone
        found = found.lead if isinstance(found, Incident) else found
        row = Listed(found, handling(desk.store, found, desk.now))
        steps = story(desk.store, found.id)
    print(_alarm(row, zone), end="\n\n")
    print(_story(steps, zone))


def incident_text(
    row: "Standing", settings: "Settings", store: "Store", now: float, whole: bool
) -> str:
    """`whole` adds each of its alarms. One alarm by itself stands for its incident."""
    from damwatch.desk.account import account, headline
    from damwatch.desk.overview import Listed, handling

    incident, zone = row.incident, settings.site.timezone
    facts = [f"  {title}: {fact}." for title, fact in account(incident, settings, store).items()]
    if not incident.alarms[1:]:
        return "\n".join([_alarm(Listed(incident.lead, row.handling), zone), *facts])
    what = f"{_severity(incident.lead)} incident  {counted(len(incident.alarms), 'alarm')}"
    lines = [
        f"{what}  {local(incident.raised_at, zone)}  {incident.id}",
        f"  {headline(incident, settings.dam)}.",
        *facts,
        f"  {_standing(row.handling, zone)}",
    ]
    for each in incident.alarms if whole else ():
        lines.append(indent(_alarm(Listed(each, handling(store, each, now)), zone), "    "))
    return "\n".join(lines)


def _alarm(row: "Listed", zone: tzinfo) -> str:
    alarm = row.alarm
    what = f"{_severity(alarm)} {alarm.kind}{', stale' * alarm.stale}"
    head = f"{what}  {alarm.instrument}  {local(alarm.raised_at, zone)}  {alarm.id}"
    news = ". ".join([alarm.message, *alarm.notes.values()])
    news += f".\n  When raised: {alarm.when_raised['message']}" * alarm.has_changed
    return f"{head}\n  {news}.\n  {_standing(row.handling, zone)}"


def _severity(alarm: Alarm) -> str:
    return alarm.severity.upper() if alarm.cleared_at is None else f"ended {alarm.severity}"


def _standing(handling: "Handling", zone: tzinfo) -> str:
    """Such as "shelved by engineer until 2024-03-12 08:00 CET: wire being cleaned"."""
    state, who, _, words, until = handling
    text = state + ", unacknowledged" * (state == "returned to normal")
    text += f"{', acknowledged' * (state == 'closed')} by {who}" if who else ""
    text += f" until {local(until, zone)}" if until else ""
    return f"{text}: {' '.join(words.split())}" if words else text


def _story(steps: list["Step"], zone: tzinfo) -> str:
    return columns([[local(s.at, zone), s.what, s.who, " ".join(s.words.split())] for s in steps])
