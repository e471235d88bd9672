"""Keeps a user's profile from sending a site's commands to a schedd that is not polled."""

from dataclasses import replace

from scheduler.adapters.base import Installation
from scheduler.model.commands import Command

_SETTINGS = ("SCHEDD_HOST", "SCHEDD_NAME", "SCHEDD_ADDRESS_FILE", "COLLECTOR_HOST", "CONDOR_HOST")
CHOOSING_A_SCHEDD = tuple(
    prefix + name for prefix in ("_CONDOR_", "_condor_") for name in _SETTINGS
)


def for_polled_schedd(command: Command, installation: Installation) -> Command:
    """Return the command without the variables by which a profile chooses a schedd, on a site.

    Each schedd numbers its own jobs, so an id from another would name somebody else's job. A
    variable that the cluster's configuration sets is meant, and is kept.
    """
    if not installation.is_shared:
        return command
    unset = [f"-u{name}" for name in CHOOSING_A_SCHEDD if name not in installation.env]
    return replace(command, argv=("env", *unset, *command.argv))
