"""Predicting from planned loads."""

from pathlib import Path
from typing import Annotated

import typer

from damwatch.cli import inputs
from damwatch.cli.options import DEFAULT_CONFIG, Config, duration, moment, opened
from damwatch.records import UserError
from damwatch.report.words import counted

commands = typer.Typer()


def _option(metavar: str, text: str, *names: str) -> object:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


@commands.command()
@inputs.with_layout
def predict(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Times and loads: CSV, TOA5 or xlsx.")
    ] = None,
    out: Annotated[Path | None, _option("FILE", "Write the predictions, as CSV.")] = None,
    table: Annotated[Path | None, _option("FILE", "Write the crew's table, as HTML.")] = None,
    drawdown: Annotated[
        float | None, _option("DEPTH", "In place of FILE: lower the level.")
    ] = None,
    to_level: Annotated[float | None, _option("LEVEL", "In place of FILE: go to a level.")] = None,
    over: Annotated[str | None, _option("SPAN", "How long that takes, such as 30d.")] = None,
    hold: Annotated[str | None, _option("SPAN", "How long the new level is then held.")] = None,
    start: Annotated[
        str | None, _option("DATE", "When it starts. Default: at the newest level.", "--from")
    ] = None,
    chosen: Annotated[list[str] | None, _option("NAME", "Only these.", "--instrument")] = None,
    config: Config = DEFAULT_CONFIG,
    *,
    layout: inputs.LayoutOptions,
) -> None:
    """Say what the instruments would read under planned loads.

    The stored loads are the plan's past, and past years supply what it leaves out. Nothing is
    stored.
    """
    from damwatch.desk.settings_guard import verify
    from damwatch.scenario import plan as plans
    from damwatch.scenario.crew import crew_table
    from damwatch.scenario.outlook import Predictor

    if not (out or table):
        raise UserError("name a file to write: --out for the predictions, or --table for the crew")
    if file and any(each is not None for each in (drawdown, to_level, over, hold, start)):
        raise UserError("give a FILE of loads or a change of the level, not both")
    if not file and (drawdown is None) == (to_level is None):
        raise UserError("give a FILE of loads, or else --over with --drawdown or --to-level")
    if not file and not over:
        raise UserError("say how long the change of the level takes, as in --over 30d")
    paths = [path.resolve() for path in (file, config, out, table) if path]
    if len(set(paths)) < len(paths):
        raise UserError("--out and --table each need a file of their own, or one would be lost")

    with opened(config, guarded=False) as (settings, desk):
        verify(settings, desk.store)
        if file:
            plan = plans.of_file(file, settings, layout.of(file, settings))
        predictor = Predictor.of(settings, desk.store, chosen or ())
        if over:
            plan = plans.of_level(
                settings.dam,
                predictor.past(),
                drawdown=drawdown,
                level=to_level,
                start=moment("--from", start, settings.site.timezone) if start else None,
                over=duration("--over", over),
                hold=duration("--hold", hold) if hold else 0.0,
            )
        if table:
            page, notes = crew_table(predictor, plan, desk.now)
            table.write_text(page, encoding="utf-8")
            print(f"Wrote the crew's table to {table}.")
        if out:
            outlook = predictor.outlook(plan)
            with out.open("w", newline="", encoding="utf-8") as csv:
                outlook.write(csv)
            notes, rows = outlook.notes, len(outlook.times) * len(outlook.predictions)
            print(f"Wrote {counted(rows, 'row')} to {out}.")
    for note in notes:
        print(inputs.printable(note))
