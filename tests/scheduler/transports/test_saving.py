"""A save changes a file's content and nothing else, on both transports, as an ordinary user."""

import fcntl
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from scheduler.model.errors import DiskFull, Unreachable
from tests.support.system.file_systems import fill
from tests.support.system.permissions import all_but_content, mode_of, setfacl
from tests.support.waiting import wait_for

KIB = 1024


@pytest.fixture
def files(account):
    return account.transport.files


def old_file(directory, content=b"the old text"):
    directory.mkdir(exist_ok=True)
    path = directory / "job.sh"
    path.write_bytes(content)
    path.chmod(0o640)
    for each in (directory, path):
        shutil.chown(each, "ada", "chem")
    return path


def with_acl(path):
    setfacl(path, "u:ben:rw,g::---")
    os.setxattr(path, "user.origin", b"lab\0book")


def below_default_acl(path):
    setfacl(path.parent, "d:u:cy:rwx,d:o::r")


def of_ben(path):
    shutil.chown(path, "ben", "chem")
    path.chmod(0o660)


def write_only(path):
    of_ben(path)
    path.chmod(0o620)


def linked(path):
    os.link(path, path.with_name("twin"))
    path.chmod(0o6750)


def in_closed_directory(path):
    shutil.chown(path.parent, "ben")
    path.parent.chmod(0o755)


def of_another_group(path):
    shutil.chown(path, group="bio")


RENAMED = [with_acl, below_default_acl]
WRITTEN_IN_PLACE = [of_ben, write_only, linked, in_closed_directory, of_another_group]


def test_save_changes_only_the_content(account, files, as_ada):
    for prepare in RENAMED + WRITTEN_IN_PLACE:
        path = old_file(account.home / prepare.__name__)
        prepare(path)
        before, names = all_but_content(path), sorted(account.home.rglob("*"))
        for content in (b"a new text, which is longer", b"short", b""):
            inode = path.stat().st_ino
            with as_ada():
                files.write(str(path), [content])

            assert (path.read_bytes(), all_but_content(path)) == (content, before), path
            assert (path.stat().st_ino != inode) == (prepare in RENAMED), path
            assert sorted(account.home.rglob("*")) == names


@pytest.mark.parametrize("prepare", [below_default_acl, in_closed_directory])
def test_draft_is_private_and_an_upload_that_breaks_off_changes_nothing(
    account, files, as_ada, prepare
):
    path, modes = old_file(account.home / "job"), []
    prepare(path)

    def upload():
        yield bytes(3 * KIB * KIB)
        modes.extend(map(mode_of, wait_for(lambda: list(account.home.rglob("*.part")))))
        raise EOFError

    with as_ada(), pytest.raises(EOFError):
        files.write(str(path), upload())

    assert modes == [0o600]
    assert path.read_bytes() == b"the old text"
    assert not list(account.home.rglob("*.part"))


@pytest.mark.parametrize("lacks_room_for", ["draft", "growth", "holes"])
def test_full_disk_leaves_a_linked_file_whole(files, small_disk, as_ada, lacks_room_for):
    path = old_file(small_disk / "job")
    os.link(path, path.with_name("twin"))
    if lacks_room_for == "holes":
        os.truncate(path, 700 * KIB)
    if lacks_room_for == "draft":
        fill(small_disk / "filler")
    before = path.read_bytes()

    with as_ada(), pytest.raises(DiskFull, match=r"job\.sh was not written"):
        files.write(str(path), [b"x" * 600 * KIB])

    assert path.read_bytes() == before
    assert sorted(os.listdir(path.parent)) == ["job.sh", "twin"]
    assert path.stat().st_nlink == 2


@pytest.mark.parametrize("account", ["ssh"], indirect=True)
def test_cut_connection_does_not_interrupt_writing_in_place(account, files, as_ada):
    path = old_file(account.home / "job")
    linked(path)

    def waiting_for_the_lock():
        lines = (line.split() for line in Path("/proc/locks").read_text().splitlines())
        inode = f":{path.stat().st_ino}"
        return [int(line[5]) for line in lines if line[1] == "->" and line[6].endswith(inode)]

    with ThreadPoolExecutor(1) as thread, path.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        save = thread.submit(files.write, str(path), [b"the whole new text"])
        script = psutil.Process(*wait_for(waiting_for_the_lock)).parent()
        account.transport.close()
        script.terminate()  # as some login nodes do when a session ends
        assert isinstance(save.exception(), Unreachable)

    wait_for(lambda: sorted(os.listdir(path.parent)) == ["job.sh", "twin"])
    assert path.with_name("twin").read_bytes() == b"the whole new text"
