"""The `jobdeck` command. Django is imported only once the options have become its settings."""

import os
import sys
from pathlib import Path

import click

from portal import startup
from scheduler.model.errors import ClusterError, Refused


def _as_setting(context: click.Context, option: click.Parameter, value: Path | None) -> None:
    if value:
        os.environ[f"JOBDECK_{str(option.name).upper()}"] = str(value.expanduser().absolute())


data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_as_setting,
    expose_value=False,
    help="Where Jobdeck keeps its keys, and a personal portal its database.",
)
config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_as_setting,
    expose_value=False,
    help="The TOML file that describes the clusters.",
)
port_option = click.option("--port", type=click.IntRange(0, 65535), default=8642, show_default=True)
heartbeat_option = click.option(
    "--heartbeat",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file to touch for as long as tasks flow, for a health check.",
)


def _start() -> None:
    startup.set_up_django()
    from portal.settings.checks import check_configuration

    if problems := check_configuration():
        raise click.ClickException("\n".join(problem.msg for problem in problems))


def _require_site() -> None:
    if not os.environ.get("JOBDECK_URL"):
        raise click.ClickException(
            "This command is for a site, and JOBDECK_URL is not set. "
            "For a portal of your own, use jobdeck serve."
        )


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except ClusterError as problem:
            raise click.ClickException(str(problem)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="jobdeck")
def main() -> None:
    """A web portal for batch clusters."""


@main.command()
@port_option
@data_dir_option
@config_option
@click.option("--ssh", metavar="[USER@]HOST", help="A cluster's login node, as for ssh.")
@click.option("--no-browser", is_flag=True, help="Only print the sign-in link.")
def serve(port: int, ssh: str | None, no_browser: bool) -> None:
    """Run a portal for yourself on this machine."""
    os.environ.pop("JOBDECK_URL", None)
    _start()
    from portal.cli import serve as cli_serve

    cli_serve.serve(port, ssh, open_browser=not no_browser)


@main.command()
@data_dir_option
@config_option
@click.option("--user", "name", metavar="NAME", help="Whose token it is.")
def token(name: str | None) -> None:
    """Print a new API token."""
    _start()
    startup.migrate()
    from portal.accounts import tokens

    click.echo(tokens.create_from_command_line(name))


@main.command()
@data_dir_option
@config_option
@click.option("--user", "name", metavar="NAME", help="On a site: try this user's login too.")
def check(name: str | None) -> None:
    """Try every cluster and say what is wrong."""
    _start()
    from portal.cli import check as cli_check

    all_well = True
    for title, findings in cli_check.sections(name):
        click.secho(title, bold=True)
        for finding in findings:
            mark = click.style("ok  ", "green") if finding.ok else click.style("FAIL", "red")
            lines = f"{finding.message}\n{finding.advice}".strip().splitlines()
            click.echo(f"  {mark} {finding.step}: " + "\n       ".join(map(str.strip, lines)))
            all_well &= finding.ok
    sys.exit(0 if all_well else 1)


@main.command()
@data_dir_option
def restored() -> None:
    """Tell Jobdeck that its data was restored from a backup or a snapshot."""
    startup.set_up_django()
    startup.migrate()
    from portal import restores
    from scheduler.model.errors import Refused

    try:
        click.echo(restores.declare())
    except Refused as problem:
        raise click.ClickException(str(problem)) from None


@main.command()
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
    _require_site()
    _start()
    startup.migrate()
    from portal.accounts.same_person import expect_new_sign_in, reinstate, retirements

    if not names:
        click.echo("\n".join(retirements()) or "No user has been retired.")
    all_well = True
    for name in names:
        try:
            click.echo(
                expect_new_sign_in(name) if new_sign_in else reinstate(name, earlier=earlier)
            )
        except Refused as problem:
            click.echo(f"Error: {problem}", err=True)
            all_well = False
    sys.exit(0 if all_well else 1)


@main.command()
@data_dir_option
@click.option("--group", required=True, help="The Unix group of those who may use the portal.")
def authority(group: str) -> None:
    """Make a site's signing key, unless it exists, and print what the login nodes need."""
    _require_site()
    startup.set_up_django()
    from portal.cli.authority import instructions

    click.echo(instructions(group), nl=False)


@main.command()
@click.argument("clusters_d", type=click.Path(exists=True, path_type=Path))
def import_ondemand(clusters_d: Path) -> None:
    """Print a configuration for Open OnDemand's clusters.

    CLUSTERS_D is its clusters.d directory, or one file. What cannot be carried over is listed on
    standard error.
    """
    from jobs.clusters.ondemand.conversion import convert

    toml, notes = convert(clusters_d)
    click.echo(toml.encode(), nl=False)  # TOML is UTF-8, whatever the locale
    for note in notes:
        click.echo(note, err=True)
    if not toml:
        raise click.ClickException(f"{clusters_d} has no cluster that Jobdeck can use.")


@main.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@port_option
@click.option("--processes", type=click.IntRange(1), default=2, show_default=True)
def web(host: str, port: int, processes: int) -> None:
    """Serve a site's pages and API."""
    _require_site()
    _start()
    from portal.cli import site_processes

    site_processes.web(host, port, processes)


@main.command()
@heartbeat_option
def worker(heartbeat: Path | None) -> None:
    """Poll a site's clusters, and carry out what its users ask for."""
    _require_site()
    _start()
    from portal.cli import site_processes

    site_processes.worker(heartbeat)


@main.command()
@heartbeat_option
def beat(heartbeat: Path | None) -> None:
    """Start a site's periodic work. Run one."""
    _require_site()
    _start()
    from portal.cli import site_processes

    site_processes.beat(heartbeat)


@main.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's management commands."""
    startup.manage(["jobdeck manage", *arguments])
