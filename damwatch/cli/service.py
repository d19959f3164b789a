"""Commands that set up and run the service."""

import typer

from damwatch.cli.options import DEFAULT_CONFIG, Config

commands = typer.Typer()


@commands.command()
def check(config: Config = DEFAULT_CONFIG) -> None:
    """Validate the settings, and list every mistake."""
    from damwatch.config import load

    settings = load(config)
    print(f"{config} is valid: {settings.site.name}, {len(settings.instruments)} instrument(s).")
