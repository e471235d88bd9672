"""Saves a file on the machine that Jobdeck runs on, by way of a draft."""

import errno
import os
import shlex
import stat
import subprocess
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress

from scheduler.model.commands import Reply
from scheduler.transports import file_scripts, write_in_place
from scheduler.transports.files import file_error

# Each step has a deadline, so the last must not have gigabytes left to send to a file server.
MAX_UNSYNCED_BYTES = 128 * 1024**2


def steps(
    path: str, mode: int, draft: str, spare_draft: str
) -> Generator[None, bytes | None, None]:
    """Write the chunks that are sent, up to None. One more step then changes the file itself."""
    beside = draft
    if _is_existing_file(path):
        mode = 0o600
        if not os.access(os.path.dirname(path), os.W_OK):
            draft = spare_draft
    directory, name = os.path.split(draft)
    with ExitStack() as stack:
        # Through this descriptor the draft is found even if its directory is renamed.
        parent = stack.enter_context(_open_directory(directory))
        descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
        stack.callback(_discard, name, parent)
        with open(descriptor, "wb") as file:
            synced = 0
            while (chunk := (yield)) is not None:
                file.write(chunk)
                if file.tell() - synced >= MAX_UNSYNCED_BYTES:
                    file.flush()
                    os.fsync(descriptor)
                    synced = file.tell()
            file.flush()
            can_rename = draft == beside and (
                not _is_existing_file(path) or _copy_metadata(descriptor, path)
            )
            if not can_rename:
                os.fchmod(descriptor, 0o600)
            os.fsync(descriptor)
        yield
        if can_rename:
            os.replace(name, path, src_dir_fd=parent)
        else:
            _write_in_place(draft, path)


@contextmanager
def _open_directory(directory: str) -> Iterator[int]:
    # O_PATH, which macOS lacks, needs no permission to list the directory.
    descriptor = os.open(directory, getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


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
    # The script changes directory itself, since `cwd=` on a hung one could stop every thread.
    script = f"""{{ {file_scripts.PRELUDE}
        cd -P -- {shlex.quote(directory)} || exit
        draft={shlex.quote(name)}
        {write_in_place.script(path)}
    }}"""
    done = subprocess.run(
        file_scripts.BASH.split(),
        input=os.fsencode(script),
        capture_output=True,
        cwd="/",
        env={"PATH": os.environ.get("PATH", os.defpath)},
        start_new_session=True,
    )
    if done.returncode:
        raise write_in_place.failure(Reply(done.returncode, done.stdout, done.stderr), path)
