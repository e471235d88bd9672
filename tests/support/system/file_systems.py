"""File systems that really hang, and really fill up."""

import errno
import os
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.session.requirements import lacks, need_program, need_root


def _mount(*arguments, **options):
    need_root()
    subprocess.run([need_program("mount"), *arguments], check=True, **options)


def _unmount(directory):
    subprocess.run([need_program("umount"), "--lazy", "--no-canonicalize", directory], check=True)


@contextmanager
def hung(directory):
    """Whoever touches it waits, as with a dead file server, and gets an error when this ends.

    It is covered with a FUSE mount that nothing answers.
    """
    need_root()
    if not os.access("/dev/fuse", os.W_OK):
        lacks("/dev/fuse", "modprobe fuse")
    with open("/dev/fuse", "r+b", buffering=0) as device:
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0,allow_other"
        _mount("-i", "-t", "fuse", "-o", options, "hung", directory, pass_fds=[device.fileno()])
        try:
            yield
        finally:
            _unmount(directory)


@contextmanager
def small_disk(directory, megabytes):
    """Covers `directory` with an empty one that has the same owner."""
    directory.mkdir(parents=True, exist_ok=True)
    was = directory.stat()
    options = f"size={megabytes}m,uid={was.st_uid},gid={was.st_gid},mode={was.st_mode & 0o777:o}"
    _mount("-t", "tmpfs", "-o", options, "small", directory)
    try:
        yield directory
    finally:
        _unmount(directory)


def fill(file):
    """Make `file` take all the room that is left on a small disk."""
    disk = os.statvfs(file.parent)
    assert disk.f_blocks * disk.f_frsize < 200 * 1024**2, "this is no small disk"
    with file.open("ab", buffering=0) as filler:
        try:
            while True:
                filler.write(bytes(65536))
        except OSError as problem:
            if problem.errno != errno.ENOSPC:
                raise


@pytest.fixture
def make_huge():
    """Makes a sparse file of 2 TiB. It is emptied afterwards, so that no work on it goes on."""
    with ExitStack() as files:

        def make(path):
            file = files.enter_context(path.open("wb"))
            files.callback(file.truncate, 0)
            file.truncate(2 * 1024**4)

        yield make
