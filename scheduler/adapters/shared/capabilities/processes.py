"""Lists a job's processes on one node, by the variables that the scheduler gave them."""

from collections.abc import Mapping
from typing import NamedTuple

from scheduler.model.commands import SSH_TO_NODE, Command, Reply, Run
from scheduler.model.errors import Unreachable
from scheduler.model.reports import Process

TIMEOUT_SECONDS = 30
MAX_PROCESSES = 500
_HEADING = "jobdeck-processes"

# This sets `files` to the environ files of the processes that have all the NAME=VALUE arguments.
FIND_MARKED = """
files=(/proc/[0-9]*/environ)
for mark; do
    mapfile -t files < <(grep -lszxF -e "$mark" -- "${files[@]}" /dev/null)
done"""
# Where this script is started inside the job, it has the job's variables too. `read` leaves it
# out by the heading in its command line.
_SCRIPT = f"""{FIND_MARKED}
echo {_HEADING}
files=("${{files[@]#/proc/}}")
pids=$(IFS=,; echo "${{files[*]%/environ}}")
[ -z "$pids" ] ||
    LC_ALL=C.UTF-8 ps -ww -o pid=,ppid=,stat=,etimes=,times=,rss=,args= --sort=start_time -p "$pids"
echo {_HEADING}
"""


class MarkedJob(NamedTuple):
    """A running job's first node, and the variables by which its processes are known there."""

    node: str
    marks: Mapping[str, str]


def argv(marks: Mapping[str, str]) -> tuple[str, ...]:
    """Return a command for the node that lists the processes that have all these variables."""
    return ("bash", "-c", _SCRIPT, _HEADING, *(f"{name}={value}" for name, value in marks.items()))


def over_ssh(run: Run, node: str, marks: Mapping[str, str]) -> tuple[Process, ...]:
    """Return the processes on a node that have these variables, by SSH from the login node."""
    remote = str(Command(argv(marks)))
    return read(run(Command((*SSH_TO_NODE, node, remote), timeout_seconds=TIMEOUT_SECONDS)))


def read(reply: Reply) -> tuple[Process, ...]:
    """Return the processes in the reply to `argv`. A login's profile may print around them."""
    lines = reply.text.splitlines()
    if lines.count(_HEADING) != 2:
        raise Unreachable(f"The node could not be asked. {reply.complaint}")
    rows = (line.split(maxsplit=6) for line in lines[lines.index(_HEADING) :])
    return tuple(
        Process(
            pid=int(pid),
            parent=int(parent),
            state=state,
            age_seconds=int(age),
            cpu_seconds=int(cpu),
            memory_bytes=int(kibibytes) * 1024,
            command=command[:1000],
        )
        for pid, parent, state, age, cpu, kibibytes, command in (r for r in rows if len(r) == 7)
        if (pid + parent + age + cpu + kibibytes).isdecimal() and _HEADING not in command
    )[:MAX_PROCESSES]
