"""Commands that list the conflicts, the amendments and the audit trail."""

import json
from datetime import tzinfo
from typing import Annotated

import typer

from damwatch.cli.options import (
    DEFAULT_CONFIG,
    Config,
    End,
    Json,
    Start,
    columns,
    dated,
    opened,
    period,
)
from damwatch.records import iso
from damwatch.report import words
from damwatch.store import Act

commands = typer.Typer()

AnyChannel = Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: all.")]


@commands.command()
def conflicts(
    name: AnyChannel = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many of each channel.")] = 20,
    as_json: Json = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """List the times that have two different values. Only one of the two counts."""
    from damwatch.desk import record

    with opened(config) as (settings, desk), desk.store.snapshot():
        zone, counts = settings.site.timezone, record.conflict_counts(desk.dam, desk.store, name)
        found = [
            each for channel in counts for each in record.conflicts(desk.store, channel, limit)
        ]
    if as_json:
        for first, later in found:
            times = {"time": iso(later.time), "received": iso(int(later.received))}
            values = {"counts": first.value, "conflict": later.value, "line": later.act}
            print(json.dumps({"channel": later.channel} | times | values))
    elif found:
        rows = [["channel", "time", "counts", "came later", "on", "line"]]
        for first, later in found:
            values_ = f"{first.value:.10g}", f"{later.value:.10g}"
            time, received = words.local(later.time, zone), words.local(later.received, zone)
            rows.append([later.channel, time, *values_, received, str(later.act or "")])
        print(columns(rows))
        if rest := sum(counts.values()) - len(found):
            print(f"and {rest:,} more; --limit shows them")
        print(
            "damwatch accept NAME makes the later values count; with --first, it keeps the first."
        )
    else:
        print("There is no conflict.")


@commands.command()
def amendments(name: AnyChannel = None, config: Config = DEFAULT_CONFIG) -> None:
    """List the amendments in force.

    These are offsets, exclusions, voidings and corrections, each with its id for `undo`.
    """
    from damwatch.desk import record

    with opened(config) as (settings, desk):
        found = record.amendments(desk.dam, desk.store, name)
    print(_audit_table(found, settings.site.timezone) if found else "No amendment is in force.")


@commands.command()
def audit(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An instrument, a channel or an alarm.")
    ] = None,
    start: Start = None,
    end: End = None,
    config: Config = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """List who did what and when, oldest first."""
    with opened(config, guarded=False) as (settings, desk):
        zone = settings.site.timezone
        acts = desk.store.audit(None, *period(start, end, zone))
    instrument = settings.instruments.get(name or "")
    names = {name, instrument.channel if instrument else None}
    acts = [act for act in acts if not name or names & act.names]
    if as_json:
        for act in acts:
            print(json.dumps(dated(act._asdict()) | {"detail": dated(act.detail)}))
        return
    print(_audit_table(acts, zone) if acts else "No acts.")


def _audit_table(acts: list[Act], zone: tzinfo) -> str:
    rows = [["id", "when", "who", "act", "of", "what, and why"]]
    for act in acts:
        what = " ".join(words.particulars(act, zone).split())
        rows.append(
            [str(act.id), words.local(act.at, zone), act.who, act.act, words.subject(act), what]
        )
    return columns(rows)
