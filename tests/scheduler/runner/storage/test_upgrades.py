"""What jobs and supervisors of 0.2.0 rely on when they outlive an upgrade."""

import json
import sqlite3
import subprocess

import pytest

from scheduler.model.states import State
from scheduler.runner import program
from tests.support.adapters.local_queue import HOLD


def start_as_the_last_release_does(queue, job_id):
    queue.sql(
        f"UPDATE entries SET state = 'running', number = {job_id}, token = 'old', started_at = 1 "
        f"WHERE job_id = {job_id}"
    )


def test_the_modules_that_running_jobs_call_keep_their_names(queue):
    assert (program.MODULE, program.SUPERVISOR_MODULE, program.SRUN_MODULE) == (
        "scheduler.runner",
        "scheduler.runner.supervisor",
        "scheduler.runner.srun",
    )
    srun = [*program.python_module(program.SRUN_MODULE), "echo", "ran"]
    assert subprocess.check_output(srun, text=True) == "ran\n"
    supervisor = [*program.python_module(program.SUPERVISOR_MODULE), queue.state, "unknown-token"]
    subprocess.run(supervisor, check=True)


def test_the_file_keeps_a_version_that_supervisors_of_the_last_release_know(queue):
    queue.submit("#SBATCH --hold\ntrue", script_arguments=("a",))
    assert queue.sql("PRAGMA user_version") == [(2,)]


def test_a_plain_job_has_only_what_supervisors_of_the_last_release_know(queue):
    queue.submit("#SBATCH --hold\ntrue")
    ((launch,),) = queue.sql("SELECT json FROM launches")
    known = {"script", "directory", "environment", "umask", "soft_limits", "output", "error"}
    assert set(json.loads(launch)) == {*known, "append"}


def test_an_old_supervisor_cannot_take_a_job_whose_arguments_it_cannot_read(queue):
    queue.submit(HOLD, cores=2)
    job_id = queue.submit('echo "$1"', script_arguments=("a b",))

    with pytest.raises(sqlite3.IntegrityError, match="newer Jobdeck"):
        start_as_the_last_release_does(queue, job_id)

    queue.release()
    job = queue.outcome(job_id)
    assert (job.state, queue.output(job)) == (State.COMPLETED, "a b\n")


def test_an_old_supervisor_can_take_a_plain_job_beside_one_with_arguments(queue):
    queue.submit("#SBATCH --hold\ntrue", script_arguments=("a",))
    plain = queue.submit('#SBATCH --hold\n# {"arguments": [1]}')

    start_as_the_last_release_does(queue, plain)

    assert queue.sql(f"SELECT state FROM entries WHERE job_id = {plain}") == [("running",)]
