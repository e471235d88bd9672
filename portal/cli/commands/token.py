"""The command `jobdeck token`."""

import click

from portal import startup
from portal.cli.options import config_option, data_dir_option
from portal.cli.preconditions import start_django


@click.command()
@data_dir_option
@config_option
@click.option("--user", "name", metavar="NAME", help="Whose token it is.")
def token(name: str | None) -> None:
    """Print a new API token."""
    start_django()
    startup.migrate()
    from portal.accounts import tokens

    click.echo(tokens.create_from_command_line(name))
