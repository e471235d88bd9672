"""The command `jobdeck import-ondemand`."""

from pathlib import Path

import click


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.argument("target", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--public",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="OnDemand's folder with the logo, if it is not /var/www/ood/public.",
)
def import_ondemand(source: Path, target: Path | None, public: Path | None) -> None:
    """Import Open OnDemand's clusters, apps or look.

    With SOURCE alone, print a configuration for the clusters. SOURCE is OnDemand's clusters.d
    directory, or one file. What cannot be carried over is listed on standard error.

    If SOURCE is an app's directory, or a directory of apps, write a template into TARGET for each
    Batch Connect app, and list what is left to do.

    If SOURCE is OnDemand's /etc/ood/config, write centre.toml into TARGET, with the portal's name,
    logo, colour, links, announcements and terms. What is left out is listed on standard error.
    """
    from jobs.centre.ondemand.dashboard import is_configuration

    root = source.absolute().parent if source.absolute().name == "ondemand.d" else source
    try:
        has_settings = is_configuration(root)
    except OSError:  # Either of the other imports says what cannot be read.
        has_settings = False
    if has_settings:
        _import_settings(root, target, public)
    elif target is None:
        _print_clusters(source)
    else:
        _import_apps(source, target)


def _import_settings(source: Path, target: Path | None, public: Path | None) -> None:
    from jobs.centre.ondemand.importing import import_settings
    from scheduler.model.errors import ClusterError

    if target is None:
        raise click.ClickException(
            f"To import the settings in {source}, also name the directory for centre.toml. "
            f"To print the clusters, name {source / 'clusters.d'}."
        )
    try:
        report = import_settings(source, target, public)
    except (ClusterError, OSError) as problem:
        raise click.ClickException(str(problem)) from None
    for line in report.files:
        click.echo(line.encode())
    for note in report.notes:
        click.echo(note, err=True)
    if not report.files:
        raise click.ClickException(f"{source} has no setting that Jobdeck can use.")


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
