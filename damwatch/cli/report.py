"""The report of a period."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from damwatch.cli.analysis import Chosen, instruments
from damwatch.cli.options import DEFAULT_CONFIG, Config, duration, moment, opened, progress
from damwatch.records import DAY, YEAR, UserError

if TYPE_CHECKING:
    from damwatch.config import Settings
    from damwatch.config.service import Receiver

commands = typer.Typer()


@commands.command()
def report(
    start: Annotated[str | None, typer.Option("--from", metavar="DATE")] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="DATE", help="Default: now.")] = None,
    last: Annotated[
        str | None, typer.Option(metavar="DURATION", help="In place of --from. Default: 30d.")
    ] = None,
    year: Annotated[
        int | None, typer.Option(min=1901, max=9000, metavar="YYYY", help="That calendar year.")
    ] = None,
    chosen: Chosen = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report.html, unless it is mailed.")
    ] = None,
    mail: Annotated[bool, typer.Option("--mail", help="Send it to report.to.")] = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Write the report of a year or another period.

    It is one file: a conclusion, the incidents, each instrument's drift, parts and envelope, the
    amendments, the extremes and the availability.
    """
    from damwatch.desk.account import headline
    from damwatch.report import html, period

    with opened(config) as (settings, desk), desk.store.snapshot():
        recipients = _recipients(settings) if mail else []
        names = instruments(desk.dam, chosen) if chosen else []
        if year and (start or end or last):
            raise UserError("give --year alone, without --from, --to or --last")
        start, end = (f"{year}-01-01", f"{year}-12-31") if year else (start, end)
        span = _period(start, end, last, settings, desk.now)
        steps = partial(progress, label="Reading")
        context = period.gather(desk.store, settings, span, desk.now, names, steps)
        context["headline"] = headline
    if out or not mail:
        html.write(out := out or Path("report.html"), "period.html", **context)
        _, verdict, sentences = context["conclusion"]
        findings = (f"{finding}." for finding in context["findings"])
        print(verdict, *sentences, "", *findings, f"Wrote {out}.", sep="\n")
    if mail:
        _mail(recipients, context)


def _period(
    start: str | None, end: str | None, last: str | None, settings: "Settings", now: float
) -> tuple[float, float]:
    """The period ends now at the latest, or future time would count against availability."""
    zone = settings.site.timezone
    if start and last:
        raise UserError("give --from or --last, not both")
    until = min(moment("--to", end, zone, end_of_day=True), now) if end else now
    length = duration("--last", last) if last else 30 * DAY
    since = moment("--from", start, zone) if start else until - length
    if since >= until:
        raise UserError("the period must start before it ends, and before now")
    if since < -70 * YEAR:
        raise UserError("the period starts before 1900")
    return since, until


def _recipients(settings: "Settings") -> list["Receiver"]:
    wanted = settings.report.to
    found = [r for r in settings.notify if r.is_mail and (not wanted or r.name in wanted)]
    if not found:
        raise UserError("there is no [[notify]] receiver with a mailto url")
    return found


def _mail(recipients: list["Receiver"], context: dict[str, Any]) -> None:
    from damwatch.notify.endpoint import Undelivered
    from damwatch.notify.mail import period_report
    from damwatch.notify.mailer import send_mail

    message, failures = period_report(context), []
    for recipient in recipients:
        try:
            send_mail(recipient, message)
            print(f"Mailed it to {recipient.name}.")
        except Undelivered as error:
            failures.append(f"{recipient.name} ({error})")
    if failures:
        raise UserError(f"the report did not reach {', '.join(failures)}")
