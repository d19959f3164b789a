"""Commands that analyse the stored record. They change nothing, and work beside the daemon."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.cli.options import (
    DEFAULT_CONFIG,
    Config,
    Json,
    columns,
    duration,
    moment,
    opened,
    period,
    progress,
)

if TYPE_CHECKING:
    from damwatch.dam import Dam

commands = typer.Typer()

Chosen = Annotated[
    list[str] | None,
    typer.Option("--instrument", metavar="NAME", help="Only this one. May be repeated."),
]
End = Annotated[str | None, typer.Option("--to", metavar="DATE", help="Default: the last reading.")]


@commands.command()
def drift(
    chosen: Chosen = None, end: End = None, as_json: Json = False, config: Config = DEFAULT_CONFIG
) -> None:
    """Give each instrument's long-term drift."""
    from damwatch.analysis.analyst import Analyst
    from damwatch.report import analysis_json, analysis_words

    with opened(config) as (settings, desk), desk.store.snapshot():
        zone, names = settings.site.timezone, instruments(desk.dam, chosen)
        _, until = period(None, end, zone)
        found = Analyst(desk.dam, desk.store).drifts(progress(names, "Reading"), until)
    for name, own in found.items():
        station = settings.instruments[name]
        if as_json:
            print(analysis_json.Drift.of(name, station, own, zone).model_dump_json())
        elif isinstance(own, str):
            print(f"{name}: unknown, since it {own}.")
        else:
            print(f"{name}: {analysis_words.drift_headline(own, station)}")
            print(*(f"  {s}" for s in analysis_words.drift_details(own, station, zone)), sep="\n")


@commands.command()
def before_after(
    time: Annotated[str, typer.Argument(metavar="TIME", help="When the event began.")],
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it ended, if it lasted.")
    ] = None,
    window: Annotated[
        str, typer.Option(metavar="DURATION", help="Of the readings on each side.")
    ] = "30d",
    chosen: Chosen = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write it as HTML, with charts.")
    ] = None,
    as_json: Json = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Tell what an earthquake, a flood or works changed.

    For each instrument: the change in its reading, corrected for the loads, with a 95% interval.
    """
    from damwatch.analysis.analyst import Analyst
    from damwatch.analysis.change import Event, changes
    from damwatch.report import analysis_json, analysis_words, event_report

    with opened(config) as (settings, desk), desk.store.snapshot():
        zone, analyst = settings.site.timezone, Analyst(desk.dam, desk.store)
        start = moment("TIME", time, zone)
        end = moment("--until", until, zone, end_of_day=True) if until else start
        event = Event(start, end, duration("--window", window))
        found = changes(analyst, event, progress(instruments(desk.dam, chosen), "Reading"))
        if out:
            event_report.write(out, analyst, settings, found, desk.now)
    if as_json:
        print(analysis_json.Changes.of(found, desk.dam).model_dump_json())
        return
    print(f"Before and after the event {analysis_words.event(event, zone)}.")
    print(*analysis_words.changes_summary(found, desk.dam), sep="\n")
    if rows := analysis_words.change_rows(found, desk.dam, zone):
        head = "instrument", "change", "95% interval", "", "before (readings)", "after (readings)"
        print("", columns([head, *(row[:6] for row in rows)]), "", sep="\n")
    notes = [f"{row.instrument}: {row.note}" for row in rows if row.note]
    notes += [f"{name} {reason}." for name, reason in found.unknown.items()]
    for note in [*notes, *[f"Wrote {out}."] * bool(out)]:
        print(note)


@commands.command()
def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    chosen: Chosen = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="Default: the first reading.")
    ] = None,
    end: End = None,
    parts: Annotated[
        bool, typer.Option("--parts", help="Add the loads, the corrected reading and the parts.")
    ] = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Write each reading with its prediction, and if asked its loads and parts."""
    from damwatch.analysis.analyst import Analyst
    from damwatch.report.export import export

    with opened(config) as (settings, desk), desk.store.snapshot():
        names, span = instruments(desk.dam, chosen), period(start, end, settings.site.timezone)
        analyst = Analyst(desk.dam, desk.store)
        done = export(analyst, progress(names, "Exporting"), span, out, parts)
    print(f"Wrote {done.readings:,} readings to {out}.")
    for name, reason in done.without_parts.items():
        print(f"The parts of {name} are empty, since it {reason}.")


def instruments(dam: "Dam", chosen: list[str] | None) -> list[str]:
    """Those chosen, or else all."""
    from damwatch.desk.acts import known

    return [known(dam, name) for name in dict.fromkeys(chosen or dam.instruments)]
