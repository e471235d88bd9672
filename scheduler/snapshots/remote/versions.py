"""Describes a file on disk as git would, so that it can be compared with one in a commit."""

import hashlib
import os
import stat

from scheduler.snapshots.remote.contents import LINK_MODE

CHUNK_BYTES = 1024**2


def mode_of(info: os.stat_result) -> str:
    if stat.S_ISLNK(info.st_mode):
        return LINK_MODE
    return "100755" if info.st_mode & stat.S_IXUSR else "100644"


def stamp_of(info: os.stat_result) -> str:
    """Return what stands for the content of a file that is too large to read, or is secret."""
    return f"{info.st_size}:{info.st_mtime_ns}"


def read(place: str, info: os.stat_result) -> bytes:
    if stat.S_ISLNK(info.st_mode):
        return os.readlink(os.fsencode(place))
    with open(place, "rb") as file:
        return file.read(info.st_size)


def blob_of(data: bytes, like: str) -> str:
    """Return git's name for the content, by the hash that made the name `like`."""
    return hashlib.new(_hash_of(like), b"blob %d\0" % len(data) + data).hexdigest()


def blob_of_large(place: str, info: os.stat_result, like: str) -> str:
    digest = hashlib.new(_hash_of(like), b"blob %d\0" % info.st_size)
    with open(place, "rb") as file:
        for chunk in iter(lambda: file.read(CHUNK_BYTES), b""):
            digest.update(chunk)
    return digest.hexdigest()


def _hash_of(name: str) -> str:
    return "sha256" if len(name) == 64 else "sha1"
