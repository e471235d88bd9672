"""The command `jobdeck same-person`."""

import sys

import click

from portal import startup
from portal.cli.options import config_option, data_dir_option
from portal.cli.preconditions import require_site, start_django
from scheduler.model.errors import Refused


@click.command()
@data_dir_option
@config_option
@click.argument("names", nargs=-1)
@click.option("--earlier", is_flag=True, help="Go on to the user who was retired before that one.")
@click.option("--new-sign-in", is_flag=True, help="Accept another account at the OpenID provider.")
def same_person(names: tuple[str, ...], earlier: bool, new_sign_in: bool) -> None:
    """Give retired users their jobs, tokens and history back.

    A user is retired when their account seems to be another person's, as after a change of uid.
    Without NAMES, this lists the retired users.
    """
    if new_sign_in and (earlier or not names):
        raise click.UsageError("--new-sign-in needs names, and does not go with --earlier.")
    require_site()
    start_django()
    startup.migrate()
    from portal.accounts.same_person import expect_new_sign_in, reinstate, retirements

    if not names:
        click.echo("\n".join(retirements()) or "No user has been retired.")
    all_ok = True
    for name in names:
        try:
            click.echo(
                expect_new_sign_in(name) if new_sign_in else reinstate(name, earlier=earlier)
            )
        except Refused as problem:
            click.echo(f"Error: {problem}", err=True)
            all_ok = False
    sys.exit(0 if all_ok else 1)
