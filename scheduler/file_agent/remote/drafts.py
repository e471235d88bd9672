"""Drafts, the hidden files in which content is collected before it gets its name."""

import errno
import fcntl
import os
import stat
from contextlib import suppress
from typing import Dict

from scheduler.file_agent.remote import items, wire
from scheduler.file_agent.remote.wire import Problem

ACL_NAMES = {"system.posix_acl_access", "system.nfs4_acl"}


def new_path(directory: str) -> str:
    return os.path.join(directory, f".jobdeck-{os.urandom(8).hex()}.part")


def create(path: str, mode: int) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)


def discard(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def check_replaceable(path: str) -> bool:
    """Refuse what a file cannot replace. Return whether there is a regular file."""
    if os.path.islink(path) or not os.path.exists(path):
        return False
    if not os.path.isfile(path):
        raise Problem(f"{path} exists and is not a regular file.", errno.EEXIST)
    if not os.access(path, os.W_OK):
        raise Problem(f"{path} is read-only.", errno.EACCES)
    return True


def replace_content(draft: str, path: str, keeps_links: bool) -> None:
    """Give a file the draft's content. It keeps its owner, mode and ACL."""
    if not (keeps_links and os.stat(path).st_nlink > 1) and copy_attributes(path, draft):
        wire.require_portal()
        os.rename(draft, path)
        return
    os.chmod(draft, 0o600)
    with open(draft, "rb") as source, open(path, "r+b") as target:
        if keeps_links:
            _lock(target.fileno())
        old_size, size = os.fstat(target.fileno()).st_size, os.fstat(source.fileno()).st_size
        wire.require_portal()
        # The part past the old end goes first, so that a full disk leaves the old content whole.
        try:
            source.seek(old_size)
            for chunk in items.chunks_of(source.read):
                _write_all(target.fileno(), chunk, source.tell() - len(chunk))
            os.fsync(target.fileno())
        except OSError:
            os.truncate(target.fileno(), old_size)
            raise
        source.seek(0)
        while target.tell() < min(old_size, size):
            target.write(source.read(1024 * 1024))
        target.truncate(size)
        target.flush()
        os.fsync(target.fileno())
    with suppress(PermissionError):  # Only its owner may set a file's time.
        os.utime(path, (os.path.getatime(path), os.path.getmtime(draft)))
    os.unlink(draft)


def _lock(descriptor: int) -> None:
    """Take the lock that a save takes, so that an upload which has hung cannot mix with it."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Problem("Another program has locked the file. Upload it again later.") from None
    except OSError:
        pass  # Not every file system has locks.


def copy_attributes(model: str, path: str) -> bool:
    """Give `path` the owner, mode and ACL of `model` as far as possible, and tell if it has them.

    If it cannot have the group or the ACL, its group gets no more than everyone has.
    """
    status, wanted = os.stat(model), _extended_attributes(model)
    for owner in (-1, status.st_uid):
        with suppress(OSError):
            os.chown(path, owner, status.st_gid)
    made, mode = os.stat(path), stat.S_IMODE(status.st_mode)
    if made.st_gid == status.st_gid:
        for name in ACL_NAMES & set(_extended_attributes(path)) - set(wanted):
            with suppress(OSError):
                os.removexattr(path, name)
        for name, value in wanted.items():
            with suppress(OSError):
                os.setxattr(path, name, value)
    found = _extended_attributes(path)
    has_acl = all(found.get(name) == wanted.get(name) for name in ACL_NAMES)
    if not (has_acl and made.st_gid == status.st_gid):
        mode &= 0o700 if ACL_NAMES & set(wanted) else 0o1707 | (mode & 0o7) << 3
    if made.st_uid != status.st_uid:
        mode &= ~stat.S_ISUID
    with suppress(PermissionError):  # Some file systems have no modes.
        os.chmod(path, mode)
    return found == wanted and (made.st_uid, made.st_gid) == (status.st_uid, status.st_gid)


def _extended_attributes(path: str) -> Dict[str, bytes]:
    with suppress(OSError, AttributeError):  # Only Linux has them.
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return {}


def _write_all(descriptor: int, data: bytes, offset: int) -> None:
    while data:
        count = os.pwrite(descriptor, data, offset)
        data, offset = data[count:], offset + count
