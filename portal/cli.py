"""The `jobdeck` command. Django is imported only once the options have become its settings."""

import os
import sys
from pathlib import Path

import click

from portal import startup


def _as_setting(context: click.Context, option: click.Parameter, value: Path | None) -> None:
    if value:
        os.environ[f"JOBDECK_{str(option.name).upper()}"] = str(value.expanduser().absolute())


data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_as_setting,
    expose_value=False,
    help="Where Jobdeck keeps its database and keys.",
)
config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_as_setting,
    expose_value=False,
    help="The TOML file that describes the clusters.",
)


def _start() -> None:
    startup.set_up_django()
    from portal.checks import check_configuration

    if problems := check_configuration():
        raise click.ClickException("\n".join(problem.msg for problem in problems))


@click.group()
@click.version_option(package_name="jobdeck")
def main() -> None:
    """A web portal for batch clusters."""


@main.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8642, show_default=True)
@data_dir_option
@config_option
@click.option("--no-browser", is_flag=True, help="Only print the sign-in link.")
def serve(port: int, no_browser: bool) -> None:
    """Run a portal for yourself on this machine."""
    _start()
    from portal import personal

    personal.serve(port, open_browser=not no_browser)


@main.command()
@data_dir_option
@config_option
@click.option("--user", "name", metavar="NAME", help="Whose token it is.")
def token(name: str | None) -> None:
    """Print a new API token."""
    _start()
    startup.migrate()
    from portal.accounts import link, tokens

    user = link.personal_user()
    if name not in (None, user.username):
        raise click.ClickException(f"This portal has one user, {user.username}.")
    click.echo(tokens.create(user, name="Command line"))


@main.command()
@data_dir_option
@config_option
def check() -> None:
    """Try every cluster and say what is wrong."""
    _start()
    startup.migrate()
    from jobs.clusters import diagnosis, registry

    all_well = True
    for cluster in registry.everything():
        click.secho(f"{cluster.title} ({cluster.id})", bold=True)
        for finding in diagnosis.examine(cluster):
            mark = click.style("ok  ", "green") if finding.ok else click.style("FAIL", "red")
            click.echo(f"  {mark} {finding.step}: {finding.message}")
            if not finding.ok:
                click.echo(f"       {finding.advice}")
                all_well = False
    sys.exit(0 if all_well else 1)


@main.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's management commands."""
    startup.manage(["jobdeck manage", *arguments])
