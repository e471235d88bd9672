"""Carries out file operations on the machine that Jobdeck runs on."""

import errno
import os
import shlex
import shutil
import stat
import subprocess
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from scheduler.model.commands import Reply
from scheduler.model.errors import NotFound
from scheduler.transports import file_scripts, write_in_place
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

KINDS = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.DIRECTORY, stat.S_IFLNK: Kind.LINK}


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
        for path in paths:
            with suppress(OSError):
                found[path] = of_local_file(check_path(path))
        return found

    def set_mode(self, path: str, mode: int) -> None:
        with _translate_errors(path):
            os.chmod(path, mode)

    def resolve(self, path: str) -> str:
        return os.path.realpath(check_path(path))

    def stat(self, path: str) -> FileInfo:
        with _translate_errors(path):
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
        with _translate_errors(path), open(path, "rb", opener=_open_without_waiting) as file:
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
        draft = beside = draft or draft_beside(path)
        with _translate_errors(path), ExitStack() as stack:
            if _is_existing_file(path):
                mode = 0o600
                if not os.access(os.path.dirname(path), os.W_OK):
                    draft = self.spare_draft(draft)
            directory, name = os.path.split(draft)
            # Through this descriptor the draft is found even if its directory is renamed.
            parent = stack.enter_context(_open_directory(directory))
            descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
            stack.callback(_discard, name, parent)
            with open(descriptor, "wb") as file:
                file.writelines(chunks)
                file.flush()
                can_rename = draft == beside and (
                    not _is_existing_file(path) or _copy_metadata(descriptor, path)
                )
                if not can_rename:
                    os.fchmod(descriptor, 0o600)
                os.fsync(descriptor)
            if can_rename:
                os.replace(name, path, src_dir_fd=parent)
            else:
                _write_in_place(draft, path)

    def make_directory(
        self, path: str, *, exist_ok: bool = False, within: str = "/", mode: int = 0o777
    ) -> None:
        with _translate_errors(path):
            for parent in parents_within(within, path):
                if not os.path.exists(parent):
                    with suppress(FileExistsError):  # Another upload has just made it.
                        os.mkdir(parent)
            try:
                os.mkdir(path, mode)
            except OSError:
                if not (exist_ok and os.path.isdir(path)):
                    raise

    def make_link(self, path: str, target: str) -> None:
        with _translate_errors(path):
            os.symlink(check_path(target), path)

    def rename(self, path: str, new_path: str) -> None:
        if os.path.lexists(check_path(new_path)):
            raise file_error(errno.EEXIST, new_path)
        with _translate_errors(path):
            os.rename(path, new_path)

    def remove(self, path: str) -> None:
        path = path.rstrip("/")  # With a slash at the end, a link would be followed.
        with _translate_errors(path):
            if stat.S_ISDIR(os.lstat(path).st_mode):
                shutil.rmtree(path)
            else:
                os.unlink(path)


@contextmanager
def _translate_errors(path: str) -> Iterator[None]:
    """Check the path, and turn an `OSError` into an error that a user can be shown."""
    check_path(path)
    try:
        yield
    except OSError as error:
        raise file_error(error.errno, path) from error


@contextmanager
def _open_directory(directory: str) -> Iterator[int]:
    # O_PATH, which macOS lacks, needs no permission to list the directory.
    descriptor = os.open(directory, getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _open_without_waiting(path: str, flags: int) -> int:
    """Open a file without blocking, as a pipe otherwise would until something writes to it."""
    return os.open(path, flags | os.O_NONBLOCK)


def _describe(path: str, name: str) -> FileInfo:
    status = os.lstat(path)
    kind = KINDS.get(stat.S_IFMT(status.st_mode), Kind.OTHER)
    target = os.readlink(path) if kind is Kind.LINK else ""
    mode = stat.S_IMODE(status.st_mode)
    return FileInfo(name, kind, status.st_size, status.st_mtime, mode, target)


def _entries(directory: str, prefix: str) -> Iterator[FileInfo]:
    with _translate_errors(directory), os.scandir(directory) as found:
        for entry in found:
            with (
                suppress(NotFound),
                _translate_errors(entry.path),
            ):  # A running job may remove the file.
                yield _describe(entry.path, prefix + entry.name)


def _discard(name: str, directory: int) -> None:
    with suppress(OSError):
        os.unlink(name, dir_fd=directory)


def _is_existing_file(path: str) -> bool:
    """Return whether writing to `path` changes an existing file. Raises if that is read-only."""
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    if not os.access(path, os.W_OK):
        raise file_error(errno.EACCES, path)
    return True


def _copy_metadata(draft: int, path: str) -> bool:
    """Try to give the draft the file's owner, mode and attributes, and tell if that worked."""
    old = os.stat(path)
    if old.st_nlink > 1:
        return False
    try:
        # In this order the draft is at no moment more open than the file.
        os.fchown(draft, old.st_uid, old.st_gid)
        wanted, present = _extended_attributes(path), _extended_attributes(draft)
        for name in present.keys() - wanted.keys():
            os.removexattr(draft, name)
        for name, value in wanted.items() - present.items():
            os.setxattr(draft, name, value)
        os.fchmod(draft, stat.S_IMODE(old.st_mode))
        return os.fstat(draft).st_mode == old.st_mode and _extended_attributes(draft) == wanted
    except OSError:
        return False


def _extended_attributes(file: str | int) -> dict[str, bytes]:
    """Return the extended attributes, among which Linux keeps ACLs. macOS has no such call."""
    try:
        names = os.listxattr(file) if hasattr(os, "listxattr") else []
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}
    return {name: os.getxattr(file, name) for name in names}


def _write_in_place(draft: str, path: str) -> None:
    directory, name = os.path.split(draft)
    # bash runs nothing in braces before it has read them all, so a cut script does not run.
    script = (
        f"{{ {file_scripts.PRELUDE}\ndraft={shlex.quote(name)}\n{write_in_place.script(path)}\n}}"
    )
    done = subprocess.run(
        file_scripts.BASH.split(),
        input=os.fsencode(script),
        capture_output=True,
        cwd=directory,
        env={"PATH": os.environ.get("PATH", os.defpath)},
        start_new_session=True,
    )
    if done.returncode:
        raise write_in_place.failure(Reply(done.returncode, done.stdout, done.stderr), path)
