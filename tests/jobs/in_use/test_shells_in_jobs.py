"""What a job's processes say about the terminals in it."""

import pytest

from jobs.in_use.shells_in_jobs import is_busy
from scheduler.model.reports import Process

SHELL, SCRIPT = "/bin/bash --posix -l", "/bin/bash -l /var/spool/slurm_script"


def process(pid, parent, command, state="Ss"):
    sizes = {"age_seconds": 1, "cpu_seconds": 0, "memory_bytes": 1}
    return Process(pid=pid, parent=parent, state=state, command=command, **sizes)


@pytest.mark.parametrize(
    ("rows", "terminals", "in_own_job", "beside_a_job"),
    [
        ([(5, 1, SHELL)], 1, False, False),
        ([(4, 1, "res"), (5, 4, "/bin/zsh -l")], 1, False, False),
        ([(5, 1, SHELL), (6, 5, "sleep 9")], 1, True, True),
        ([(5, 1, SHELL, "Rs+")], 1, True, True),
        ([(5, 1, SHELL), (6, 1, SCRIPT)], 1, True, False),
        ([(5, 1, "vim")], 1, True, None),
        ([], 1, None, None),
        ([(5, 1, SHELL), (7, 1, SHELL), (8, 7, "vim")], 2, True, None),
        ([(5, 1, SHELL), (7, 1, "vim")], 2, True, None),
    ],
)
def test_only_shells_at_their_prompts_are_idle(rows, terminals, in_own_job, beside_a_job):
    processes = [process(*row) for row in rows]

    assert is_busy(processes, terminals, whole_job=True) is in_own_job
    assert is_busy(processes, terminals, whole_job=False) is beside_a_job
