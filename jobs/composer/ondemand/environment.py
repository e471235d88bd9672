"""The submit arguments that stand for Job Composer's “Copy environment” box on each scheduler."""

from typing import NamedTuple


class Arguments(NamedTuple):
    ticked: tuple[str, ...] = ()
    unticked: tuple[str, ...] = ()


BY_SCHEDULER = {
    "slurm": Arguments(("--export=ALL",), ("--export=NONE",)),
    "lsf": Arguments(("-env", "all"), ("-env", "none")),
    "htcondor": Arguments(("-append", "getenv=true")),  # HTCondor's own default is false.
    **dict.fromkeys(("torque", "moab", "pbspro", "gridengine"), Arguments(("-V",))),
}


def arguments_for(scheduler: str, *, is_copied: bool) -> tuple[str, ...]:
    known = BY_SCHEDULER.get(scheduler, Arguments())
    return known.ticked if is_copied else known.unticked


def translated(arguments: tuple[str, ...], scheduler: str) -> tuple[str, ...]:
    """Return the arguments that mean the same on `scheduler`. A user's own stay as they are."""
    for known in BY_SCHEDULER.values():
        if arguments and arguments in known:
            return arguments_for(scheduler, is_copied=arguments == known.ticked)
    return arguments
