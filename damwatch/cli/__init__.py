"""The command line. A command imports what is heavy within itself, so that the rest start fast."""

import io
import logging
import os
import sqlite3
import sys

import typer

from damwatch.cli import (
    alarms,
    analysis,
    backtest,
    backup,
    demo,
    formulas,
    handling,
    init,
    intake,
    mending,
    models,
    predict,
    record,
    report,
    service,
    settings,
    status,
    study,
    training,
    users,
)
from damwatch.daemon import systemd
from damwatch.records import UserError

app = typer.Typer(
    help="Watch a dam's instruments, and raise an alarm when one departs from its model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would show local variables, and so secrets
    rich_markup_mode=None,
)
# Each module has a Typer of its own. `--help` lists their commands in this order.
for module in (
    *(demo, backtest, study),
    *(init, service, users, intake, training, models),
    *(status, alarms, handling, report, analysis, predict),
    *(mending, record, formulas, settings, backup),
):
    app.add_typer(module.commands)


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
