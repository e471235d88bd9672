"""Defines the module names, options and exit code that the queue and its callers share."""

import sys

MODULE = "scheduler.runner"
SUPERVISOR_MODULE = "scheduler.runner.supervisor"
SRUN_MODULE = "scheduler.runner.srun"
RESIDENT_MODULE = "scheduler.runner.resident"

# These commands are safe to repeat, so the resident process may answer them.
REPEATABLE = {"list", "past", "details", "origin", "processes", "node", "outlook", "usage"}

# The exit code of a command that changed nothing, and says why on its error stream.
REFUSED = 65

# The reason that is shown for a job that was waiting when a backup of the queue was made.
HELD_AFTER_RESTORE = "Restored from a backup, and may have run already"

# `submit` and `try` have these options, which sbatch lacks. They come before sbatch's, and may be
# repeated.
ALSO_AFTER = "--also-after="  # It is like --dependency, but adds to the script's dependencies.
# Only these tasks of the array run. They see the variables that the whole array would have.
ONLY_TASKS = "--only-tasks="
SCRIPT_ARGUMENT = "--script-argument="


def python_module(module: str) -> tuple[str, ...]:
    """Return the command that runs a module with this process's Python."""
    # -E and -P keep the user's PYTHONPATH and the job's own files out of the runner's imports.
    return (sys.executable, "-E", "-P", "-m", module)
