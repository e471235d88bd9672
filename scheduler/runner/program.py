"""How the runner is called, and what its commands answer."""

import sys

MODULE = "scheduler.runner"
SUPERVISOR_MODULE = "scheduler.runner.supervisor"
SRUN_MODULE = "scheduler.runner.srun"

# The exit code of a command that changed nothing, and says why on its error stream.
REFUSED = 65

# The reason of a job that was waiting when a backup of the queue was made.
HELD_AFTER_RESTORE = "Restored from a backup, and may have run already"

# Options of `submit` and `try` that sbatch lacks. They come first, and may be repeated.
ALSO_AFTER = "--also-after="  # as --dependency, but it adds to the script's
ONLY_TASKS = "--only-tasks="  # of the array; they see the variables that the whole would have
SCRIPT_ARGUMENT = "--script-argument="


def python_module(module: str) -> tuple[str, ...]:
    # -E and -P keep the user's PYTHONPATH and the job's own files out of the runner's imports.
    return (sys.executable, "-E", "-P", "-m", module)
