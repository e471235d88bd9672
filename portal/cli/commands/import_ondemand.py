"""The command `jobdeck import-ondemand`."""

from pathlib import Path

import click


@click.command()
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
