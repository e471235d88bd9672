"""Sends a signal to a job's processes by SSH, where qsig would end the job.

A node runs the script as a child of a login shell, and qsig signals them both. The shell dies of a
signal that the script has a trap for, and the node then ends the job.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from scheduler.adapters.pbs import jobs
from scheduler.adapters.pbs.control import Chosen, Listed
from scheduler.adapters.shared.capabilities.processes import FIND_MARKED, TIMEOUT_SECONDS
from scheduler.model.commands import SSH_TO_NODE, Command, Run
from scheduler.model.controls import Refusal
from scheduler.model.errors import Unreachable

FATAL_TO_LOGIN_SHELL = ("USR1", "USR2", "HUP")  # These are refused if SSH fails.
# From qsig, INT and QUIT end a Torque job on several nodes. TERM and KILL are meant to end a job.
SENT_OVER_SSH = (*FATAL_TO_LOGIN_SHELL, "INT", "QUIT")

_HEADING = "jobdeck-signal"
_SIGNALLED = re.compile(rf"^{_HEADING} (\S+)$", re.MULTILINE)
# $1 is the signal, and the jobs' ids follow. A login shell's name begins with a dash, and the job's
# own leads its session. Torque's pbs_demux carries the output of other nodes.
_SCRIPT = f"""find_marked() {{ {FIND_MARKED}
}}
echo {_HEADING}
for job in "${{@:2}}"; do
    find_marked "PBS_JOBID=$job" PBS_ENVIRONMENT=PBS_BATCH
    pids=()
    for file in "${{files[@]}}"; do
        pid=${{file//[^0-9]}}
        read -r session name _ < <(ps -o sid=,args= -p "$pid") || continue
        [[ $session = "$pid" && $name = -* || $name = *pbs_demux ]] || pids+=("$pid")
    done
    (( ${{#pids[@]}} )) || continue
    kill -s "$1" "${{pids[@]}}" 2>/dev/null
    echo "{_HEADING} $job"
done
"""


def send_over_ssh(run: Run, signal: str, chosen: Chosen) -> tuple[Chosen, dict[str, Refusal]]:
    """Signal the jobs on their first nodes. Return those that are left for qsig, and refusals.

    A job is left if the user has no process of its script there, as when it is another user's.
    """
    on_node: dict[str, dict[str, None]] = defaultdict(dict)
    for listed in chosen.values():
        for job in listed:
            on_node[_first_node(job)][job.record.id] = None
    signalled: set[str] = set()
    problems: dict[str, str] = {}
    for node, ids in on_node.items():
        if not node:
            continue
        remote = str(Command(("bash", "-c", _SCRIPT, _HEADING, signal, *ids)))
        reply = run(Command((*SSH_TO_NODE, node, remote), timeout_seconds=TIMEOUT_SECONDS))
        if _HEADING not in reply.text.splitlines():
            if signal in FATAL_TO_LOGIN_SHELL:
                problems[node] = reply.complaint
        elif reply.exit_code != 0:
            raise Unreachable(reply.complaint)
        signalled.update(_SIGNALLED.findall(reply.text))
    left, refusals = {}, {}
    for given, listed in chosen.items():
        if refusal := _refusal(signal, listed, problems):
            refusals[given] = refusal
        reached = [job for job in listed if _first_node(job) not in problems]
        if rest := [job for job in reached if job.record.id not in signalled]:
            left[given] = rest
    return left, refusals


def _first_node(job: Listed) -> str:
    return next(iter(jobs.hosts(job.attributes)), "")


def _refusal(signal: str, listed: Sequence[Listed], problems: Mapping[str, str]) -> Refusal | None:
    for job in listed:
        if (node := _first_node(job)) in problems:
            return Refusal(
                f"The signal was not sent to {job.record.id}, because {node} cannot be reached by "
                f"SSH. “qsig -s SIG{signal}” would send it, but usually ends the job. "
                f"{problems[node]}"
            )
    return None
