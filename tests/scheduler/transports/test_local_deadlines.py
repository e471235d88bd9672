"""Operations on this machine's files give up when the file system hangs."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from scheduler.model.errors import TimedOut
from scheduler.transports import local_saves, process
from scheduler.transports.local_files import LocalFiles
from tests.support.system.file_systems import hung
from tests.support.waiting import wait_for

files = LocalFiles()
OPERATIONS = {
    "permissions": lambda path: files.permissions([path]),
    "set_mode": lambda path: files.set_mode(path, 0o600),
    "resolve": files.resolve,
    "stat": files.stat,
    "list": files.list,
    "walk": lambda path: list(files.walk(path)),
    "read": lambda path: list(files.read(path)),
    "write": lambda path: files.write(path, [b"new"]),
    "make_directory": files.make_directory,
    "make_link": lambda path: files.make_link(path, "target"),
    "rename": lambda path: files.rename(path, f"{path}2"),
    "remove": files.remove,
}


@pytest.fixture
def short_deadline(monkeypatch):
    monkeypatch.setattr(process, "STALL_SECONDS", 0.1)


class Stall:
    """Makes one call of a function of `os` time out. The call goes on after `end`."""

    def __init__(self, monkeypatch, name, operation):
        self._may_go_on, self._has_begun = threading.Event(), threading.Event()
        original = getattr(os, name)

        def stalling(*arguments, **options):
            if not self._has_begun.is_set():
                self._has_begun.set()
                self._may_go_on.wait()
            return original(*arguments, **options)

        monkeypatch.setattr(os, name, stalling)
        with monkeypatch.context() as patch:
            patch.setattr(process, "STALL_SECONDS", 1)
            with pytest.raises(TimedOut):
                operation()
        assert self._has_begun.is_set()

    def end(self):
        self._may_go_on.set()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "file").write_text("old")
    return tmp_path / "file"


def test_every_operation_gives_up(tmp_path, short_deadline):
    with hung(tmp_path):
        for name, operation in OPERATIONS.items():
            with pytest.raises(TimedOut, match=r"There was no answer within 0\.1 s"):
                operation(f"{tmp_path}/{name}")


def test_path_that_hangs_takes_one_thread(tmp_path, monkeypatch, short_deadline):
    calls, lstat = [], os.lstat
    monkeypatch.setattr(os, "lstat", lambda path, **more: calls.append(path) or lstat(path, **more))
    with hung(tmp_path):
        for _ in range(3):
            with pytest.raises(TimedOut):
                files.stat(f"{tmp_path}/file")
        wait_for(lambda: calls)
        assert calls.count(f"{tmp_path}/file") == 1


def test_save_that_timed_out_on_its_draft_never_lands(file, monkeypatch):
    Stall(monkeypatch, "fsync", lambda: files.write(str(file), [b"late"])).end()

    wait_for(lambda: os.listdir(file.parent) == ["file"])
    assert file.read_text() == "old"


def test_save_that_timed_out_at_its_rename_does_not_overtake_a_newer_one(file, monkeypatch):
    stall = Stall(monkeypatch, "replace", lambda: files.write(str(file), [b"late"]))
    with ThreadPoolExecutor() as pool:
        newer = pool.submit(files.write, str(file), [b"newer"])
        with pytest.raises(TimeoutError):
            newer.result(0.2)
        stall.end()
        newer.result()

    assert (os.listdir(file.parent), file.read_text()) == (["file"], "newer")


def test_removal_that_timed_out_goes_no_further(tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / name).touch()
    Stall(monkeypatch, "unlink", lambda: files.remove(str(tmp_path))).end()

    files.set_mode(str(tmp_path), 0o700)  # This waits for the late step.
    assert len(os.listdir(tmp_path)) == 2


@pytest.mark.parametrize("has_other_name", [False, True])
def test_upload_replaces_nothing_once_the_portal_has_given_up(file, has_other_name):
    (draft := file.with_name("draft")).write_text("late")
    if has_other_name:  # The file is then written in place.
        os.link(file, file.with_name("link"))
    program = (
        "from scheduler.file_agent.remote.writer import give_name\n"
        f"give_name({str(draft)!r}, {str(file)!r}, 'replace', True, keeps_links=True)"
    )
    ours, theirs = socket.socketpair()
    ours.close()
    with theirs:
        done = subprocess.run(
            [sys.executable, "-c", program], stdout=theirs, stderr=subprocess.PIPE
        )

    assert (b"CutOff" in done.stderr, file.read_text()) == (True, "old")


def test_long_save_leaves_little_for_its_last_step_to_sync(tmp_path, monkeypatch):
    sizes = []
    monkeypatch.setattr(local_saves, "MAX_UNSYNCED_BYTES", 4)
    monkeypatch.setattr(local_saves.os, "fsync", lambda file: sizes.append(os.fstat(file).st_size))

    LocalFiles().write(str(tmp_path / "data"), [b"ab"] * 5)

    assert sizes == [4, 8, 10]
