"""The command `jobdeck authority`."""

from contextlib import suppress

import click

from portal import startup
from portal.cli.options import data_dir_option
from portal.cli.preconditions import require_site
from portal.settings import site as sites
from scheduler.model.errors import Conflict

KEY_ON_CLUSTER = "/etc/ssh/jobdeck_authority.pub"


@click.command()
@data_dir_option
@click.option("--group", required=True, help="The Unix group of those who may use the portal.")
def authority(group: str) -> None:
    """Make a site's signing key, unless it exists, and print what the login nodes need."""
    require_site()
    startup.set_up_django()
    click.echo(_instructions(group), nl=False)


def _instructions(group: str) -> str:
    from scheduler.transports.ssh import Authority

    site = sites.current()
    sshd_lines = Authority.sshd_lines(KEY_ON_CLUSTER, group, site.addresses)
    with suppress(Conflict):
        Authority.create(site.authority_key)
    return (
        f"# The private key is {site.authority_key}. On each login node:\n"
        f"#\n"
        f"# 1. Add this line to {KEY_ON_CLUSTER}\n"
        f"{Authority(site.authority_key).public_key}\n"
        f"#\n"
        f"# 2. Add these lines at the end of /etc/ssh/sshd_config, and reload sshd\n"
        f"{sshd_lines}"
    )
