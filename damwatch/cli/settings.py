"""Commands that carry the store over to settings that change what its readings mean."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from damwatch.cli.options import DEFAULT_CONFIG, Config, Reason, Yes, opened
from damwatch.records import UserError
from damwatch.store import folder

if TYPE_CHECKING:
    from damwatch.config import Settings
    from damwatch.desk.acts import Desk

commands = typer.Typer()


@contextmanager
def _alone(config: Path) -> Iterator[tuple["Settings", "Desk"]]:
    """A daemon or a training would go on under the old settings."""
    with opened(config, guarded=False) as (settings, desk), ExitStack() as locks:
        for job in "daemon", "scoring", "training":
            if not locks.enter_context(folder.lock(settings.site.state_dir, job)):
                raise UserError(
                    f"damwatch is running on {settings.site.state_dir}: stop it, run this command"
                    " again, and then start it"
                )
        yield settings, desk


@commands.command()
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD", help="An instrument or a channel.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Its name in the settings now.")],
    reason: Reason,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Give an instrument or a channel a new name.

    Its readings, models and alarms move to that name. Put the new name in the settings first, and
    stop the daemon.
    """
    from damwatch.desk import renaming, settings_guard

    with _alone(config) as (settings, desk):
        kinds = renaming.rename(settings, desk.store, old, new, reason, who=desk.who, now=desk.now)
        print(f"The {' and the '.join(kinds)} {old} {'are' if kinds[1:] else 'is'} now {new}.")
        try:
            settings_guard.verify(settings, desk.store)
        except settings_guard.Undecided as refusal:
            print(f"There is more to decide: {refusal}")


@commands.command("accept-settings")
def accept_settings(reason: Reason, yes: Yes = False, config: Config = DEFAULT_CONFIG) -> None:
    """Apply changed settings to the stored readings.

    This is for the changes that `check` refuses, such as a new sign. It fits the models again, and
    judges the record again. Stop the daemon first.
    """
    from damwatch.desk import settings_guard
    from damwatch.desk.acts import stated
    from damwatch.desk.eased import eased
    from damwatch.desk.settings_advice import open_alarms, summary
    from damwatch.judging import catch_up, derived, would_end
    from damwatch.training.carry_over import carry_over
    from damwatch.training.registry import Registry

    reason = stated(reason)
    with _alone(config) as (settings, desk), desk.store.transaction():
        store, losses = desk.store, False
        if not (changes := settings_guard.changes(settings, store)):
            print("The settings have not changed.")
            return
        for change in changes:
            print(f"{change.subject}: {summary(change)}.", flush=True)
            if change.part == "instrument" and change.before and change.after:
                store.scale_offsets(change.name, change.ratio)
        settings_guard.adopt(settings, store, desk.who, desk.now, reason=reason)
        derived.update(store, settings.dam, desk.now)  # the refits read the loads
        line = store.revision()
        registry = Registry(settings, store, desk.who, time.time)
        for text, lost in carry_over(registry, changes, reason):
            print(text, flush=True)
            losses |= lost
        orphans = [a for change in changes if not change.after for a in open_alarms(store, change)]
        for each in eased(store, [*orphans, *would_end(settings.dam, store)]):
            print(each.warning)
            each.record(store, line, who=desk.who, now=desk.now)
            losses = True
        if losses and not yes and not (sys.stdin.isatty() and typer.confirm("Go on?")):
            raise UserError("nothing was changed; if that is right, add --yes")
    catch_up(settings)
    print("The settings are accepted, and the record is judged under them.")
