"""Tells a file from a copy of it, such as one that was restored from a backup.

A copy has another time of creation, or another inode where the file system keeps no such time.
Since a copy may be given the inode of a deleted original, a random tag is also kept beside the
file, where a backup of the file alone does not reach. A reboot, a remount, a renamed directory and
a change of mode or owner alter none of these.
"""

import ctypes
import os
import struct

AT_FDCWD = -100
STATX_BTIME = 0x800
# This reads three fields of Linux's struct statx: the mask of valid fields, and the seconds and
# nanoseconds of stx_btime.
STATX = struct.Struct("=I76xqI164x")
UNKNOWN = "-"


def identity_of(path: str) -> str:
    """Return a string that identifies the file, and that is meant to be stored in it.

    The caller must hold a lock that keeps other processes from doing the same.
    """
    return f"{_tag(path)} {os.stat(path).st_ino} {_creation_time(path)}"


def is_same_file(stored: str, present: str) -> bool:
    """Tell whether two results of `identity_of` come from one file, and not from a copy."""
    (tag, inode, created), (tag_now, inode_now, created_now) = stored.split(), present.split()
    if UNKNOWN in (created, created_now):
        return (tag, inode) == (tag_now, inode_now)
    # Some file systems number their inodes anew at each mount.
    return (tag, created) == (tag_now, created_now)


def _tag(path: str) -> str:
    """Return the random tag that is kept beside the file, and make it if there is none."""
    with open(os.open(f"{path}.tag", os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
        if not (tag := file.read()):
            file.write(tag := os.urandom(8))
            file.flush()
            os.fsync(file.fileno())
    return tag.hex()


def _creation_time(path: str) -> str:
    """Return the time at which the file was created, or UNKNOWN.

    Only Linux is asked, because macOS lets a copy keep the time of its original.
    """
    statx = getattr(ctypes.CDLL(None), "statx", None)
    answer = ctypes.create_string_buffer(STATX.size)
    if statx is None or statx(AT_FDCWD, os.fsencode(path), 0, STATX_BTIME, answer):
        return UNKNOWN
    valid, seconds, nanoseconds = STATX.unpack(answer.raw)
    return f"{seconds}.{nanoseconds:09}" if valid & STATX_BTIME and seconds else UNKNOWN
