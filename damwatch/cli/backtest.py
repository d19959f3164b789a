"""Trying a record, with no state folder."""

from datetime import UTC, tzinfo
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
    train_until: Annotated[str, typer.Option(metavar="DATE", help="The last day of training.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the results.")],
    target: Annotated[list[str] | None, column("An instrument's column. May be repeated.")] = None,
    level: inputs.Level = None,
    temperature: inputs.Temperature = None,
    rainfall: inputs.Rainfall = None,
    load: inputs.Others = None,
    unit: Annotated[str | None, typer.Option(help="The targets' unit. Default: mm.")] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the instruments and loads from settings."),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Use an earlier run's model/ folder, and do not train."),
    ] = None,
    retrain_every: Annotated[
        str | None, typer.Option(metavar="SPAN", help="Retrain at this interval, such as 180d.")
    ] = None,
    false_alarms: Annotated[
        float | None,
        typer.Option(min=0.001, max=12, help="The most false alarms a year for any one target."),
    ] = None,
    false_incidents: Annotated[
        float | None,
        typer.Option(min=0.01, max=1000, help="False incidents a year for all targets together."),
    ] = None,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, help="The seed of training.")
    ] = None,
    *,
    layout: inputs.LayoutOptions,
) -> None:
    """Try damwatch on a past record, with no set-up.

    It trains on the readings up to a date, and judges the later ones as the daemon would have.
    """
    from damwatch.backtesting import Backtest
    from damwatch.config import load as read_settings
    from damwatch.config.training import Training
    from damwatch.dam import Dam, Instrument
    from damwatch.ingest import files

    zone: tzinfo = UTC
    settings = read_settings(config) if config else None
    if settings:
        if any([target, level, temperature, rainfall, load, unit]):
            raise UserError("--config names the instruments and the loads: give no others")
        dam, training, zone = settings.dam, settings.training, settings.site.timezone
    elif target:
        loads = inputs.loads(target, load, level=level, temperature=temperature, rainfall=rainfall)
        dam = Dam(loads=loads, instruments=dict.fromkeys(target, Instrument(unit=unit or "mm")))
        training = Training()
    else:
        raise UserError("name an instrument with --target, or give --config")
    if seed is not None:
        training = training.model_copy(update={"seed": seed})
    rates = {"false_alarms_per_year": false_alarms, "false_incidents_per_year": false_incidents}
    alarms = dam.alarms.model_copy(update={key: rate for key, rate in rates.items() if rate})
    dam = dam.model_copy(update={"alarms": alarms})
    options = layout.of(file, settings)
    until = moment("--train-until", train_until, options.timezone or zone, end_of_day=True)
    every = duration("--retrain-every", retrain_every) if retrain_every else None
    if every is not None and every < DAY:
        raise UserError("--retrain-every: the shortest interval is 1d")
    contents = files.read(
        file, dam.raw_channels, zone, options, require=True, is_valid=dam.alarms.is_valid
    )
    print(f"{file}: {inputs.summary(contents._replace(skipped=[]))}")

    run = Backtest(dam, contents.readings, until, training)
    out.mkdir(parents=True, exist_ok=True)
    if model:
        run.load(model)
    else:
        for _, outcome in zip(
            progress(list(dam.instruments), "Training"), run.train(), strict=True
        ):
            print(f"{outcome.instrument}: trained, {outcome.reason}")
    run.save(out / "model")
    run.run(progress(run.periods(every), "Monitoring"))
    run.write(out)
    if report:
        run.report(out / "report.html", file.name, options.timezone or zone)
    for name in dam.instruments:
        print(f"{name}: {run.summary(name)}")
    for alarm in run.alarms.values():
        print(f"  {iso(alarm.raised_at)[:10]} {alarm.severity} {alarm.kind}: {alarm.sentence()}")
    print(f"The results are in {out}")
