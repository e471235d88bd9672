"""Lists the sbatch options that the built-in queue refuses or ignores.

An option that is named neither here nor in `request`, such as --partition, --account or --qos, has
a meaning only on a cluster, and is ignored without a warning.
"""

import re

from scheduler.runner.model.ids import parse_dependencies

# These are refused, since ignoring them would do what the author meant to prevent. Each has the
# advice to show.
REFUSED = {
    "begin": "Use --hold, and release the job when it should start.",
    "help": "Remove it.",
    "test-only": "Remove it to run the job.",
    "usage": "Remove it.",
    "version": "Remove it.",
    "wait": "Remove it.",
    "wrap": "Put the command in the script.",
}

_GPUS = "GPUs are not shared out, so the job sees any that this machine has"
IGNORED = {
    "deadline": "use --time to limit the job",
    "exclusive": "other jobs may run beside this one",
    "export": "the job gets your whole login environment, and no variable set here",
    "export-file": "the job gets your whole login environment, and no variable set here",
    "gpus": _GPUS,
    "gpus-per-node": _GPUS,
    "gpus-per-socket": _GPUS,
    "gpus-per-task": _GPUS,
    "gres": _GPUS,
    "input": "the script's standard input is empty",
    "mail-type": "no mail is sent",
    "signal": "there is no warning before the time limit",
}


def refusal(name: str, value: str) -> str | None:
    """Return why a job with this option is refused, or None if it is accepted."""
    if name in REFUSED:
        return f"The queue on this machine does not support --{name}. {REFUSED[name]}"
    if name == "nodes" and not re.fullmatch(r"0*1(-\d+)?", value):
        return f"This machine is a single node, so --nodes={value} cannot be met. Use --nodes=1."
    if name == "kill-on-invalid-dep" and value.lower() not in ("yes", "no"):
        return "--kill-on-invalid-dep must be yes or no."
    if name == "dependency":
        try:
            parse_dependencies(value)
        except ValueError as error:
            return str(error)
    return None


def warning(name: str, value: str) -> str | None:
    """Return a warning if this option is ignored or refused, and otherwise None."""
    if name in IGNORED:
        return f"--{name} has no effect on this machine: {IGNORED[name]}."
    return refusal(name, value)
