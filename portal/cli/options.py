"""The options that several commands share."""

import os
from pathlib import Path

import click


def _as_setting(context: click.Context, option: click.Parameter, value: Path | None) -> None:
    """Copy the option's value into the environment variable from which the settings read it."""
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
