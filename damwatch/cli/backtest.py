"""Trying a record, with no settings file."""

from datetime import UTC
from pathlib import Path
from typing import Annotated

import typer

from damwatch.cli import inputs
from damwatch.cli.inputs import column
from damwatch.cli.options import duration, moment, progress
from damwatch.records import DAY, UserError, iso

commands = typer.Typer()


@commands.command()
@inputs.with_layout
def backtest(
    file: inputs.File,
    target: Annotated[list[str], column("An instrument; may be given many times.")],
    level: Annotated[str, column("The reservoir's level.")],
    train_until: Annotated[str, typer.Option(metavar="DATE", help="The last day of training.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the results.")],
    temperature: inputs.Temperature = None,
    rainfall: inputs.Rainfall = None,
    unit: Annotated[str, typer.Option(help="Of the targets.")] = "mm",
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="An earlier model/.")] = None,
    retrain_every: Annotated[str | None, typer.Option(metavar="SPAN", help="Such as 180d.")] = None,
    false_alarms: Annotated[
        float | None, typer.Option(min=0.001, max=12, help="Tolerated a year, for each target.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    *,
    layout: inputs.LayoutOptions,
) -> None:
    """Train on a record up to a date, and judge the later readings as the daemon would."""
    from damwatch.backtest import Backtest
    from damwatch.config.training import Training
    from damwatch.dam import Alarms, Dam, Instrument, Loads
    from damwatch.ingest import files

    inputs.check_columns(*target, level, temperature, rainfall)
    options = layout.of(file)
    until = moment("--train-until", train_until, options.timezone or UTC, end_of_day=True)
    every = duration("--retrain-every", retrain_every) if retrain_every else None
    if every is not None and every < DAY:
        raise UserError("--retrain-every: the least is 1d")
    dam = Dam(
        loads=Loads(level=level, temperature=temperature, rainfall=rainfall),
        instruments=dict.fromkeys(target, Instrument(unit=unit)),
        alarms=Alarms(false_alarms_per_year=false_alarms) if false_alarms else Alarms(),
    )
    contents = files.read(file, dam.channels, UTC, options, require=True)
    print(f"{file}: {inputs.summary(contents._replace(skipped=[]))}")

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
