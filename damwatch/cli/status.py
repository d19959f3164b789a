"""Commands that show where things stand: the overview, one incident, and the audit trail."""

import json
from datetime import tzinfo
from math import inf, isfinite
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any

import typer

from damwatch.alarms.incidents import Incident
from damwatch.cli.handling import Which, find
from damwatch.cli.mending import audit_table
from damwatch.cli.options import DEFAULT_CONFIG, Config, Json, columns, moment, opened
from damwatch.records import Alarm, iso
from damwatch.report.words import counted, figure, flags, local, span
from damwatch.store import folder

if TYPE_CHECKING:
    from damwatch.config import Settings
    from damwatch.desk.incidents import Standing
    from damwatch.desk.overview import Handling, InstrumentState, Listed, LoadState, Step
    from damwatch.store import Store

commands = typer.Typer()

MOST = 20  # incidents, and normal instruments: hundreds would push the worst off the screen
TIMES = {"at", "until", "time", "since", "start", "end", "raised_at", "cleared_at"}


@commands.command()
def status(
    config: Config = DEFAULT_CONFIG,
    everything: Annotated[bool, typer.Option("--all", help="Cut no list short.")] = False,
    as_json: Json = False,
) -> None:
    """Show the state of the dam, worst first.

    It lists the incidents that need attention, the instruments and the loads.
    """
    from damwatch.desk import incidents, overview, record
    from damwatch.desk.summary import summary

    with opened(config, guarded=False) as (settings, desk), desk.store.snapshot():
        store, now, zone = desk.store, desk.now, settings.site.timezone
        alarms, loads = overview.listed(store, now), overview.loads(desk.dam, store, now)
        instruments = overview.instruments(desk.dam, store, now)
        listed = incidents.listed(store, alarms, now)
        shown = [] if as_json else listed if everything else listed[:MOST]
        described = [_described(row, settings, store) for row in listed if as_json]
        lines = [_incident(row, settings, store, now, everything) for row in shown]
        pending = record.pending(desk.dam, store)
        owed = {r.name: owed for r in settings.notify if (owed := store.unsent(r.name))}
        with folder.lock(store.state_dir, "daemon") as stopped:
            pass
    dam = summary(alarms, instruments, watched=not stopped)
    if as_json:
        head = {"site": settings.site.name, "running": not stopped, "summary": dam._asdict()}
        head["undelivered"] = {name: len(notices) for name, notices in owed.items()}
        print(_json(head | {"incidents": described}, alarms, instruments, loads))
        return
    watch = "THE DAEMON IS NOT RUNNING, so the dam is not watched" if stopped else "daemon running"
    print(f"{settings.site.name}, {local(now, zone)}: {watch}.")
    print(*(f"{sentence}." for sentence in (dam.answer, *dam.remarks)))
    for name, notices in owed.items():
        why = f": {notices[0].error}" if notices[0].error else ""
        print(f"{counted(len(notices), 'notification')} not yet delivered to {name}{why}.")
    for sentence in pending.sentences():
        print(f"{sentence}.")
    lines = lines or ["No alarm needs attention."]
    if rest := len(listed) - len(shown):
        lines.append(f"and {counted(rest, 'more incident')}; --all shows them")
    print("", *lines, "", sep="\n")
    print(_instruments(instruments, settings, now, inf if everything else MOST))
    print(f"\n{_loads(loads, settings, now)}")


def standing(handling: "Handling", zone: tzinfo) -> str:
    """Such as "shelved by engineer until 2024-03-12 08:00 CET: wire being cleaned"."""
    state, who, _, words, until = handling
    text = state + ", unacknowledged" * (state == "returned to normal")
    text += f"{', acknowledged' * (state == 'closed')} by {who}" if who else ""
    text += f" until {local(until, zone)}" if until else ""
    return f"{text}: {' '.join(words.split())}" if words else text


def _incident(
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
        f"  {standing(row.handling, zone)}",
    ]
    for each in incident.alarms if whole else ():
        lines.append(indent(_alarm(Listed(each, handling(store, each, now)), zone), "    "))
    return "\n".join(lines)


def _described(row: "Standing", settings: "Settings", store: "Store") -> dict[str, Any]:
    from damwatch.desk.account import described

    alarms = [alarm.id for alarm in row.incident.alarms]
    own = {"alarms": alarms, "handling": _dated(row.handling._asdict())}
    return _dated(described(row.incident, settings, store)) | own


def _severity(alarm: Alarm) -> str:
    return alarm.severity.upper() if alarm.cleared_at is None else f"ended {alarm.severity}"


def _alarm(row: "Listed", zone: tzinfo) -> str:
    alarm = row.alarm
    what = f"{_severity(alarm)} {alarm.kind}{', stale' * alarm.stale}"
    head = f"{what}  {alarm.instrument}  {local(alarm.raised_at, zone)}  {alarm.id}"
    news = ". ".join([alarm.message, *alarm.notes.values()])
    news += f".\n  When raised: {alarm.when_raised['message']}" * alarm.has_changed
    return f"{head}\n  {news}.\n  {standing(row.handling, zone)}"


def _instruments(
    rows: list["InstrumentState"], settings: "Settings", now: float, most_normal: float
) -> str:
    shown = sum(row.state != "normal" for row in rows) + most_normal
    table = [["instrument", "state", "reading", "residual", "of band", "age", "note"]]
    for name, state, verdict, residual, share, _, outage in rows[: int(min(shown, len(rows)))]:
        cells, notes = ["none", "", "", ""], []
        if verdict:
            width, unit = (verdict.upper - verdict.lower) / 10, settings.instruments[name].unit
            cells = [f"{figure(verdict.observed, width)} {unit}", figure(residual, width, "+")]
            cells += [f"{abs(share):.0%}" if isfinite(share) else "", span(now - verdict.time)]
            notes = flags(verdict.quality)
        if outage:
            until = local(outage.until, settings.site.timezone)
            notes.append(f"taken out by {outage.who} until {until}: {outage.words}")
        table.append([name, state, *cells, " ".join("; ".join(notes).split())])
    rest = len(rows) - len(table) + 1
    return columns(table) + f"\nand {rest} more that are normal; --all shows them" * (rest > 0)


def _loads(rows: list["LoadState"], settings: "Settings", now: float) -> str:
    table = [["load", "channel", "state", "reading", "age"]]
    for load, channel, state, reading, _ in rows:
        cells, unit = ["", ""], settings.loads.measured[load].unit
        if reading:
            cells = [f"{figure(reading.value, 0.1)} {unit}", span(now - reading.time)]
        table.append([load, channel, state, *cells])
    return columns(table)


def _json(
    head: dict[str, Any],
    alarms: list["Listed"],
    instruments: list["InstrumentState"],
    loads: list["LoadState"],
) -> str:
    from pydantic_core import to_json

    found = {
        "alarms": [
            row.alarm.as_json() | {"handling": _dated(row.handling._asdict())} for row in alarms
        ],
        "instruments": [
            {"name": row.name, "state": row.state, "residual": row.residual}
            | {"verdict": row.verdict and _dated(row.verdict._asdict())}
            | {"out_of_service_until": row.outage and iso(row.outage.until)}
            for row in instruments
        ],
        "loads": [
            {"load": load, "channel": channel, "state": state}
            | {"time": reading and iso(reading.time), "value": reading and reading.value}
            for load, channel, state, reading, _ in loads
        ],
    }
    return to_json(head | found, inf_nan_mode="null").decode()


def _dated(fields: dict[str, Any]) -> dict[str, Any]:
    times = fields.keys() & TIMES
    return fields | {key: iso(fields[key]) for key in times if fields[key] is not None}


@commands.command()
def incident(name: Which, config: Config = DEFAULT_CONFIG) -> None:
    """Show an incident, its alarms and its history."""
    from damwatch.desk import incidents

    with opened(config, guarded=False) as (settings, desk), desk.store.snapshot():
        found, store = find(desk, name), desk.store
        if not isinstance(found, Incident):
            found = Incident.of(store.incident(found.incident))
        row = incidents.standing(store, found, desk.now)
        print(_incident(row, settings, store, desk.now, whole=True), end="\n\n")
        print(_story(incidents.story(store, found), settings.site.timezone))


def _story(steps: list["Step"], zone: tzinfo) -> str:
    return columns([[local(s.at, zone), s.what, s.who, " ".join(s.words.split())] for s in steps])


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


@commands.command()
def audit(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An instrument, a channel or an alarm.")
    ] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="DATE")] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="DATE")] = None,
    config: Config = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """List who did what and when, oldest first."""
    with opened(config, guarded=False) as (settings, desk):
        zone = settings.site.timezone
        first = moment("--from", start, zone) if start else -inf
        last = moment("--to", end, zone, end_of_day=True) if end else inf
        acts = desk.store.audit(None, first, last)
    instrument = settings.instruments.get(name or "")
    names = {name, instrument.channel if instrument else None}
    acts = [act for act in acts if not name or names & act.names]
    if as_json:
        for act in acts:
            print(json.dumps(_dated(act._asdict()) | {"detail": _dated(act.detail)}))
        return
    print(audit_table(acts, zone) if acts else "No acts.")
