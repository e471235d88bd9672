"""Signals that qsig would also send to the job's login shell."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest

from scheduler.adapters.base import Installation
from scheduler.model.commands import Command, Reply
from scheduler.model.controls import Control, Order
from tests.scheduler.adapters.pbs.programs import install, really
from tests.scheduler.adapters.pbs.stand_ins import answering, both, sample, written

DENIED = Reply(255, b"", b"Permission denied (publickey).\n")


@pytest.fixture
def job(tmp_path):
    """Start a script as a node does, by giving its name to a login shell. Yield id and shell."""
    job_id = f"{os.getpid()}.head"
    install(tmp_path, "job.SC", "trap 'echo caught; exit' USR1; echo ready; sleep 600 & wait")
    with subprocess.Popen(
        ["-bash", "--noprofile"],
        executable="/bin/bash",
        env={"PBS_JOBID": job_id, "PBS_ENVIRONMENT": "PBS_BATCH", "HOME": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            shell.stdin.write(f"{tmp_path}/job.SC\necho login shell\n")
            shell.stdin.close()
            assert shell.stdout.readline() == "ready\n"
            yield job_id, shell
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


@both
def test_script_gets_the_signal_and_its_login_shell_does_not(pbs, job):
    job_id, shell = job

    def run(command):
        if command.argv[0] == "qstat":
            return Reply(0, written(pbs, {job_id: {"job_state": "R", "exec_host": "n1/0+n2/0"}}))
        assert (command.argv[0], command.argv[-2]) == ("ssh", "n1")
        return really(Command(("bash", "-c", command.argv[-1])))

    assert pbs(run, Installation()).control(Order(Control.SIGNAL, "USR1"), [job_id]) == {}
    assert [shell.stdout.readline() for _ in range(2)] == ["caught\n", "login shell\n"]


@both
def test_signal_that_would_end_the_job_is_refused_without_ssh(pbs):
    adapter = answering(pbs, sample(pbs, "running_2nodes"), DENIED)
    refusal = adapter.control(Order(Control.SIGNAL, "USR1"), ["4.head"])["4.head"]
    assert "was not sent" in refusal.words
    assert "Permission denied" in refusal.words


@both
@pytest.mark.parametrize(
    ("name", "from_node"), [("INT", DENIED), ("USR1", Reply(0, b"Welcome\njobdeck-signal\n"))]
)
def test_qsig_sends_a_harmless_signal_and_one_for_another_users_job(pbs, name, from_node):
    adapter = answering(pbs, sample(pbs, "running_2nodes"), from_node, b"")
    assert adapter.control(Order(Control.SIGNAL, name), ["4.head"]) == {}
    assert adapter.commands[-1].argv == ("qsig", "-s", f"SIG{name}", "4.head")
