"""Asks the module system itself which modules it does not find, in a shell that is then discarded.

No list can tell that. Hidden modules, aliases and partial versions load without being listed, and
any module may load others that reveal more.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from shlex import join

from scheduler.model.commands import Command, Run
from scheduler.software.modules import FIND_PROGRAM

TRIAL_SECONDS = 5
_MARK = "jobdeck-missing:"

# The trial ends at any other failure, because what follows it is then not known. Only the text of
# an error tells that Environment Modules 3 has failed.
_FUNCTIONS = rf"""{FIND_PROGRAM}
[[ $system ]] || exit 0
export LC_ALL=C
exec 3>&1 >/dev/null 2>&1
ask() {{
    local both
    both=$({{ code=$("$program" bash "$@"); printf '\037%s\037%s' $? "$code"; }} 2>&1 3>&-)
    complaint=${{both%%$'\037'*}} both=${{both#*$'\037'}}
    status=${{both%%$'\037'*}} code=${{both#*$'\037'}}
}}
apply() {{ [[ $status == 0 && $complaint != *ERROR* ]] && eval "$code" 3>&- || exit 0; }}
follow() {{ ask "$@"; apply; }}
try() {{
    if [[ $system == Lmod ]]; then
        # A load that fails would make Lmod search every module, to word its complaint.
        ask is-avail "$2"
        [[ $code == *false && -z $complaint ]] || {{ [[ $3 ]] || follow load "$2"; return; }}
    else
        ask load "$2"
        [[ $complaint == *"Unable to locate a modulefile for '$2'"* ]] || {{ apply; return; }}
    fi
    echo "{_MARK}$1" >&3
}}
"""


@dataclass(frozen=True)
class TrialStep:
    """The arguments of a `module` command or, if `is_in_doubt`, the name of one module to load."""

    arguments: tuple[str, ...]
    is_in_doubt: bool = False


def find_missing(run: Run, steps: Sequence[TrialStep]) -> list[int]:
    """Take the steps in order, and return the indices of those whose module is not found."""
    lines = [
        join(["try", str(index), *step.arguments, "last" if index == len(steps) - 1 else ""])
        if step.is_in_doubt
        else join(["follow", *step.arguments])
        for index, step in enumerate(steps)
    ]
    script = _FUNCTIONS + "\n".join(lines)
    reply = run(Command(("bash", "-c", script), timeout_seconds=TRIAL_SECONDS))
    marked = (line for line in reply.text.splitlines() if line.startswith(_MARK))
    return [int(line.removeprefix(_MARK)) for line in marked]
