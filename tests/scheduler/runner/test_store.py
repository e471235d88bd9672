import stat

import pytest

from scheduler.errors import Refused, Unreachable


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


def test_a_damaged_file_is_not_an_empty_queue(queue):
    queue.state.mkdir()
    (queue.state / "queue.sqlite3").write_text("not a database" * 100)

    with pytest.raises(Unreachable, match="cannot be used"):
        queue.adapter.look_up(["1"])
    with pytest.raises(Refused, match="cannot be used"):
        queue.submit("true")
