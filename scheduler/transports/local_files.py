"""Carries out file operations on the machine that Jobdeck runs on, each with a deadline."""

import errno
import os
import stat
import subprocess
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from scheduler.model.errors import NotFound
from scheduler.transports import local_deadlines, local_saves
from scheduler.transports.files import (
    CHUNK_BYTES,
    FileInfo,
    Files,
    Kind,
    check_path,
    draft_beside,
    file_error,
    parents_within,
)
from scheduler.transports.permissions import Permissions, of_local_file

T = TypeVar("T")

KINDS = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.DIRECTORY, stat.S_IFLNK: Kind.LINK}
ENTRIES_PER_STEP = 200
CHANGE = "change"  # All changes to a path have this in their key, so they keep their order.


class LocalFiles(Files):
    def home(self) -> str:
        return os.path.expanduser("~")

    def umask(self) -> int:
        # os.umask can read the umask only by changing it, which other threads would notice.
        with suppress(OSError, IndexError), open("/proc/self/status", "rb") as status:
            return int(status.read().split(b"\nUmask:")[1].split()[0], 8)
        return int(subprocess.check_output(["/bin/sh", "-c", "umask"]), 8)

    def permissions(self, paths: Sequence[str]) -> dict[str, Permissions]:
        found = {}
        for path in map(check_path, paths):
            with suppress(OSError):
                key = ("permissions", path)
                found[path] = local_deadlines.call(key, partial(of_local_file, path))
        return found

    def set_mode(self, path: str, mode: int) -> None:
        _call(CHANGE, path, lambda: os.chmod(path, mode))

    def resolve(self, path: str) -> str:
        return _call("resolve", path, lambda: os.path.realpath(path))

    def stat(self, path: str) -> FileInfo:
        return _call("stat", path, lambda: _describe(path, os.path.basename(path)))

    def list(self, directory: str) -> Sequence[FileInfo]:
        return tuple(_entries(directory, prefix=""))

    def walk(self, directory: str) -> Generator[FileInfo]:
        prefixes = [""]
        while prefixes:
            prefix = prefixes.pop()
            path = os.path.join(directory, prefix.rstrip("/")) if prefix else directory
            try:
                for entry in _entries(path, prefix):
                    yield entry
                    if entry.kind is Kind.DIRECTORY:
                        prefixes.append(f"{entry.name}/")
            except NotFound:
                if not prefix:
                    raise

    def read(self, path: str, offset: int = 0, length: int | None = None) -> Generator[bytes]:
        return _iterate("read", path, _chunks(path, offset, length), per_step=1)

    def write(
        self, path: str, chunks: Iterable[bytes], *, mode: int = 0o666, draft: str = ""
    ) -> None:
        draft = draft or draft_beside(path)
        saving = local_saves.steps(path, mode, draft, self.spare_draft(draft))

        def step(work: Callable[[], object]) -> None:
            local_deadlines.call((CHANGE, path), work, if_late=saving.close)

        def read_chunks() -> Iterator[bytes]:
            try:
                yield from chunks
            except Exception:
                step(saving.close)  # This removes the draft.
                raise

        advance = partial(next, saving, None)
        with _translate_errors(path):
            step(advance)
            for chunk in read_chunks():
                step(partial(saving.send, chunk))
            step(advance)  # The draft is now whole, and the file is still as it was.
            step(advance)

    def make_directory(
        self, path: str, *, exist_ok: bool = False, within: str = "/", mode: int = 0o777
    ) -> None:
        def make() -> None:
            for parent in parents_within(within, path):
                if not os.path.exists(parent):
                    with suppress(FileExistsError):  # Another upload has just made it.
                        os.mkdir(parent)
            try:
                os.mkdir(path, mode)
            except OSError:
                if not (exist_ok and os.path.isdir(path)):
                    raise

        _call(CHANGE, path, make)

    def make_link(self, path: str, target: str) -> None:
        _call(CHANGE, path, lambda: os.symlink(check_path(target), path))

    def rename(self, path: str, new_path: str) -> None:
        if _call("exists", new_path, lambda: os.path.lexists(new_path)):
            raise file_error(errno.EEXIST, new_path)
        _call(CHANGE, path, lambda: os.rename(path, new_path))

    def remove(self, path: str) -> None:
        path = path.rstrip("/")  # With a slash at the end, a link would be followed.
        for _ in _iterate(CHANGE, path, _removal(path), ENTRIES_PER_STEP):
            pass


def _call(operation: str, path: str, step: Callable[[], T]) -> T:
    with _translate_errors(path):
        return local_deadlines.call((operation, path), step)


def _iterate(operation: str, path: str, items: Generator[T], per_step: int) -> Generator[T]:
    with _translate_errors(path):
        yield from local_deadlines.iterate((operation, path), items, per_step=per_step)


@contextmanager
def _translate_errors(path: str) -> Iterator[None]:
    """Check the path, and turn an `OSError` into an error that a user can be shown."""
    check_path(path)
    try:
        yield
    except OSError as error:
        raise file_error(error.errno, path) from error


def _chunks(path: str, offset: int, length: int | None) -> Generator[bytes]:
    with open(path, "rb", opener=_open_without_waiting) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise file_error(errno.EINVAL, path)
        file.seek(offset)
        while chunk := file.read(CHUNK_BYTES if length is None else min(length, CHUNK_BYTES)):
            yield chunk
            if length is not None:
                length -= len(chunk)


def _open_without_waiting(path: str, flags: int) -> int:
    """Open a file without blocking, as a pipe otherwise would until something writes to it."""
    return os.open(path, flags | os.O_NONBLOCK)


def _describe(path: str, name: str) -> FileInfo:
    status = os.lstat(path)
    kind = KINDS.get(stat.S_IFMT(status.st_mode), Kind.OTHER)
    target = os.readlink(path) if kind is Kind.LINK else ""
    mode = stat.S_IMODE(status.st_mode)
    return FileInfo(name, kind, status.st_size, status.st_mtime, mode, target)


def _entries(directory: str, prefix: str) -> Generator[FileInfo]:
    def scan() -> Generator[FileInfo]:
        with os.scandir(directory) as found:
            for entry in found:
                # A running job may remove the file.
                with suppress(NotFound), _translate_errors(entry.path):
                    yield _describe(entry.path, prefix + entry.name)

    return _iterate("list", directory, scan(), ENTRIES_PER_STEP)


def _removal(name: str, parent: int | None = None) -> Generator[None]:
    """Remove a file or a tree. It yields before each removal, where it can be given up."""
    if not stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
        yield
        os.unlink(name, dir_fd=parent)
        return
    # Through descriptors, a link that replaces a directory meanwhile is not followed.
    directory = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        for child in os.listdir(directory):
            yield from _removal(child, directory)
    finally:
        os.close(directory)
    yield
    os.rmdir(name, dir_fd=parent)
