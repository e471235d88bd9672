import json
import sqlite3
import stat
import subprocess
import time
from contextlib import closing

import pytest

from scheduler.adapters.capabilities import JobDetails, JobOrigin
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.states import Cause, State
from scheduler.runner import program
from scheduler.runner.storage.schema import MIGRATIONS


def age(queue, seconds):
    queue.sql(f"UPDATE entries SET ended_at = ended_at - {seconds}")
    queue.sql(f"UPDATE jobs SET submitted_at = submitted_at - {seconds}")


def test_an_old_job_is_unlisted_then_forgotten_and_its_id_is_not_reused(queue):
    old = queue.run("true")

    age(queue, 301)
    assert queue.adapter.list_jobs().jobs == ()
    assert [job.id for job in queue.adapter.look_up([old.id, old.id, "77", "x"]).jobs] == [old.id]

    age(queue, 90 * 24 * 3600)
    assert int(queue.run("true").id) > int(old.id)
    assert queue.records(old.id) == {}


def test_the_environment_is_kept_private_and_only_while_needed(queue, home):
    (home / ".bash_profile").write_text("export TOKEN=very-secret\n")
    queue.run("true")

    database = queue.state / "queue.sqlite3"
    assert stat.S_IMODE(database.stat().st_mode) == 0o600
    assert b"very-secret" not in database.read_bytes()


def test_a_file_from_a_newer_release_is_left_alone(queue):
    queue.adapter.list_jobs()
    queue.sql("PRAGMA user_version = 999")

    with pytest.raises(Refused, match="newer Jobdeck"):
        queue.submit("true")
    with pytest.raises(Unreachable, match="newer Jobdeck"):
        queue.adapter.list_jobs()


def test_a_file_of_version_three_opens(queue):
    queue.adapter.list_jobs()
    queue.sql("ALTER TABLE queue DROP COLUMN owner")
    queue.sql("PRAGMA user_version = 3")
    assert queue.run("true").state is State.COMPLETED


def test_a_file_from_the_first_release_opens_whole(queue):
    launch = {
        "script": "#!/bin/bash\necho $SLURM_ARRAY_TASK_ID $KEPT\n",
        "directory": str(queue.directory),
        "environment": {"KEPT": "kept"},
        "umask": 0o022,
        "soft_limits": {},
        "output": "slurm-%A_%a.out",
        "error": None,
        "append": False,
    }
    now = time.time()
    queue.state.mkdir()
    with closing(sqlite3.connect(queue.state / "queue.sqlite3")) as database, database:
        database.executescript(
            f"""{MIGRATIONS[0]};
            PRAGMA user_version = 1;
            UPDATE queue SET last_id = 7;
            INSERT INTO jobs VALUES (6, 'over', '/old', 2, 1024, 60, NULL, {now});
            INSERT INTO jobs VALUES (7, 'waits', '/old', 1, NULL, NULL, 1, {now});
            INSERT INTO entries (job_id, number, state, cause, exit_code, started_at, ended_at)
                VALUES (6, 6, 'failed', 'exit_code', 3, {now}, {now});
            INSERT INTO entries (job_id, tasks) VALUES (7, '4-5')"""
        )
        database.execute("INSERT INTO launches VALUES (7, ?)", [json.dumps(launch).encode()])

    old = queue.job("6")
    assert (old.name, old.cause, old.exit_code, old.cpus) == ("over", Cause.EXIT_CODE, 3, 2)
    assert (old.restarts, old.cpu_seconds, old.dependencies) == (0, None, ())
    assert queue.adapter.require(JobOrigin).origin(old).directory == "/old"
    assert dict(queue.adapter.require(JobDetails).details(old).attributes)["ExitCode"] == "3"
    following = queue.run("#SBATCH --dependency=afterok:7,afternotok:6\ntrue")
    assert (int(following.id) > 7, following.state) == (True, State.COMPLETED)
    assert [queue.output(task) for task in queue.records("7").values()] == ["4 kept\n", "5 kept\n"]


def test_a_poll_imports_nothing_that_is_slow(queue):
    python, *arguments = program.python_module(program.MODULE)
    command = [python, "-X", "importtime", *arguments, "--state-dir", queue.state, "list"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in report.splitlines()}

    assert "scheduler.runner.scheduling.dispatch" in modules
    assert not modules & {
        "psutil",
        "subprocess",
        "scheduler.sbatch",
        "scheduler.runner.commands.control",
    }


def test_a_damaged_file_is_not_an_empty_queue(queue):
    queue.state.mkdir()
    (queue.state / "queue.sqlite3").write_text("not a database" * 100)

    with pytest.raises(Unreachable, match="cannot be used"):
        queue.adapter.look_up(["1"])
    with pytest.raises(Refused, match="cannot be used"):
        queue.submit("true")
