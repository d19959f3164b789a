"""The command that shows the state of the dam."""

from math import inf, isfinite
from typing import TYPE_CHECKING, Annotated, Any

import typer

from damwatch.cli.alarms import incident_text
from damwatch.cli.options import DEFAULT_CONFIG, Config, Json, columns, dated, opened
from damwatch.records import iso
from damwatch.report.words import counted, figure, flags, local, span
from damwatch.store import folder

if TYPE_CHECKING:
    from damwatch.config import Settings
    from damwatch.desk.incidents import Standing
    from damwatch.desk.overview import InstrumentState, Listed, LoadState
    from damwatch.store import Store

commands = typer.Typer()

MOST = 20  # incidents, and normal instruments: hundreds would push the worst off the screen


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
        lines = [incident_text(row, settings, store, now, everything) for row in shown]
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


def _described(row: "Standing", settings: "Settings", store: "Store") -> dict[str, Any]:
    from damwatch.desk.account import described

    alarms = [alarm.id for alarm in row.incident.alarms]
    own = {"alarms": alarms, "handling": dated(row.handling._asdict())}
    return dated(described(row.incident, settings, store)) | own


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
            row.alarm.as_json() | {"handling": dated(row.handling._asdict())} for row in alarms
        ],
        "instruments": [
            {"name": row.name, "state": row.state, "residual": row.residual}
            | {"verdict": row.verdict and dated(row.verdict._asdict())}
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
