"""The command `jobdeck serve`."""

import os

import click

from portal.cli.options import config_option, data_dir_option, port_option
from portal.cli.preconditions import start_django


@click.command()
@port_option
@data_dir_option
@config_option
@click.option("--ssh", metavar="[USER@]HOST", help="A cluster's login node, as for ssh.")
@click.option("--no-browser", is_flag=True, help="Only print the sign-in link.")
def serve(port: int, ssh: str | None, no_browser: bool) -> None:
    """Run a portal for yourself on this machine."""
    os.environ.pop("JOBDECK_URL", None)
    start_django()
    from portal.processes import personal

    personal.serve(port, ssh, open_browser=not no_browser)
