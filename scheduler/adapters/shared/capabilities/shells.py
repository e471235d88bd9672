"""The scripts that open a login shell or `top` on a compute node, and how they get there."""

import base64
import shlex
from collections.abc import Mapping
from dataclasses import replace

from scheduler.adapters.base import Adapter
from scheduler.adapters.shared.capabilities.processes import FIND_MARKED
from scheduler.model.commands import SSH_WITH_TERMINAL, Command
from scheduler.model.errors import NotFound, Refused
from scheduler.model.records import JobRecord
from scheduler.model.states import State
from scheduler.notation import login_shell

# Most ways to a node carry TERM, but not this. Jobdeck's terminal always has true colour.
TRUE_COLOUR = "COLORTERM=truecolor"
# This stands for the user's shell in a script.
USERS_SHELL = '"${SHELL:-/bin/bash}"'

_TOP_MARK = "JOBDECK_TOP=1"
# top takes a fixed list of at most 20 processes. So it is started again when the job has a new one
# that lives through two scans, and shows all the user's processes if there are more.
_TOP = f"""
scan() {{ {FIND_MARKED}
    mapfile -t files < <(grep -LszxF -e {_TOP_MARK} -- "${{files[@]}}" /dev/stdin </dev/null)
    pids=()
    for file in "${{files[@]}}"; do
        [[ $file =~ ^/proc/([0-9]+) ]] && pids+=(${{BASH_REMATCH[1]}})
    done
}}
has_new_process() {{
    for pid in "${{pids[@]}}"; do
        [[ $before == *" $pid "* && $shown != *" $pid "* ]] && return
    done
    false
}}
type top >/dev/null || exit
exec 4<&0 5>&1
scan "$@"
(( ${{#pids[@]}} )) || exec top -c -u "$UID"
while (( ${{#pids[@]}} )); do
    (( ${{#pids[@]}} <= 20 )) || exec top -c -u "$UID"
    shown=" ${{pids[*]}} "
    # The pipe gives top's id, and closes when top ends.
    exec 3< <(echo $BASHPID; IFS=,; exec top -c -p "${{pids[*]}}" 6>&1 <&4 >&5)
    read -u 3 top
    while :; do
        read -u 3 -t 2
        (( $? > 128 )) || exit 0
        before=" ${{pids[*]}} "
        scan "$@"
        (( ${{#pids[@]}} )) && ! has_new_process || break
    done
    kill "$top"
    read -u 3
done
echo "The job has no more processes on this node."
"""
# Once the shell has opened, the terminal is raw, and Ctrl-C is no longer a signal here.
_STOP_ON_HANG_UP = """
trap 'kill -KILL $!; eval "$0" &>/dev/null; exit 130' HUP INT TERM
"$@" <&0 &
wait $! 2>/dev/null
"""


def require_running(job: JobRecord) -> None:
    if job.state is State.SUSPENDED:
        raise Refused(f"Job {job.id} is suspended. Resume it first.")
    if job.is_range:
        raise Refused(f"{job.id} stands for several tasks. Choose one that is running.")
    if job.state is not State.RUNNING:
        raise not_running(job)


def not_running(job: JobRecord) -> NotFound:
    return NotFound(f"Job {job.id} is not running.")


def shell_script(directory: str | None) -> str:
    """Return a bash script that becomes the user's login shell, in this directory if it can.

    Otherwise the shell starts where the script does.
    """
    start = f"export {TRUE_COLOUR}; {login_shell.START_HERE}"
    if not directory:
        return start
    missing = shlex.quote(f"This node cannot enter {directory}.")
    return f"cd -- {shlex.quote(directory)} 2>/dev/null || echo {missing}; {start}"


def top_script(marks: Mapping[str, str], *expanded: str) -> str:
    """Return a bash script that shows `top` of the processes that have all these variables.

    `expanded` names variables whose values are known only on the node.
    """
    fixed = (f"{name}={value}" for name, value in marks.items())
    command = shlex.join(("exec", "env", _TOP_MARK, "bash", "-c", _TOP, "top", *fixed))
    return " ".join([command, *(f'"{name}=${name}"' for name in expanded)])


def as_one_line(script: str) -> str:
    """Return a line that runs a bash script, whichever shell reads the line.

    The script is encoded, because csh and the schedulers each treat quotes and line ends their way.
    """
    encoded = base64.b64encode(script.encode(errors="surrogateescape")).decode()
    return f"""exec bash -c 'eval "$(echo {encoded} | base64 -d)"'"""


def stopped_on_hang_up(client: Command, stop: Command) -> Command:
    """Wrap a client that would leave its job waiting after a hang-up, so that `stop` runs then."""
    return replace(
        client, argv=("bash", "-c", _STOP_ON_HANG_UP, shlex.join(stop.argv), *client.argv)
    )


def over_ssh(adapter: Adapter, node: str, script: str) -> Command:
    """Return a command that runs a script on a node with a terminal, and says what it waits for."""
    ssh = (*SSH_WITH_TERMINAL, node, as_one_line(script))
    argv = ("bash", "-c", 'echo "Connecting to $0 by SSH."; exec "$@"', node, *ssh)
    return replace(adapter.command("ssh"), argv=argv)
