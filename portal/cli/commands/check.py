"""The command `jobdeck check`."""

import sys

import click

from portal.cli.options import config_option, data_dir_option
from portal.cli.preconditions import start_django


@click.command()
@data_dir_option
@config_option
@click.option("--user", "name", metavar="NAME", help="On a site: try this user's login too.")
def check(name: str | None) -> None:
    """Try every cluster and say what is wrong."""
    start_django()
    from portal.diagnostics import site_check

    all_ok = True
    for title, findings in site_check.sections(name):
        click.secho(title, bold=True)
        for finding in findings:
            mark = click.style("ok  ", "green") if finding.ok else click.style("FAIL", "red")
            if finding.is_skipped:
                mark = click.style("skip", "yellow")
            lines = f"{finding.message}\n{finding.advice}".strip().splitlines()
            click.echo(f"  {mark} {finding.step}: " + "\n       ".join(map(str.strip, lines)))
            all_ok &= finding.ok
    sys.exit(0 if all_ok else 1)
