"""Files on the machine that Jobdeck runs on."""

import errno
import os
import shutil
import stat
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from scheduler.errors import NotFound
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

KINDS = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.DIRECTORY, stat.S_IFLNK: Kind.LINK}


class LocalFiles(Files):
    def home(self) -> str:
        return os.path.expanduser("~")

    def resolve(self, path: str) -> str:
        return os.path.realpath(check_path(path))

    def stat(self, path: str) -> FileInfo:
        with _explained(path):
            return _describe(path, os.path.basename(path))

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
        with _explained(path), open(path, "rb", opener=_open_without_waiting) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise file_error(errno.EINVAL, path)
            file.seek(offset)
            while chunk := file.read(CHUNK_BYTES if length is None else min(length, CHUNK_BYTES)):
                yield chunk
                if length is not None:
                    length -= len(chunk)

    def write(
        self, path: str, chunks: Iterable[bytes], *, mode: int = 0o666, draft: str = ""
    ) -> None:
        directory, name = os.path.split(draft or draft_beside(path))
        # By its directory's descriptor the draft is found even if the directory is renamed.
        with _explained(path), _opened(directory) as parent:
            descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
            try:
                with open(descriptor, "wb") as file:
                    _take_over_permissions(path, descriptor)
                    file.writelines(chunks)
                    file.flush()
                    os.fsync(descriptor)
                os.replace(name, path, src_dir_fd=parent)
            finally:
                with suppress(OSError):
                    os.unlink(name, dir_fd=parent)

    def make_directory(self, path: str, *, exist_ok: bool = False, within: str = "/") -> None:
        with _explained(path):
            for parent in parents_within(within, path):
                if not os.path.exists(parent):
                    with suppress(FileExistsError):  # another upload has just made it
                        os.mkdir(parent)
            try:
                os.mkdir(path)
            except OSError:
                if not (exist_ok and os.path.isdir(path)):
                    raise

    def make_link(self, path: str, target: str) -> None:
        with _explained(path):
            os.symlink(check_path(target), path)

    def rename(self, path: str, new_path: str) -> None:
        if os.path.lexists(check_path(new_path)):
            raise file_error(errno.EEXIST, new_path)
        with _explained(path):
            os.rename(path, new_path)

    def remove(self, path: str) -> None:
        path = path.rstrip("/")  # with a slash at the end, a link would be followed
        with _explained(path):
            if stat.S_ISDIR(os.lstat(path).st_mode):
                shutil.rmtree(path)
            else:
                os.unlink(path)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    check_path(path)
    try:
        yield
    except OSError as error:
        raise file_error(error.errno, path) from error


@contextmanager
def _opened(directory: str) -> Iterator[int]:
    # O_PATH, which macOS lacks, needs no permission to list the directory.
    descriptor = os.open(directory, getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _open_without_waiting(path: str, flags: int) -> int:
    """Opening a pipe would block until something writes to it."""
    return os.open(path, flags | os.O_NONBLOCK)


def _describe(path: str, name: str) -> FileInfo:
    status = os.lstat(path)
    kind = KINDS.get(stat.S_IFMT(status.st_mode), Kind.OTHER)
    target = os.readlink(path) if kind is Kind.LINK else ""
    mode = stat.S_IMODE(status.st_mode)
    return FileInfo(name, kind, status.st_size, status.st_mtime, mode, target)


def _entries(directory: str, prefix: str) -> Iterator[FileInfo]:
    with _explained(directory), os.scandir(directory) as found:
        for entry in found:
            with suppress(NotFound), _explained(entry.path):  # a running job may remove it
                yield _describe(entry.path, prefix + entry.name)


def _take_over_permissions(path: str, descriptor: int) -> None:
    try:
        old = os.stat(path)
    except FileNotFoundError:
        return
    if not os.access(path, os.W_OK):
        raise file_error(errno.EACCES, path)
    with suppress(PermissionError):  # the user has left that group
        os.fchown(descriptor, -1, old.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
