"""The command `jobdeck restored`."""

import click

from portal import startup
from portal.cli.options import data_dir_option


@click.command()
@data_dir_option
def restored() -> None:
    """Tell Jobdeck that its data was restored from a backup or a snapshot."""
    startup.set_up_django()
    startup.migrate()
    from portal import restores

    click.echo(restores.declare())
