"""Commands for an engineer's records."""

from typing import Annotated

import typer

from damwatch.cli.options import DEFAULT_CONFIG, Config, Name, Reason, moment, opened
from damwatch.records import Exclusion, Offset, iso

commands = typer.Typer()


@commands.command()
def offset(
    name: Name,
    since: Annotated[str, typer.Option(metavar="DATE", help="The first reading that it mends.")],
    amount: Annotated[float, typer.Option(help="Added to each reading, in the instrument's unit.")],
    reason: Reason,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Record a new zero, as after a sensor is replaced. Raw values stay as they came."""
    with opened(config) as (settings, desk):
        start = moment("--since", since, settings.site.timezone, exact=True)
        trained_on = desk.offset(Offset(name, start, amount), reason)
    print(f"{amount:+g} is added to {name} from {iso(start)} on.")
    if trained_on:
        print(f"Its models have trained on those readings: run damwatch rebaseline {name}")


@commands.command()
def exclude(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An instrument or a channel.")],
    start: Annotated[str, typer.Option("--from", metavar="DATE")],
    end: Annotated[str, typer.Option("--to", metavar="DATE")],
    reason: Reason,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Keep a period out of training. Its readings are still stored and judged."""
    with opened(config) as (settings, desk):
        zone = settings.site.timezone
        period = moment("--from", start, zone), moment("--to", end, zone, end_of_day=True)
        desk.exclude(Exclusion(name, *period), reason)
    print(f"{name} from {start} to {end} will not train.")


@commands.command(context_settings={"ignore_unknown_options": True})  # a value may be negative
def enter(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An instrument or a channel.")],
    value: Annotated[float, typer.Argument(metavar="VALUE", help="Raw, as it was read.")],
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Default: now.")] = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Store a reading made by hand. It is judged, and pages, like a live one."""
    with opened(config) as (settings, desk):
        zone = settings.site.timezone
        when = moment("--at", at, zone, exact=True) if at else float(int(desk.now))
        counts = desk.enter(name, when, value)
    print(f"{name} read {value:.10g} at {iso(when)}.")
    if not counts:
        print("It had another value for that time. Both are kept, and the first counts.")
