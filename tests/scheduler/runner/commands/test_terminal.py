"""What only the built-in queue has to do for shells. The adapters' tests have the rest."""

import os

import psutil
import pytest

from scheduler.adapters.capabilities import Processes, Shells
from scheduler.model.controls import Control
from scheduler.model.requests import JobOptions
from scheduler.model.states import Cause, State
from tests.support.adapters.local_queue import HOLD, is_alive
from tests.support.system.terminal import Terminal
from tests.support.waiting import wait_for


def opened(queue, command):
    return Terminal(command, {"env": dict(os.environ), "cwd": queue.directory})


def interactive(queue, **options):
    shells = queue.adapter.require(Shells)
    return opened(queue, shells.interactive_job(JobOptions(**options), "shell-1", None))


def test_shell_in_a_task_is_part_of_it_and_ends_with_it(queue):
    job = queue.job(queue.submit(HOLD, array="7", cores=2) + "_7")
    with opened(queue, queue.adapter.require(Shells).shell_in_job(job)) as terminal:
        terminal.prompt()
        assert terminal.answer("echo $SLURM_ARRAY_TASK_ID $SLURM_CPUS_PER_TASK") == "7 2"
        terminal.type("nohup sleep 654 >/dev/null 2>&1 & echo $! >pid\r")
        left = queue.process("pid")
        assert left.pid in [each.pid for each in queue.adapter.require(Processes).processes(job)]

        queue.release()
        terminal.shows(f"Job {job.id} has ended.")
        terminal.exit_code()
    assert not is_alive(left)
    assert queue.job(job.id).state is State.COMPLETED


def test_memory_limit_counts_what_the_shell_starts(queue):
    with interactive(queue, memory_bytes=64 * 2**20) as terminal:
        terminal.prompt()
        terminal.type("{ head -c 100M /dev/zero; sleep 600; } | tail -n 1\r")
        terminal.shows("Job 1 has ended. It used more than its memory limit")
    assert queue.outcome("1").cause is Cause.MEMORY


def test_time_limit_ends_the_shell(queue):
    with interactive(queue, time_limit_seconds=1) as terminal:
        terminal.shows("Job 1 has ended. It reached its time limit")
        terminal.exit_code()
    assert queue.outcome("1").cause is Cause.TIME_LIMIT


def test_killed_terminal_frees_its_place_and_its_cores(queue):
    with interactive(queue, cores=2) as running:
        running.prompt()
        shell = psutil.Process(int(running.answer("echo $PPID")))
        with interactive(queue) as waiting:
            waiting.shows("Job 2 is waiting in the queue.")
            waiting.process.kill()
            waiting.exit_code()
        assert queue.state_of("2") is State.CANCELLED

        behind = queue.submit("echo started >started")
        assert queue.state_of(behind) is State.QUEUED
        running.process.kill()
        assert queue.line("started") == "started"
    wait_for(lambda: not is_alive(shell))
    assert queue.outcome("1").state is State.COMPLETED
    assert not list((queue.state / "terminals").iterdir())


def test_stopping_a_waiting_job_ends_its_terminal(queue):
    queue.submit(HOLD, cores=2)
    with interactive(queue) as terminal:
        terminal.shows("is waiting")
        queue.order(Control.STOP, "2")
        terminal.shows("Job 2 has ended.")
        assert terminal.exit_code() != 0


@pytest.mark.parametrize("options", [{"cores": 3}, {"arguments": ("--chdir=/no/such",)}])
def test_impossible_request_is_refused_in_words(queue, options):
    with interactive(queue, **options) as terminal:
        terminal.shows("this machine has 2|does not exist")
        assert terminal.exit_code() != 0
    assert queue.adapter.list_jobs().jobs == ()
