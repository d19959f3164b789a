"""The demonstration."""

import signal
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def demo(
    once: Annotated[bool, typer.Option("--once", help="Stop after the first alarm.")] = False,
) -> None:
    """Watch a simulated dam, and see an alarm. It needs no broker, settings or data."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its folder is removed
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="damwatch-") as folder:
        from damwatch.demo.run import Demo

        Demo(Path(folder), once).run()
