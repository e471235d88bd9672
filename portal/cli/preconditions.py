"""The checks that commands make before they begin their work."""

import os

import click

from portal import startup


def start_django() -> None:
    """Set Django up, and stop with a message if the configuration is wrong."""
    startup.set_up_django()
    from portal.settings.checks import check_configuration

    if problems := check_configuration():
        raise click.ClickException("\n".join(problem.msg for problem in problems))


def require_site() -> None:
    if not os.environ.get("JOBDECK_URL"):
        raise click.ClickException(
            "This command is for a site, and JOBDECK_URL is not set. "
            "For a portal of your own, use jobdeck serve."
        )
