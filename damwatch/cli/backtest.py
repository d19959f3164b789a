"""Trying a record, with no settings file."""

from datetime import UTC
from pathlib import Path
from typing import Annotated

import typer

from damwatch.cli import intake
from damwatch.cli.options import moment, progress
from damwatch.records import DAY, Refusal, iso

commands = typer.Typer()


def column(text: str) -> object:
    return typer.Option(metavar="COL", help=text, show_default=False)


@commands.command()
def backtest(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TOA5 or xlsx.")],
    target: Annotated[list[str], column("An instrument; may be given many times.")],
    level: Annotated[str, column("The reservoir's level.")],
    train_until: Annotated[str, typer.Option(metavar="DATE", help="The last day of training.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the results.")],
    time: intake.Time = None,
    temperature: Annotated[str | None, column("The air's temperature.")] = None,
    rainfall: Annotated[str | None, column("The rain since the row before.")] = None,
    unit: Annotated[str, typer.Option(help="Of the targets.")] = "mm",
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="An earlier model/.")] = None,
    retrain_every: Annotated[str | None, typer.Option(metavar="SPAN", help="Such as 180d.")] = None,
    false_alarms: Annotated[
        float | None, typer.Option(min=0.001, max=12, help="Tolerated a year, for each target.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    timezone: intake.Timezone = None,
    dates: intake.Dates = None,
    encoding: intake.Encoding = None,
    decimal: intake.Decimal = None,
    sheet: intake.Sheet = None,
) -> None:
    """Train on a record up to a date, and judge the later readings as the daemon would."""
    from damwatch.backtest import Backtest
    from damwatch.config.training import Training
    from damwatch.dam import Alarms, Dam, Instrument, Loads
    from damwatch.ingest import files

    named = [name for name in (*target, level, temperature, rainfall) if name is not None]
    if len({name.strip().casefold() for name in named} - {""}) < len(named):
        raise Refusal("each target and each load needs a column of its own")
    options = intake.file_options(timezone, dates, encoding, decimal, sheet)
    until = moment("--train-until", train_until, options.timezone or UTC, end_of_day=True)
    every = _span(retrain_every)
    dam = Dam(
        loads=Loads(level=level, temperature=temperature, rainfall=rainfall),
        instruments=dict.fromkeys(target, Instrument(unit=unit)),
        alarms=Alarms(false_alarms_per_year=false_alarms) if false_alarms else Alarms(),
    )
    contents = files.read(file, dam.channels, UTC, time=time, options=options, require=True)
    print(f"{file}: {intake.summary(contents._replace(skipped=[]))}")

    run = Backtest(dam, contents.readings, until, Training(seed=seed))
    out.mkdir(parents=True, exist_ok=True)
    if model:
        run.load(model)
    else:
        for _, outcome in zip(progress(target, "Training"), run.train(), strict=True):
            print(f"{outcome.instrument}: trained, {outcome.reason}")
    run.save(out / "model")
    run.run(progress(run.periods(every), "Monitoring"))
    run.write(out)
    if report:
        run.report(out / "report.html", file.name)
    for name in target:
        print(f"{name}: {run.summary(name)}")
    for alarm in run.alarms.values():
        print(f"  {iso(alarm.raised_at)[:10]} {alarm.severity} {alarm.kind}: {alarm.sentence()}")
    print(f"The results are in {out}")


def _span(text: str | None) -> float | None:
    from damwatch.dam import seconds

    try:
        span = None if text is None else seconds(text)
    except ValueError as error:
        raise Refusal(f"--retrain-every: {error}") from None
    if span is not None and span < DAY:
        raise Refusal("--retrain-every: the least is 1d")
    return span
