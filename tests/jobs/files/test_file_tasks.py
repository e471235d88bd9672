"""Copying, moving, deleting and changing permissions, on the oldest Python that may do it."""

import os
import re
import signal
from datetime import timedelta
from pathlib import Path

import psutil
import pytest
from django.utils import timezone

from jobs.files.file_tasks import worker
from jobs.files.models import DeletedItem, FileTask
from portal import restores
from portal.workers import tasks
from scheduler.file_agent.remote import items
from scheduler.transports.local import LocalTransport
from tests.support.pages.files import contents, make, outcomes
from tests.support.session.requirements import need_tool
from tests.support.system.file_systems import fill, small_disk
from tests.support.system.permissions import mode_of
from tests.support.waiting import wait_for

ODD = os.fsdecode(b"caf\xe9\n-rf")
TREE = {
    "run": None,
    "run/温度.dat": b"1",
    f"run/{ODD}": b"2",
    "run/last": "温度.dat",
    "run/e": None,
}


@pytest.fixture(autouse=True)
def _on_python_3_6(monkeypatch):
    monkeypatch.setattr(LocalTransport, "python", need_tool("conda/bin/python3.6"))


@pytest.fixture
def other_disk(tmp_path):
    with small_disk(tmp_path / "disk", 4) as disk:
        yield disk


@pytest.mark.also_on_postgresql
def test_copy_keeps_names_links_modes_and_times(files, home):
    make(home, TREE | {"to": None})
    (home / "run/e").chmod(0o500)
    (home / "run/温度.dat").chmod(0o700)
    os.utime(home / "run/温度.dat", (5, 5))
    os.mkfifo(home / "run/pipe")

    task = files.done("copy", "run", "run/温度.dat", to="to")

    assert contents(home / "to") == TREE
    assert [mode_of(home / "to/run" / name) for name in ("e", "温度.dat")] == [0o500, 0o700]
    assert (home / "to/run/温度.dat").stat().st_mtime == 5
    assert outcomes(task) == {"run/pipe": "skipped"} | dict.fromkeys(
        ["run/caf\uefe9\n-rf", "run/last", "run/温度.dat"], "done"
    )
    assert not list(Path("/tmp").glob(f"jobdeck-task-{FileTask.objects.get().key}"))
    files.done("copy", "run/温度.dat", to="to/renamed")
    assert (home / "to/renamed").read_bytes() == b"1"


@pytest.mark.parametrize(
    ("clash", "there", "left"),
    [
        ("fail", {"d/a.txt": b"old"}, {"d/a.txt": b"new", "d/b": b"b"}),
        ("skip", {"d/a.txt": b"old", "d/b": b"b"}, {"d/a.txt": b"new"}),
        ("replace", {"d/a.txt": b"new", "d/b": b"b"}, {}),
        ("keep-both", {"d/a.txt": b"old", "d-2/a.txt": b"new", "d-2/b": b"b"}, {}),
    ],
)
def test_move_to_a_taken_name_removes_only_what_has_arrived(
    files, home, other_disk, clash, there, left
):
    def only_files(folder):
        return {name: content for name, content in contents(folder).items() if content}

    for number, to in enumerate((home / "to", other_disk)):
        origin = make(home / f"from{number}", {"d/a.txt": b"new", "d/b": b"b"})
        make(to, {"d/a.txt": b"old"})

        task = files.run("move", origin / "d", to=to, clash=clash)

        assert task["state"] == ("failed" if clash == "fail" else "done")
        assert (only_files(to), only_files(origin)) == (there, left)


def test_nothing_goes_onto_or_into_itself(files, home):
    make(home, {"d/d/a": b"inner", "d/a": b"outer", "same": "d"})
    before = contents(home)

    files.run("move", "d", to="same/d")
    files.run("move", "d/a", to="same", clash="keep-both")
    files.run("move", "d/d", to="~", clash="replace")
    files.run("copy", "d/a", to="d", clash="replace")

    assert contents(home) == before
    files.done("copy", "d/a", to="d", clash="keep-both")
    assert (home / "d/a-2").read_bytes() == b"outer"


def test_move_to_a_disk_that_is_too_small_loses_nothing(files, home, other_disk):
    tree = {"d": None, "d/a": os.urandom(3 * 1024**2), "d/b": os.urandom(3 * 1024**2)}
    make(home / "from", tree)

    assert "needs at least 6 MiB" in files.run("move", "from/d", to=other_disk)["problem"]
    assert contents(other_disk) == {}
    make(other_disk, {"d/a": b"", "d/b": b""})  # It cannot be known early what replacing needs.
    assert "is full" in files.run("move", "from/d", to=other_disk, clash="replace")["problem"]

    assert contents(home / "from") == tree
    assert contents(other_disk) == {"d": None, "d/a": tree["d/a"], "d/b": b""}


def start_long_task(files, monkeypatch):
    """Return a task that would go on for hours, and its process."""
    monkeypatch.setattr(worker, "WAIT_SECONDS", 0)
    task = files.start("archive", "huge", to="huge.zip")

    def has_progress():
        for carry_out in files.portal.take_messages():
            carry_out()
        return files.show(task)["bytes"]

    wait_for(has_progress)
    lock = f"/tmp/jobdeck-task-{FileTask.objects.get().key}/lock"
    running = (x for x in psutil.process_iter(["name", "open_files"]) if "python" in x.info["name"])
    return task, next(x for x in running if lock in [f.path for f in x.info["open_files"] or ()])


@pytest.mark.parametrize("how", ["cancelled", "terminated", "killed"])
def test_long_task_outlives_its_messages_and_says_how_it_ended(
    files, jobdeck, home, monkeypatch, make_huge, how
):
    make_huge(home / "huge")
    task, process = start_long_task(files, monkeypatch)
    jobdeck.take_messages()
    assert re.search(r"Archiving huge .* of 2 TiB", jobdeck.read("/file-tasks/"))

    if how == "cancelled":
        jobdeck.call("DELETE", f"file-tasks/{task['id']}")
    else:
        process.send_signal(signal.SIGTERM if how == "terminated" else signal.SIGKILL)
    FileTask.objects.update(heard_at=timezone.now() - timedelta(minutes=1))
    tasks.recover()
    jobdeck.work()

    ended = files.show(task)
    assert ended["state"] == ("cancelled" if how == "cancelled" else "failed")
    assert {"cancelled": "", "terminated": "has ended", "killed": "interrupted"}[how] in ended[
        "problem"
    ]
    assert not (home / "huge.zip").exists()
    assert len(list(home.glob(".jobdeck-*.part"))) == (how == "killed")


def test_task_runs_once_and_not_after_a_cancel_or_a_restore(files, jobdeck, home):
    make(home, {"a": b"a"})
    jobdeck.call("DELETE", f"file-tasks/{files.start('delete', 'a')['id']}")
    jobdeck.work()
    files.start("delete", "a")
    restores.declare()
    jobdeck.work()
    assert contents(home) == {"a": b"a"}

    task = FileTask.objects.last()
    FileTask.objects.filter(pk=task.pk).update(
        state="running", action="copy", to=str(home), details=task.details | {"clash": "keep-both"}
    )
    for _ in range(2):
        worker.advance(task.pk)
    jobdeck.work()
    assert contents(home) == {"a": b"a", "a-2": b"a"}


@pytest.mark.also_on_postgresql
def test_deletion_is_undone_until_its_time_is_up(files, jobdeck, home):
    make(home / "project", TREE)
    task = files.done("delete", "project/run")
    assert contents(home / "project") == {}
    assert "still take 2 B" in jobdeck.read("/files/local/deleted/")
    make(home / "project", {"run": b"newer"})

    assert jobdeck.htmx.post(f"/file-tasks/{task['id']}/undo/").status_code == 204
    assert jobdeck.htmx.post(f"/file-tasks/{task['id']}/undo/").status_code == 404
    jobdeck.work()

    restored = {name.replace("run", "run-2", 1): content for name, content in TREE.items()}
    assert contents(home / "project") == restored | {"run": b"newer"}
    for name, days in (("run", 6), ("run-2", 8)):
        deleted = files.done("delete", f"project/{name}")
        DeletedItem.objects.filter(deleted_by=deleted["id"]).update(
            deleted_at=timezone.now() - timedelta(days)
        )
    tasks.clean_up()
    jobdeck.work()
    assert list(contents(next(home.glob(".jobdeck-trash-*"))).values()) == [b"newer"]
    jobdeck.htmx.post(f"/files/local/deleted/{DeletedItem.objects.get().pk}/delete/?and_earlier")
    jobdeck.work()
    assert (contents(home), DeletedItem.objects.count()) == ({"project": None}, 0)


def test_full_disk_lets_files_be_deleted_for_good(files, home, other_disk):
    make(other_disk, {"old/a": b"a", "old/out": str(make(home / "kept", {"b": b"b"}))})
    fill(other_disk / "filler")

    files.done("delete", other_disk / "old", other_disk / "filler", now=True)

    assert (contents(other_disk), contents(home / "kept")) == ({}, {"b": b"b"})


def test_permissions_change_below_a_directory_but_not_through_links(files, jobdeck, home):
    make(home, {"d/e/a": b"", "d/link": "../private", "private": b""})
    for path, mode in (("d", 0o700), ("d/e", 0o700), ("d/e/a", 0o600), ("private", 0o600)):
        (home / path).chmod(mode)
    form = {"g": "=rX", "o": "-rwx", "recursive": "on", "confirm": "yes"}

    jobdeck.htmx.post(files.address("d", "permissions/"), form)
    jobdeck.work()

    assert [mode_of(home / x) for x in ("d", "d/e", "d/e/a", "private")] == [
        0o750,
        0o750,
        0o640,
        0o600,
    ]
    assert "chgrp" in files.run("permissions", "d", group="--nonesuch")["problem"]
    order = {"action": "permissions", "paths": ["d"], "mode": "--reference=/tmp"}
    assert jobdeck.request("POST", "clusters/local/file-tasks", order).status_code == 422


def test_answer_to_a_clash_counts_only_where_it_was_asked(files, jobdeck, home):
    make(home, {"a": b"new", "one/a": b"old", "two/a": b"old"})
    form = {"confirm": "yes", "to": "two", "clash": "replace", "asked_for": "local:one"}

    assert "Already there: a" in jobdeck.htmx.post(files.address("a", "copy/"), form).text
    assert not FileTask.objects.exists()


def test_all_that_match_are_chosen_beyond_the_page(files, jobdeck, home):
    make(home, {f"{number}.out": b"" for number in range(120)} | {"kept": b""})

    dialog = jobdeck.htmx.post(files.address("~", "delete/"), {"all": "q=*.out&page=2"}).text

    assert "Delete 120 items?" in dialog
    assert "kept" not in dialog


@pytest.mark.parametrize("action", ["copy", "move"])
def test_replacing_reaches_neither_a_links_target_nor_a_snapshot(files, home, action):
    make(home, {"to/data": b"data", "from/data": "../to/data", "from/f": b"new", "to/f": b"old"})
    os.link(home / "to/f", home / "snapshot")

    task = files.run(action, "from/data", "from/f", to="to", clash="replace")

    assert outcomes(task) == {"data": "failed", "f": "done"}
    assert contents(home / "to") == {"data": b"data", "f": b"new"}
    assert (home / "snapshot").read_bytes() == b"old"


def test_file_is_copied_as_it_is_when_its_turn_comes(home):
    make(home, {"state": b"9"})
    found = [items.describe(str(home / "state"), "state")]
    (home / "state").write_bytes(b"1000")

    assert [b"".join(items.content_of(x)) for x in items.as_they_are_now(found)] == [b"1000"]


def test_trash_follows_its_directory_and_a_restored_file_stays_private(
    files, jobdeck, home, other_disk
):
    other_disk.chmod(0o1777)
    make(other_disk, {"run1/private/a": b"a"})
    task = files.done("delete", other_disk / "run1/private/a")
    (other_disk / "run1/private").rmdir()
    files.done("move", other_disk / "run1", to=other_disk / "run2")
    jobdeck.htmx.post(files.address(other_disk / "run2", "rename/"), {"name": "run3"})

    for old, new in (("run3", "by a shell"), ("by a shell", "run3")):
        (other_disk / old).rename(other_disk / new)
        assert jobdeck.htmx.post(f"/file-tasks/{task['id']}/undo/").status_code == 204
        jobdeck.work()

    assert contents(other_disk / "run3") == {"private": None, "private/a": b"a"}
    assert mode_of(other_disk / "run3/private") == 0o700


def test_files_that_were_found_in_subfolders_are_treated_each_by_itself(files, home):
    make(home, {"closed/a": b"a", "b": b"b"})

    files.done("permissions", "closed", "closed/a", mode="g-rwx,o-x")
    files.done("archive", "closed/a", "b", to="all.zip")

    assert [mode_of(home / x) for x in ("closed", "closed/a", "all.zip")] == [0o704, 0o604, 0o600]


def test_move_to_a_cluster_that_has_gone_is_not_made_here(files, jobdeck, home):
    make(home, {"a": b"a", "to": None})
    task = files.start("move", "a", to="to")
    FileTask.objects.update(to_cluster="gone")
    jobdeck.work()

    assert "no cluster “gone”" in files.show(task)["problem"]
    assert (home / "a").exists()
