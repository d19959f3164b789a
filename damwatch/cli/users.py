"""The command that makes a user's key."""

from typing import Annotated

import typer

from damwatch.records import UserError

commands = typer.Typer()


@commands.command()
def user(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As the audit trail will show it.")],
    reader: Annotated[bool, typer.Option("--reader", help="A user who may only read.")] = False,
) -> None:
    """Make a key for the page and the API. It also prints the line for the settings."""
    from damwatch.config import web

    try:
        web.user_name(name)
    except ValueError as error:
        raise UserError(str(error)) from None
    key, table = web.new_key(), "readers" if reader else "users"
    print(f"The key of {name} is shown this once, and kept nowhere:\n\n    {key}\n")
    print(f"Put this line under [web.{table}] in the settings, adding that heading if need be.")
    print("Then reload or restart the daemon.\n")
    print(f'    "{name}" = "{web.digest(key)}"')
