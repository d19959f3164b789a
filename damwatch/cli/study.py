"""Comparing methods on one instrument's record."""

from datetime import UTC
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.cli import inputs
from damwatch.cli.inputs import column
from damwatch.cli.options import DEFAULT_CONFIG, Config, columns, opened, progress
from damwatch.records import UserError

if TYPE_CHECKING:
    from damwatch.config.sources import Layout
    from damwatch.dam import Loads
    from damwatch.study.prepare import Prepared
    from damwatch.study.workflow import Study

commands = typer.Typer()


class Ranges(StrEnum):
    COMPACT = "compact"
    PAPER = "paper"


@commands.command()
@inputs.with_layout
def study(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the results.")],
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="CSV, TOA5 or xlsx.")] = None,
    target: Annotated[str | None, column("The instrument's column.")] = None,
    level: inputs.Level = None,
    temperature: inputs.Temperature = None,
    rainfall: inputs.Rainfall = None,
    load: inputs.Others = None,
    days: Annotated[str | None, column("Days since the first reading, in place of --time.")] = None,
    unit: Annotated[str, typer.Option(help="The target's unit.")] = "mm",
    instrument: Annotated[
        str | None, typer.Option(metavar="NAME", help="A stored instrument, in place of FILE.")
    ] = None,
    config: Config = DEFAULT_CONFIG,
    split: Annotated[float, typer.Option(help="The share of readings to train on.")] = 0.8,
    budget: Annotated[float, typer.Option(help="More than 1 tunes for longer.")] = 1.0,
    ranges: Annotated[
        Ranges, typer.Option(help="The ranges to tune within. The paper's are slow.")
    ] = Ranges.COMPACT,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Learners tuned at a time.")] = None,
    *,
    layout: inputs.LayoutOptions,
) -> None:
    """Compare the prediction methods on one instrument.

    It tunes every learner and combiner, and reports which one to put into service.
    """
    if not 0.5 <= split <= 0.95:
        raise UserError("--split is a share from 0.5 to 0.95")
    if not 0 < budget <= 100:
        raise UserError("--budget is above 0, and at most 100")
    if days and "time" in layout.given:
        raise UserError("give --time or --days, not both")
    main = {"level": level, "temperature": temperature, "rainfall": rainfall}
    if file and target and not instrument:
        loads, options = inputs.loads([target], load, **main), layout.of(file)
        record, source = _read(file, target, loads, days, options, split), file.name
    elif instrument and not any([file, target, layout.given, days, load, *main.values()]):
        record, source, unit = _stored(config, instrument, split)
    else:
        raise UserError("give FILE with --target and its loads, or else --instrument alone")

    from damwatch.study import page, results
    from damwatch.study.workflow import Study

    out.mkdir(parents=True, exist_ok=True)
    run = Study(record, seed, budget, ranges is Ranges.PAPER)
    _run(run, jobs, unit)
    results.write(run, out, dated=not days)
    page.write(run, out / "report.html", source, unit, dated=not days)
    print(f"\n{_table(run)}\n\nThe winner in validation is {run.winner.name}, {run.winner.title}.")
    print(f"The report is {out / 'report.html'}")


def _read(
    file: Path,
    target: str,
    loads: "Loads",
    days: str | None,
    options: "Layout",
    split: float,
) -> "Prepared":
    from damwatch.dam import Dam, Instrument
    from damwatch.ingest import files
    from damwatch.study.prepare import prepare
    from damwatch.training.history import Archive

    dam = Dam(loads=loads, instruments={target: Instrument()})
    found = files.read(file, dam.channels, UTC, options, days=days, require=True)
    _, *refused = inputs.summary(found._replace(skipped=[])).split("\n")
    if refused:
        print(f"{file}:", *refused, sep="\n")
    record = prepare(Archive(dam, ()), target, found.readings, split)
    if found.rejects:
        record.notes.append(f"Rows or cells that could not be read: {len(found.rejects):,}.")
    return record


def _stored(config: Path, name: str, split: float) -> tuple["Prepared", str, str]:
    from damwatch.desk.acts import known

    with opened(config) as (settings, desk):
        unit = settings.instruments[known(settings.dam, name)].unit
        from damwatch.study.prepare import stored

        return stored(settings, desk.store, name, split), settings.site.name, unit


def _run(run: "Study", jobs: int | None, unit: str) -> None:
    from damwatch.study.workflow import NAMES

    record = run.record
    trained, tested = len(record.training), len(record.history.times) - record.split
    print(f"{record.history.instrument}: {trained:,} readings to train on, {tested:,} to test on.")
    print("".join(f"  {note}\n" for note in record.notes), end="", flush=True)
    for at, entry in zip(progress(range(len(NAMES)), "Studying"), run.run(jobs), strict=True):
        score = f"validation RMSE {entry.validation:.3g} {unit}"
        said = entry.note or ("fitted" if entry.kind == "recipe" else score)
        print(f"[{at + 1}/{len(NAMES)}] {entry.name}: {said}", flush=True)
    print(f"Explaining {run.winner.name}", flush=True)


def _table(run: "Study") -> str:
    from damwatch.study.results import scores

    rows = [["RMSE", "training", "validation", "test"]]
    for name, entry in run.entries.items():
        found = scores(run, entry)
        own = (found[f"{period}_rmse"] for period in ("train", "validation", "test"))
        rows.append([name, *(f"{score:.3g}".replace("nan", "-") for score in own)])
    return columns(rows)
