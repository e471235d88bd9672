"""Deletes for good, moves into the trash and back, and removes the originals of a move."""

import errno
import os
import stat
from contextlib import suppress
from typing import Iterator, List, Optional

from scheduler.file_agent.remote import clashes, items, wire
from scheduler.file_agent.remote.bounds import TRASH_PREFIX, is_within
from scheduler.file_agent.remote.items import Item
from scheduler.file_agent.remote.progress import DONE, FAILED, Progress
from scheduler.file_agent.remote.wire import Problem

_AS_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def remove(path: str, name: str, progress: Progress, parent: Optional[int] = None) -> bool:
    """Delete a tree, and return whether it has gone.

    It goes by descriptors, so a directory that someone swaps for a link is not followed.
    """
    progress.current = name
    progress.advance()
    try:
        status = os.lstat(path, dir_fd=parent)
        if not stat.S_ISDIR(status.st_mode):
            os.unlink(path, dir_fd=parent)
            progress.note(name)
            return True
        directory = os.open(path, _AS_DIRECTORY, dir_fd=parent)
        try:
            if status.st_uid == os.getuid() and not status.st_mode & stat.S_IWUSR:
                os.fchmod(directory, status.st_mode | stat.S_IRWXU)
            gone = [remove(x, f"{name}/{x}", progress, directory) for x in os.listdir(directory)]
        finally:
            os.close(directory)
        if all(gone):
            os.rmdir(path, dir_fd=parent)
        return all(gone)
    except OSError as error:
        if parent is not None and error.errno == errno.ENOENT:
            return True
        progress.note_error(name, error)
        return False


def remove_originals(arrived: List[Item], progress: Progress) -> None:
    """Remove what has been copied, unless it has changed since. A directory must be empty."""
    for item in reversed(arrived):
        progress.advance()
        try:
            if item.kind == items.DIRECTORY:
                with suppress(OSError):  # What is still in it has been reported, or is new.
                    os.rmdir(item.path)
            elif items.stamp_of(os.lstat(item.path)) == item.stamp:
                os.unlink(item.path)
            else:
                progress.note(item.name, FAILED, "It changed while it was copied, so it was kept.")
        except FileNotFoundError:
            continue
        except OSError as error:
            detail = f"It was copied, but the original stays: {wire.explain(error)}"
            progress.note(item.name, FAILED, detail)


def move_to_trash(path: str, label: str) -> str:
    """Rename `path` into a trash on its own file system, and return where it now is."""
    os.lstat(path)
    failure = OSError(errno.EXDEV, "no place for it was found")
    for directory in _homes_for_trash(os.path.dirname(path)):
        trash = os.path.join(directory, f"{TRASH_PREFIX}{os.getuid()}")
        try:
            with suppress(FileExistsError):
                os.mkdir(trash, 0o700)
            status = os.lstat(trash)
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid():
                os.rename(path, os.path.join(trash, label))
                return os.path.join(trash, label)
        except OSError as error:  # A quota for one directory tree counts as another file system.
            failure = error
        with suppress(OSError):
            os.rmdir(trash)
    raise Problem(f"It cannot be kept for undoing. {wire.explain(failure)} Try “Delete now”.")


def restore(kept: str, path: str, progress: Progress) -> None:
    directory, name = os.path.split(path)
    os.lstat(kept)
    usual = os.umask(0o077)  # The directories that were around it may have been private.
    try:
        os.makedirs(directory, exist_ok=True)
    finally:
        os.umask(usual)
    new_name = clashes.free_name(directory, name) if os.path.lexists(path) else name
    os.rename(kept, os.path.join(directory, new_name))
    progress.note(name, DONE, "" if new_name == name else f"It is now {new_name}.")


def _homes_for_trash(parent: str) -> Iterator[str]:
    """Yield the user's own directories above `parent`, from the top down, and then `parent`."""
    home = os.path.realpath(os.path.expanduser("~"))
    parts, device = parent.split("/"), os.stat(parent).st_dev
    for depth in range(2, len(parts)):
        directory = "/".join(parts[:depth])
        status = os.stat(directory)
        is_own = status.st_uid == os.getuid() and not status.st_mode & stat.S_IWOTH
        if is_own and status.st_dev == device and not is_within(os.path.dirname(home), directory):
            yield directory
    yield parent
