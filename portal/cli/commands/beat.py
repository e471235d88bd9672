"""The command `jobdeck beat`."""

from pathlib import Path

import click

from portal.cli.options import heartbeat_option
from portal.cli.preconditions import require_site, start_django


@click.command()
@heartbeat_option
def beat(heartbeat: Path | None) -> None:
    """Start a site's periodic work. Run one."""
    require_site()
    start_django()
    from portal.processes import site_processes

    site_processes.beat(heartbeat)
