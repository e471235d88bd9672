"""The command `jobdeck worker`."""

from pathlib import Path

import click

from portal.cli.options import heartbeat_option
from portal.cli.preconditions import require_site, start_django


@click.command()
@heartbeat_option
def worker(heartbeat: Path | None) -> None:
    """Poll a site's clusters, and carry out what its users ask for."""
    require_site()
    start_django()
    from portal.processes import site_processes

    site_processes.worker(heartbeat)
