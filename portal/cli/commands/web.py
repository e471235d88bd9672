"""The command `jobdeck web`."""

import click

from portal.cli.options import port_option
from portal.cli.preconditions import require_site, start_django


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@port_option
@click.option("--processes", type=click.IntRange(1), default=2, show_default=True)
def web(host: str, port: int, processes: int) -> None:
    """Serve a site's pages and API."""
    require_site()
    start_django()
    from portal.processes import site_processes

    site_processes.web(host, port, processes)
