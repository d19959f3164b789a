"""Commands that add to the record by hand, and mend it."""

import json
import sys
from collections.abc import Callable
from datetime import tzinfo
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.cli.options import DEFAULT_CONFIG, Config, Json, Name, Reason, columns, moment, opened
from damwatch.records import Exclusion, UserError, iso
from damwatch.report import words
from damwatch.store import Act, Store

if TYPE_CHECKING:
    from damwatch.config import Settings
    from damwatch.desk.mending import Mender, Outcome
    from damwatch.desk.questions import Question

commands = typer.Typer()

MAX_LISTED = 10  # alarms

Channel = Annotated[str, typer.Argument(metavar="NAME", help="An instrument or a channel.")]
AnyChannel = Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: all.")]
From = Annotated[str, typer.Option("--from", metavar="TIME")]
To = Annotated[str, typer.Option("--to", metavar="TIME", help="A date includes its whole day.")]
Yes = Annotated[bool, typer.Option("--yes", help="Answer yes to any question.")]


def amend(
    config: Path,
    yes: bool,
    act: Callable[["Mender"], "Outcome"],
    declined: Callable[["Mender"], None] = lambda mender: None,
) -> None:
    """Make a change, once what is questioned about it is confirmed; then judge the record anew."""
    from damwatch.desk.mending import Mender, allow
    from damwatch.desk.questions import Unconfirmed
    from damwatch.judging import would_end

    at_terminal = bool(sys.stdin) and sys.stdin.isatty() and sys.stdout.isatty()

    def review(questions: list["Question"]) -> None:
        if not yes and (at_terminal or any(question.blocking for question in questions)):
            raise Unconfirmed(questions)
        print(*(question.text for question in questions), sep="\n", flush=True)

    with opened(config) as (settings, desk):
        mender = Mender(settings, desk.store, desk.who, desk.now, would_end, review)
        try:
            outcome = act(mender)
        except Unconfirmed as refusal:  # asked outside the transaction, which holds up the daemon
            if not at_terminal:
                raise UserError(
                    f"{refusal} Nothing was changed; if it is right, add --yes."
                ) from None
            print(*(question.text for question in refusal.questions), sep="\n")
            if not typer.confirm("Go on?"):
                declined(mender)
                raise UserError("nothing was changed") from None
            mender.review = allow
            outcome = act(mender)
        print(*outcome.sentences, sep="\n", flush=True)
        _judge(settings, desk.store)


def _judge(settings: "Settings", store: Store) -> None:
    from damwatch.judging import catch_up

    before = {(alarm.id, alarm.pages) for alarm in store.alarms(open_only=True)}
    if not catch_up(settings):
        print("The running daemon will judge the record again.")
        return
    raised = [a for a in store.alarms(open_only=True) if (a.id, a.pages) not in before]
    for alarm in sorted(raised, key=lambda alarm: alarm.severity)[:MAX_LISTED]:
        print(f"{alarm.severity.upper()} {alarm.kind} alarm {alarm.id}: {alarm.message}.")
    if raised:
        print(
            f"{words.counted(len(raised), 'alarm')} raised. Nobody is paged until the daemon runs."
        )


def _period(mender: "Mender", start: str | None, end: str | None) -> tuple[float, float]:
    return (
        -inf if start is None else moment("--from", start, mender.zone),
        inf if end is None else moment("--to", end, mender.zone, end_of_day=True),
    )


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
        config, yes, lambda mender: mending.void(mender, name, *_period(mender, start, end), reason)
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
        config, yes, lambda m: mending.exclude(m, Exclusion(name, *_period(m, start, end)), reason)
    )


@commands.command()
def accept(
    name: Channel,
    reason: Reason,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME")] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME")] = None,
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
        config, yes, lambda m: mending.accept(m, name, *_period(m, start, end), reason, first=first)
    )


@commands.command()
def rejudge(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[INSTRUMENT]...", help="Default: all.")
    ] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME")] = None,
    reason: Reason = "asked for",
    yes: Yes = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Judge the stored readings again. Each is judged by the model that served at its time."""
    from damwatch.desk import mending

    amend(
        config, yes, lambda m: mending.rejudge(m, names or (), _period(m, start, None)[0], reason)
    )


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
    print(audit_table(found, settings.site.timezone) if found else "No amendment is in force.")


def audit_table(acts: list[Act], zone: tzinfo) -> str:
    rows = [["id", "when", "who", "act", "of", "what, and why"]]
    for act in acts:
        what = " ".join(words.particulars(act, zone).split())
        rows.append(
            [str(act.id), words.local(act.at, zone), act.who, act.act, words.subject(act), what]
        )
    return columns(rows)
