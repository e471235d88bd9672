"""A queue whose file has come back from a backup."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from scheduler.model.controls import Control
from scheduler.model.obstacles import Obstacle
from scheduler.model.states import State
from tests.support.adapters.local_queue import HOLD, LocalQueue, is_alive
from tests.support.waiting import wait_for


def back_up_file(queue, backup):
    backup.mkdir()
    with (
        closing(sqlite3.connect(queue.state / "queue.sqlite3")) as source,
        closing(sqlite3.connect(backup / "queue.sqlite3")) as copy,
    ):
        source.backup(copy)


def back_up_directory(queue, backup):
    shutil.copytree(queue.state, backup)


def restore(queue, backup):
    wait_for(lambda: not queue.supervisors())
    shutil.rmtree(queue.state)
    shutil.copytree(backup, queue.state)


def test_nothing_runs_again_by_itself_and_no_id_is_given_twice(queue, tmp_path):
    running = queue.submit(HOLD, cores=2)
    waiting = queue.submit("echo ran >>runs")
    array = queue.submit("true", array="1-3")
    after = queue.submit(f"#SBATCH -d afterok:{running} --kill-on-invalid-dep=yes\ntrue")
    back_up_file(queue, tmp_path / "backup")
    queue.release()
    given = [queue.run("true").id]

    for _ in range(2):
        restore(queue, tmp_path / "backup")
        given.append(queue.run("true").id)
        assert queue.state_of(running) is State.ENDED
        for job_id in (waiting, f"{array}_[1-3]", after):
            job = queue.job(job_id)
            assert (job.state, "may have run already" in job.reason) == (State.HELD, True)
            assert queue.adapter.obstacle(job) is Obstacle.HELD_AFTER_RESTORE
    assert (len(set(given)), queue.text("runs")) == (3, "ran\n")

    assert queue.order(Control.RELEASE, waiting, f"{array}_2") == {}
    assert queue.outcome(waiting).state is State.COMPLETED
    assert "may have run already" in queue.job(f"{array}_[1,3]").reason


@pytest.mark.parametrize("back_up", [back_up_file, back_up_directory])
def test_a_copy_leaves_the_processes_of_its_original_alone(queue, tmp_path, back_up):
    running = queue.submit(f"echo $$ >script\n{HOLD}")
    script = queue.process("script")
    (tmp_path / "elsewhere").mkdir()
    copy = LocalQueue(tmp_path / "elsewhere")
    back_up(queue, copy.state)

    assert copy.state_of(running) is State.ENDED
    assert is_alive(script)
    queue.release()
    assert queue.outcome(running).state is State.COMPLETED


def test_a_queue_that_was_renamed_or_given_another_mode_is_no_copy(queue, tmp_path):
    held = queue.submit("#SBATCH --hold\ntrue")
    (tmp_path / "elsewhere").mkdir()
    moved = LocalQueue(tmp_path / "elsewhere")
    queue.state.rename(moved.state)
    for file in moved.state.iterdir():
        file.chmod(0o700)

    assert moved.job(held).reason == "JobHeldUser"
    assert moved.run("true").id == str(int(held) + 1)
