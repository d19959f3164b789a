"""The command line. A command imports what is heavy within itself, so that the rest start fast."""

import io
import logging
import os
import sqlite3
import sys

import typer

from damwatch.cli import (
    backtest,
    demo,
    desk,
    formulas,
    handling,
    init,
    intake,
    models,
    report,
    service,
    settings,
    state,
    status,
    study,
    training,
    users,
)
from damwatch.daemon import systemd
from damwatch.records import UserError

app = typer.Typer(
    help="Watch a dam's instruments, and raise an alarm when they leave the expected.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would show local variables, and so secrets
    rich_markup_mode=None,
)
# Each module has a Typer of its own, named `commands`.
app.add_typer(demo.commands)
app.add_typer(backtest.commands)
app.add_typer(study.commands)
app.add_typer(init.commands)
app.add_typer(intake.commands)
app.add_typer(service.commands)
app.add_typer(settings.commands)
app.add_typer(status.commands)
app.add_typer(formulas.commands)
app.add_typer(handling.commands)
app.add_typer(report.commands)
app.add_typer(state.commands)
app.add_typer(training.commands)
app.add_typer(models.commands)
app.add_typer(desk.commands)
app.add_typer(users.commands)


def main(arguments: list[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the locale lacks is no error
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="damwatch")
    except SystemExit as end:
        return int(end.code or 0)
    except (UserError, OSError) as error:
        return _fail(_cause(error))
    except sqlite3.DatabaseError as error:
        return _fail(f"the store cannot be used: {error}")
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{os.fsdecode(error.filename)}: {error.strerror}"
    return str(error)


def _fail(cause: str) -> int:
    print(systemd.with_priority(f"damwatch: {cause}", logging.ERROR), file=sys.stderr)
    return 1
