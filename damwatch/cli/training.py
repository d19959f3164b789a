"""Commands that fit models."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.cli.amending import amend
from damwatch.cli.options import (
    DEFAULT_CONFIG,
    Config,
    Name,
    Reason,
    Yes,
    moment,
    opened,
    progress,
    who,
)
from damwatch.records import UserError, iso
from damwatch.store import Store, folder

if TYPE_CHECKING:
    from damwatch.training.registry import Registry

commands = typer.Typer()

Names = Annotated[list[str] | None, typer.Argument(metavar="[INSTRUMENT]...", help="Default: all.")]


@contextmanager
def _registry(
    config: Path, names: list[str] | None, by: str
) -> Iterator[tuple["Registry", list[str]]]:
    from damwatch.desk.acts import known

    with opened(config) as (settings, _):
        names = [known(settings.dam, name) for name in dict.fromkeys(names or settings.instruments)]
    from damwatch.judging import catch_up
    from damwatch.training.registry import Registry

    catch_up(settings)
    state_dir = settings.site.state_dir
    with folder.lock(state_dir, "training", wait=True), Store(state_dir) as store:
        try:
            yield Registry(settings, store, by, time.time), names
        finally:
            catch_up(settings)  # a first model judges the whole record


@commands.command()
def train(
    names: Names = None,
    config: Config = DEFAULT_CONFIG,
    scheduled: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Train each instrument's model.

    The first model is used at once. A later one replaces the active model only if it predicts
    at least as well.
    """
    said = {
        "first": "first model {}",
        "promoted": "{} is now active",
        "rejected": "{} is not used",
        "waiting": "waiting for a model",
        "failed": "training failed",
    }
    failed = []
    with _registry(config, names, "schedule" if scheduled else who()) as (registry, names):
        for _, outcome in zip(progress(names, "Training"), registry.train(names), strict=True):
            what = said[outcome.result].format(outcome.model and outcome.model.version)
            print(f"{outcome.instrument}: {what}: {outcome.reason}", flush=True)
            if outcome.result == "failed":
                failed.append(outcome)
    if failed:
        others = f" and {len(failed) - 1} more" * (len(failed) > 1)
        raise UserError(f"training failed for {failed[0].instrument}{others}: {failed[0].reason}")


@commands.command()
def rebaseline(
    name: Name,
    reason: Reason,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="When it moved. Default: its alarm's start.")
    ] = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Accept an instrument's movement as the new normal.

    It fits a new baseline model, ends the alarm, and measures drift from here on.
    """
    from damwatch.desk.acts import stated

    reason = stated(reason)
    with _registry(config, [name], who()) as (registry, _):
        settings = registry.settings
        start = moment("--since", since, settings.site.timezone) if since else None
        model = registry.rebaseline(name, reason, start)
    print(f"{name}: {model.version} is the baseline, and the active model.")
    moved_at, size = model.record.shifts[-1]
    if size:
        unit = settings.instruments[name].unit
        print(f"It accepts a movement of {size:+.3g} {unit} since {iso(moved_at)[:10]}.")


@commands.command()
def refit(
    names: Names = None,
    reason: Reason = "the record was mended",
    yes: Yes = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Fit models again after the record was mended.

    Each keeps its training period, so a later movement stays in alarm.
    """
    from damwatch.desk import mending
    from damwatch.training.history import TooLittleHistory
    from damwatch.training.outdated import outdated_versions

    failures = []
    with _registry(config, names, who()) as (registry, names):
        outdated = outdated_versions(registry.settings.dam, registry.store)
        names = [name for name in names if name in outdated]
        for name in names:
            versions = {}
            try:
                for old in progress(list(outdated[name]), f"Refitting {name}"):
                    model, remark = registry.refit(name, old)
                    versions[old] = model.version
                    print(f"{name}: {model.version} is {old} fitted again{remark}.", flush=True)
            except TooLittleHistory as lack:
                failures.append(f"{lack}{registry.exclusion_note(name)}")
            else:
                act = partial(
                    mending.refit,
                    name=name,
                    versions=versions,
                    as_of=registry.started,
                    reason=reason,
                )
                amend(config, yes, act)
    if failures:
        raise UserError("; ".join(failures))
    if not names:
        print("No model has trained on values that have since changed.")


@commands.command()
def drill(names: Names = None, config: Config = DEFAULT_CONFIG) -> None:
    """Find the smallest movements that would be caught.

    It adds made-up steps and drifts to a copy of each instrument's record, and says how soon each
    is seen.
    """
    from damwatch.training.history import TooLittleHistory

    with _registry(config, names, who()) as (registry, names):
        for name in progress(names, "Drilling"):
            try:
                print(registry.drill(name).told(registry.settings.instruments[name].unit))
            except TooLittleHistory:
                print(f"{name}: too little history; a drill needs a year and a half")
