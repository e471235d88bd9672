"""The command `jobdeck manage`."""

import click

from portal import startup


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's management commands."""
    startup.manage(["jobdeck manage", *arguments])
