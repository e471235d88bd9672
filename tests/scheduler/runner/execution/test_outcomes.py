import os
import signal
import sys

import pytest

from scheduler.adapters.capabilities import Inventory
from scheduler.model.states import Cause, State
from tests.support.adapters.local_queue import HOLD


def test_a_job_runs_and_is_described(queue):
    job = queue.run(
        "echo out; echo err >&2", name="Müller's a|b", time_limit_seconds=90, memory_bytes=2**28
    )

    assert (job.state, job.exit_code, job.cause, job.signal) == (State.COMPLETED, 0, None, None)
    assert queue.output(job) == "out\nerr\n"
    assert (job.name, job.queue, job.directory) == ("Müller's a|b", "local", str(queue.directory))
    assert (job.cpus, job.memory_bytes, job.time_limit_seconds) == (1, 2**28, 90)
    assert job.nodes == queue.adapter.require(Inventory).list_nodes()[0].name
    assert job.submitted_at <= job.started_at <= job.ended_at
    assert queue.adapter.list_jobs().jobs == (job,)


def test_exit_code(queue):
    job = queue.run("exit 3")
    assert (job.state, job.cause, job.exit_code) == (State.FAILED, Cause.EXIT_CODE, 3)


def test_death_by_signal(queue):
    job = queue.run("kill -USR1 $$")
    assert (job.cause, job.signal, job.exit_code) == (Cause.SIGNAL, signal.SIGUSR1, None)


def test_time_limit_fails_even_a_script_that_exits_cleanly(queue):
    job = queue.run(f"#SBATCH -e errors\ntrap 'exit 0' TERM\n{HOLD}", time_limit_seconds=1)

    assert (job.state, job.cause, job.exit_code) == (State.FAILED, Cause.TIME_LIMIT, None)
    assert queue.text("errors").endswith("It reached its time limit of 00:00:01.\n")


def test_memory_limit_counts_the_whole_tree(queue):
    hog = f"{sys.executable} -c 'import time; kept = b\"x\" * 60_000_000; time.sleep(600)'"
    job = queue.run(f"#SBATCH --mem=100M\n{hog} &\n({hog} &)\nwait")

    assert (job.state, job.cause) == (State.FAILED, Cause.MEMORY)
    assert "memory limit of 100 MiB" in queue.output(job)


def test_missing_interpreter(queue):
    job = queue.run("true", first_line="#!/no/such/shell")

    assert (job.state, job.cause) == (State.FAILED, Cause.NOT_STARTED)
    assert "/no/such/shell" in job.reason
    assert job.reason in queue.output(job)


@pytest.mark.parametrize("name", ["missing/out", "pipe"])
def test_unwritable_output(queue, name):
    os.mkfifo(queue.directory / "pipe")
    job = queue.run(f"#SBATCH --output={name}\ntouch ran")

    assert (job.state, job.cause) == (State.FAILED, Cause.NOT_STARTED)
    assert f"{name} cannot be written" in job.reason
    assert not (queue.directory / "ran").exists()
