"""The command `jobdeck import-ondemand`."""

from pathlib import Path

import click


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.argument("templates", required=False, type=click.Path(file_okay=False, path_type=Path))
def import_ondemand(source: Path, templates: Path | None) -> None:
    """Import Open OnDemand's clusters or apps.

    With SOURCE alone, print a configuration for the clusters. SOURCE is OnDemand's clusters.d
    directory, or one file. What cannot be carried over is listed on standard error.

    With TEMPLATES, write a template there for each Batch Connect app, and list what is left to do.
    SOURCE is an app's directory, or a directory of apps.
    """
    if templates is None:
        _print_clusters(source)
    else:
        _import_apps(source, templates)


def _print_clusters(clusters_d: Path) -> None:
    from jobs.clusters.ondemand.conversion import convert

    toml, notes = convert(clusters_d)
    click.echo(toml.encode(), nl=False)  # TOML is UTF-8, whatever the locale
    for note in notes:
        click.echo(note, err=True)
    if not toml:
        raise click.ClickException(
            f"{clusters_d} has no cluster that Jobdeck can use. "
            "To import apps, also name the directory for their templates."
        )


def _import_apps(source: Path, templates: Path) -> None:
    from jobs.interactive.ondemand.importing import import_apps
    from scheduler.model.errors import ClusterError

    outcomes = []
    try:
        for outcome in import_apps(source, templates):
            outcomes.append(outcome)
            click.echo("\n".join([*outcome.lines(), ""]).encode())
    except (ClusterError, OSError) as problem:
        raise click.ClickException(str(problem)) from None
    if not outcomes:
        raise click.ClickException(f"{source} has no Batch Connect app, which has a form.yml.")
    if failed := sum(bool(each.problem) for each in outcomes):
        raise click.ClickException(f"{failed} of {len(outcomes)} could not be imported.")
