"""The `jobdeck` command, which gathers the subcommands in `commands/`."""

import click

from portal.cli.commands.authority import authority
from portal.cli.commands.beat import beat
from portal.cli.commands.check import check
from portal.cli.commands.import_ondemand import import_ondemand
from portal.cli.commands.manage import manage
from portal.cli.commands.restored import restored
from portal.cli.commands.same_person import same_person
from portal.cli.commands.serve import serve
from portal.cli.commands.token import token
from portal.cli.commands.web import web
from portal.cli.commands.worker import worker
from scheduler.model.errors import ClusterError

COMMANDS = [
    serve,
    token,
    check,
    restored,
    same_person,
    authority,
    import_ondemand,
    web,
    worker,
    beat,
    manage,
]


class _Commands(click.Group):
    """A group of commands that shows a cluster's error as a message, without a traceback."""

    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except ClusterError as problem:
            raise click.ClickException(str(problem)) from None


@click.group(cls=_Commands, commands=COMMANDS)
@click.version_option(package_name="jobdeck")
def main() -> None:
    """A web portal for batch clusters."""
