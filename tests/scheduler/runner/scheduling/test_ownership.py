"""Machines that share the queue's directory. The other one is played by changing the owner."""

import json
import os
import shlex
import shutil
import subprocess
import time
from dataclasses import asdict

import pytest

from scheduler.model.controls import Control
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.states import State
from scheduler.runner import program
from scheduler.runner.model import machine_identity
from scheduler.runner.storage import heartbeat
from scheduler.runner.storage.job_files import PrivateDirectory
from tests.support.adapters.local_queue import HOLD, LocalQueue, is_alive
from tests.support.waiting import wait_for

OTHER = {"name": "other", "machine_id": "other", "boot_id": "other"}
CLONE = {"boot_id": "other"}
RENAMED_AND_RESTARTED = {"name": "other", "boot_id": "other"}
CONTAINER = {"name": "other", "machine_id": "other", "pid_namespace": "other"}


def set_owner(queue, **differences):
    owner = json.dumps(asdict(machine_identity.current()) | differences)
    queue.sql(f"UPDATE queue SET owner = '{owner}'")


def start_jobs(queue):
    """Return a running job, its script's process, and a job that waits for its cores."""
    running = queue.submit(f"echo $$ >script\n{HOLD}", cores=2)
    return running, queue.process("script"), queue.submit("echo ran >>runs")


def crash(queue, script):
    """End the job and its supervisor, as if the machine had gone down some time ago."""
    processes = (script.parent(), script)
    for process in processes:
        process.kill()
    wait_for(lambda: not any(map(is_alive, processes)))
    long_ago = time.time() - 2 * heartbeat.STALE_SECONDS
    for file in (queue.state / heartbeat.FILE_NAME, *queue.state.glob("usage/*")):
        os.utime(file, (long_ago, long_ago))


def take_over(queue):
    command = [*program.python_module(program.MODULE), "--state-dir", queue.state, "take-over"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("owner", "shares_locks"), [(OTHER, True), (OTHER, False), (CLONE, False), (CONTAINER, True)]
)
def test_jobs_of_another_machine_are_left_alone(queue, owner, shares_locks):
    running, script, waiting = start_jobs(queue)
    (lock,) = queue.state.glob("running/*/lock")
    set_owner(queue, **owner)
    try:
        if not shares_locks:
            lock.rename(lock.with_name("unseen"))
        with pytest.raises(Unreachable, match="Another machine or container"):
            queue.adapter.list_jobs()
        with pytest.raises(Refused, match="--data-dir"):
            queue.submit("true")
        assert "Another machine" in queue.order(Control.STOP, running)[running]
        assert "Another machine" in take_over(queue).stderr
        assert is_alive(script)
        assert queue.sql("SELECT state FROM entries ORDER BY key") == [("running",), ("queued",)]
    finally:
        if not shares_locks:
            lock.with_name("unseen").rename(lock)
        set_owner(queue)
    queue.release()
    assert [queue.outcome(each).state for each in (running, waiting)] == [State.COMPLETED] * 2


def test_a_supervisor_keeps_the_heartbeat_fresh(queue):
    start_jobs(queue)
    os.utime(queue.state / heartbeat.FILE_NAME, (0, 0))
    wait_for(lambda: heartbeat.is_fresh(str(queue.state)))


@pytest.mark.parametrize("owner", [RENAMED_AND_RESTARTED, CONTAINER])
def test_the_queue_goes_on_after_a_restart_under_another_name(queue, owner):
    running, script, waiting = start_jobs(queue)
    crash(queue, script)
    set_owner(queue, **owner)

    assert queue.state_of(running) is State.ENDED
    assert queue.outcome(waiting).state is State.COMPLETED


def test_jobs_of_a_silent_machine_wait_until_the_user_takes_them_over(queue):
    running, script, waiting = start_jobs(queue)
    crash(queue, script)
    set_owner(queue, **OTHER)

    with pytest.raises(Unreachable, match=r"another machine \(other\)") as refusal:
        queue.adapter.list_jobs()
    subprocess.run(shlex.split(str(refusal.value).partition("run: ")[2]), check=True)

    assert "taken over" in queue.job(running).reason
    assert queue.outcome(waiting).state is State.COMPLETED


def test_a_supervisor_whose_queue_was_taken_starts_nothing(queue):
    start_jobs(queue)
    set_owner(queue, **OTHER)
    queue.release()
    wait_for(lambda: not queue.supervisors())
    assert queue.sql("SELECT state FROM entries ORDER BY key") == [("completed",), ("queued",)]


def test_an_idle_queue_opens_on_any_machine(queue):
    done, held = queue.run("true"), queue.submit("#SBATCH --hold\ntrue")
    wait_for(lambda: not queue.supervisors())
    set_owner(queue, **OTHER)

    assert queue.state_of(done.id) is State.COMPLETED
    assert queue.order(Control.RELEASE, held) == {}
    assert queue.outcome(held).state is State.COMPLETED


def test_a_queue_that_was_copied_to_a_new_machine_opens(queue, tmp_path):
    running, script, waiting = start_jobs(queue)
    crash(queue, script)
    set_owner(queue, **OTHER)
    (tmp_path / "new").mkdir()
    copy = LocalQueue(tmp_path / "new")
    shutil.copytree(queue.state, copy.state)

    assert (copy.state_of(running), copy.state_of(waiting)) == (State.ENDED, State.HELD)
    assert copy.run("true").state is State.COMPLETED


def test_usage_stands_in_for_the_heartbeat_that_an_earlier_release_lacks(queue):
    running, script, _ = start_jobs(queue)
    (usage,) = wait_for(lambda: list(queue.state.glob("usage/*")))
    crash(queue, script)
    queue.sql("UPDATE queue SET owner = NULL")
    usage.touch()
    with pytest.raises(Unreachable, match="Another machine"):
        queue.adapter.list_jobs()
    os.utime(usage, (0, 0))
    assert queue.state_of(running) is State.ENDED


def test_a_queue_without_an_owner_belongs_where_its_supervisors_are(queue):
    running, _, waiting = start_jobs(queue)
    queue.sql("UPDATE queue SET owner = NULL")
    assert queue.state_of(running) is State.RUNNING
    queue.release()
    queue.outcome(waiting)
    wait_for(lambda: not queue.supervisors())

    queue.sql("UPDATE queue SET owner = NULL")
    queue.sql("UPDATE entries SET state = 'running', ended_at = NULL, token = 'elsewhere'")
    lock = PrivateDirectory(str(queue.state), "elsewhere").create()
    with open(lock), pytest.raises(Unreachable, match="Another machine"):
        queue.adapter.list_jobs()
