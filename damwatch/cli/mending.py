"""Commands that add to the record by hand, and mend it."""

from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.cli.amending import amend
from damwatch.cli.options import (
    DEFAULT_CONFIG,
    Config,
    End,
    Name,
    Reason,
    Start,
    Yes,
    moment,
    opened,
    period,
)
from damwatch.records import Exclusion

if TYPE_CHECKING:
    from damwatch.desk.mending import Mender, Outcome

commands = typer.Typer()


Channel = Annotated[str, typer.Argument(metavar="NAME", help="An instrument or a channel.")]
From = Annotated[str, typer.Option("--from", metavar="TIME")]
To = Annotated[str, typer.Option("--to", metavar="TIME", help="A date includes its whole day.")]


@commands.command(context_settings={"ignore_unknown_options": True})  # a value may be negative
def enter(
    name: Channel,
    value: Annotated[
        float, typer.Argument(metavar="VALUE", help="As it was read, before sign and scale.")
    ],
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Default: now.")] = None,
    reason: Reason = "",
    yes: Yes = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Store or correct a reading made by hand. It is judged, and pages, like a live reading."""
    from damwatch.desk import mending

    def act(mender: "Mender") -> "Outcome":
        time = moment("--at", at, mender.zone, exact=True) if at else float(int(mender.now))
        return mending.enter(mender, name, time, value, reason)

    amend(config, yes, act, lambda mender: mending.discard(mender, name))


@commands.command()
def void(
    name: Channel,
    start: From,
    end: To,
    reason: Reason,
    yes: Yes = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Stop a period's readings from counting.

    They stay in the store, and `undo` makes them count again.
    """
    from damwatch.desk import mending

    amend(
        config,
        yes,
        lambda mender: mending.void(mender, name, *period(start, end, mender.zone), reason),
    )


@commands.command()
def undo(
    line: Annotated[int, typer.Argument(metavar="ID", help="A line of `audit`.")],
    reason: Reason,
    yes: Yes = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Take back an import or an amendment. `audit` lists the ids."""
    from damwatch.desk import mending

    amend(config, yes, lambda mender: mending.undo(mender, line, reason))


@commands.command()
def offset(
    name: Name,
    since: Annotated[
        str, typer.Option(metavar="DATE", help="The time of the first reading to correct.")
    ],
    amount: Annotated[
        float | None,
        typer.Option(help="What to add, in the instrument's unit. If left out, one is proposed."),
    ] = None,
    reason: Reason = "",
    yes: Yes = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Record a new zero, as after a sensor is replaced. Raw values stay as they came."""
    from damwatch.desk import mending
    from damwatch.judging import catch_up, would_end

    with opened(config) as (settings, desk):
        start = moment("--since", since, settings.site.timezone, exact=True)
        catch_up(settings)  # the residuals must be those of the record as it stands
        if amount is None and not (reason or yes):
            mender = mending.Mender(settings, desk.store, desk.who, desk.now, would_end)
            proposed, text = mending.proposal(mender, name, start)
            print(f"{text}\nTo record it, add --amount {proposed:g} and --reason.")
            return
    amend(config, yes, lambda mender: mending.offset(mender, name, start, amount, reason))


@commands.command()
def exclude(
    name: Channel,
    start: From,
    end: To,
    reason: Reason,
    yes: Yes = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Keep a period out of training. Its readings are still stored and judged."""
    from damwatch.desk import mending

    amend(
        config,
        yes,
        lambda m: mending.exclude(m, Exclusion(name, *period(start, end, m.zone)), reason),
    )


@commands.command()
def accept(
    name: Channel,
    reason: Reason,
    start: Start = None,
    end: End = None,
    first: Annotated[
        bool, typer.Option("--first", help="Keep the values that came first.")
    ] = False,
    yes: Yes = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Choose between two values for the same time.

    The value that came last counts, unless you give --first.
    """
    from damwatch.desk import mending

    amend(
        config,
        yes,
        lambda m: mending.accept(m, name, *period(start, end, m.zone), reason, first=first),
    )


@commands.command()
def rejudge(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[INSTRUMENT]...", help="Default: all.")
    ] = None,
    start: Start = None,
    reason: Reason = "asked for",
    yes: Yes = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Judge the stored readings again. Each is judged by the model that served at its time."""
    from damwatch.desk import mending

    amend(
        config,
        yes,
        lambda m: mending.rejudge(m, names or (), period(start, None, m.zone)[0], reason),
    )
