"""Lets a job wait for the success or the failure of an array, judged by all its tasks.

The server judges an array by the task that ends last, and no job can wait for a single task. So
the job reads the array's tasks before its first command, and ends there if it is not to run.
"""

import re
import shlex
from collections.abc import Iterable

from scheduler.adapters.pbs.ids import is_id, read_id
from scheduler.adapters.pbs.jobs import ONLY_TASKS
from scheduler.adapters.pbs.script import FIND_PROGRAMS
from scheduler.adapters.shared.capabilities.shells import as_one_line
from scheduler.model.dependencies import After, Dependency
from scheduler.model.requests import PRIVATE_NAME

NOT_MET = 197  # the exit code of a job that has found that it is not to run
USUAL_HISTORY_SECONDS = 14 * 86400  # for a server that does not name its job_history_duration

_WAITS_FOR_ARRAY = re.compile(r"depend=\S*\[\]")
# This prints how many tasks succeeded, how many ran, and how many there were to be. Only a task
# that ran has array_index, which comes after its Exit_status.
_COUNT_TASKS = rf"""
$2 ~ /^[0-9]+\[[0-9]+\]/ {{ listed++; status = "" }}
$2 == "Exit_status" {{ status = $3; gsub(/[^0-9]/, "", status) }}
$2 == "array_index" {{ ran++; if (status == "0") good++ }}
$2 == "{ONLY_TASKS}" && !chosen {{
    for (at = split($4, parts, "+"); at > 0; at--) {{
        count = split(parts[at], range, /[-:]/)
        chosen += count == 1 ? 1 : int((range[2] - range[1]) / (count == 3 ? range[3] : 1)) + 1
    }}
}}
END {{ print good + 0, ran + 0, chosen ? chosen : listed + 0 }}
"""
# A task without a record was stopped while it waited, unless the server's history is too short to
# tell. The tasks of a job that is itself an array share one answer, to spare the server.
_CHECK = rf"""
{FIND_PROGRAMS}
installed=$(sed -n s/^PBS_EXEC=//p "${{PBS_CONF_FILE:-/etc/pbs.conf}}" 2>/dev/null)
export TZ=UTC LC_ALL=C PATH=${{installed:+$installed/bin:}}$PATH
history_reaches() {{
    began=$(awk -F'"' '$2 == "stime" {{ print $4; exit }}' <<<"$1")
    kept=$(qstat -B -f | awk -F' = |:' '/job_history_duration/ {{ print $2*3600 + $3*60 + $4 }}')
    (( $(date +%s) - $(date -d "${{began:-now}}" +%s) < ${{kept:-{USUAL_HISTORY_SECONDS}}} ))
}}
outcome_of() {{
    listing=$(qstat -x -f -F json -t "$1") || return
    read -r good ran all < <(awk -F'"' {shlex.quote(_COUNT_TASKS)} <<<"$listing")
    (( all )) || return
    if (( good < ran )) || {{ (( ran < all )) && history_reaches "$listing"; }}
    then echo failure
    else echo success
    fi
}}
check() {{
    shared=$PBS_O_WORKDIR/{PRIVATE_NAME}/${{PBS_JOBID%%[!0-9]*}}-after-${{2%%[!0-9]*}}
    outcome=$(cat "$shared" 2>/dev/null)
    if [ -z "$outcome" ]; then
        outcome=$(outcome_of "$2")
        [ -z "$PBS_ARRAY_INDEX" ] || {{ echo "$outcome" >"$shared"; }} 2>/dev/null
    fi
    case $outcome in
    "$1") ;;
    "") echo "Jobdeck could not read how the tasks of $2 ended, so this job runs." >&2 ;;
    success) echo "This job does not run, because no task of $2 has failed." >&2; exit 1 ;;
    *) echo "This job does not run, because not all tasks of $2 succeeded." >&2; exit 1 ;;
    esac
}}
"""


def needs_check(dependency: Dependency) -> bool:
    is_array = is_id(dependency.id) and read_id(dependency.id).is_array
    return is_array and dependency.after in (After.SUCCESS, After.FAILURE)


def for_server(dependency: Dependency) -> Dependency:
    """Return what to ask of the server for a job that checks the array itself.

    With afternotok, the server would remove the job if only an earlier task had failed.
    """
    if needs_check(dependency) and dependency.after is After.FAILURE:
        return Dependency(After.END, dependency.id)
    return dependency


def check_command(dependencies: Iterable[Dependency]) -> str:
    """Return a command for any shell that ends the job unless these arrays ended as it needs."""
    checks = [shlex.join(("check", e.after, e.id)) for e in dependencies if needs_check(e)]
    if not checks:
        return ""
    line = as_one_line("\n".join((_CHECK, *checks))).removeprefix("exec ")
    return f"{line} || exit {NOT_MET}"


def is_checked_by(submit_arguments: str) -> bool:
    """Tell whether a job with these arguments of qsub waited for an array."""
    return _WAITS_FOR_ARRAY.search(submit_arguments) is not None
