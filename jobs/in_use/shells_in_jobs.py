"""Tells from a job's processes whether the terminals in it run anything.

The login node sees only the scheduler's command that leads to the job, which always runs.
"""

import re
from collections.abc import Sequence

from scheduler.model.reports import Process

# This is how `scheduler.notation.login_shell` and the schedulers start a shell for a terminal.
_TERMINALS_SHELL = re.compile(r"-\w*sh|\S*sh( --posix)? -l( --init-command .*)?")
# A command that leads to such a shell has its start script as an argument. It is among the job's
# processes where the login node is also the compute node.
_START_SCRIPT = "export JOBDECK_DIRECTORY="


def is_busy(processes: Sequence[Process], terminal_count: int, *, whole_job: bool) -> bool | None:
    """Return whether a terminal runs something, or None if the processes do not tell.

    With `whole_job`, the job is the terminal's own, so anything else that runs in it counts too.
    """
    shells = {each.pid for each in processes if _TERMINALS_SHELL.fullmatch(each.command)}
    launchers = _ancestors(shells, {each.pid: each.parent for each in processes})
    launchers |= {each.pid for each in processes if _START_SCRIPT in each.command}
    if whole_job and any(each.pid not in shells | launchers for each in processes):
        return True
    if len(shells) < terminal_count:  # A program may have replaced a shell.
        return None
    is_working = any(
        each.parent in shells or (each.pid in shells and not each.state.startswith("S"))
        for each in processes
    )
    # Nothing says which of several shells is which terminal's.
    return None if is_working and terminal_count > 1 and not whole_job else is_working


def _ancestors(pids: set[int], parents: dict[int, int]) -> set[int]:
    found: set[int] = set()
    while pids := {parents[pid] for pid in pids if pid in parents} - found:
        found |= pids
    return found
