"""Files on another machine."""

import posixpath
import secrets
import stat
import tempfile
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from scheduler.commands import Command, Run
from scheduler.errors import Conflict, DiskFull, Unreachable
from scheduler.transports.base import LOGIN_VARIABLES_MAX_AGE_SECONDS
from scheduler.transports.files import CHUNK_BYTES, FileInfo, Files, Kind, draft_beside, file_error
from scheduler.transports.ssh import file_scripts as scripts
from scheduler.transports.ssh.connection import Use
from scheduler.transports.ssh.pool import Pool
from scheduler.transports.ssh.process import Process

# cp shows no progress, so it is given the time that a very slow file system would need.
SLOWEST_BYTES_PER_SECOND = 1_000_000
SLOWEST_FILES_PER_SECOND = 20


class SshFiles(Files):
    def __init__(self, pool: Pool, host: str, run: Run, stall_seconds: float) -> None:
        self._pool = pool
        self._host = host
        self._run_command = run
        self._stall_seconds = stall_seconds
        self._home = ""
        self._umask = 0o077
        self._umask_expires = 0.0

    def home(self) -> str:
        self._home = self._home or scripts.decode(self._run(scripts.HOME, "~"))
        return self._home

    def resolve(self, path: str) -> str:
        return scripts.decode(self._run(scripts.resolve(path), path))

    def stat(self, path: str) -> FileInfo:
        (entry,) = scripts.entries([self._run(scripts.stat(path), path)])
        return replace(entry, name=posixpath.basename(path))

    def list(self, directory: str) -> Sequence[FileInfo]:
        return tuple(self._find(directory, recursive=False))

    def walk(self, directory: str) -> Generator[FileInfo]:
        return self._find(directory, recursive=True)

    def read(self, path: str, offset: int = 0, length: int | None = None) -> Generator[bytes]:
        yield from self._stream(scripts.read(path, offset, length), path, transfer=True)

    def write(
        self, path: str, chunks: Iterable[bytes], *, mode: int = 0o666, draft: str = ""
    ) -> None:
        seal = secrets.token_hex(16)
        script = scripts.write(path, draft or draft_beside(path), mode, self._login_umask(), seal)
        with self._started(script, transfer=True) as process:
            if all(map(process.send, _ending_on_error(chunks, process))):
                process.send(seal.encode())
            _finish(process, path)

    def make_directory(self, path: str, *, exist_ok: bool = False, within: str = "/") -> None:
        umask = self._login_umask()
        self._run(scripts.make_directory(path, umask, exist_ok=exist_ok, within=within), path)

    def make_link(self, path: str, target: str) -> None:
        self._run(scripts.make_link(path, target), path)

    def rename(self, path: str, new_path: str) -> None:
        with self._started(scripts.rename(path, new_path)) as process:
            reply = process.finish()
        if reply.exit_code:
            error = scripts.failure(reply, path)
            raise scripts.failure(reply, new_path) if isinstance(error, Conflict) else error

    def remove(self, path: str) -> None:
        for _ in self._stream(scripts.remove(path), path, transfer=False):
            pass

    def copy(self, source: str, entries: Sequence[FileInfo], target: str) -> None:
        files = [entry for entry in entries if entry.kind is Kind.FILE]
        seconds = (
            self._stall_seconds
            + len(entries) / SLOWEST_FILES_PER_SECOND
            + sum(file.size for file in files) / SLOWEST_BYTES_PER_SECOND
        )

        umask = self._login_umask()

        def run(script: str, words: Sequence[str], directory: str) -> None:
            if not words:
                return
            with self._started(script, transfer=True, seconds=seconds) as process:
                process.send(scripts.words(words))
                reply = process.finish()
            if reply.exit_code:
                name = scripts.decode(reply.stdout)
                error = scripts.failure(reply, posixpath.join(directory, name).rstrip("/"))
                if isinstance(error, DiskFull):
                    error = scripts.failure(reply, f"{target}/{name}")
                raise error

        directories = [entry.name for entry in entries if entry.kind is Kind.DIRECTORY]
        links = [(entry.link_target, entry.name) for entry in entries if entry.kind is Kind.LINK]
        read_only = [file.name for file in files if not file.mode & stat.S_IWUSR]
        run(scripts.copy_directories(source, target, umask), directories, target)
        run(scripts.copy_files(source, target, umask), [file.name for file in files], source)
        run(scripts.for_each(target, umask, ["chmod", "u+w"]), read_only, target)
        ln = scripts.for_each(target, umask, ["ln", "-sT"], pairs=True)
        run(ln, [word for link in links for word in link], target)

    def _read_from(self, origin: Files, path: str) -> Generator[bytes]:
        if not isinstance(origin, SshFiles):
            yield from origin.read(path)
            return
        # Holding a channel here while waiting for one there would deadlock with opposite copies.
        with tempfile.TemporaryFile() as spool:
            try:
                spool.writelines(origin.read(path))
                spool.seek(0)
            except OSError as error:
                raise file_error(error.errno, tempfile.gettempdir()) from error
            yield from iter(lambda: spool.read(CHUNK_BYTES), b"")

    def _find(self, directory: str, *, recursive: bool) -> Generator[FileInfo]:
        script = scripts.find(directory, recursive=recursive)
        with self._started(script, transfer=recursive) as process:
            yield from scripts.entries(process.output())
            scripts.check_find(process.finish(), directory)

    def _login_umask(self) -> int:
        """Profiles set it, and sshd runs none for a command."""
        if time.monotonic() >= self._umask_expires:
            reply = self._run_command(Command(("sh", "-c", "umask"), fresh_login=True))
            try:
                self._umask = int(reply.text.split()[0], 8)
            except (IndexError, ValueError):
                raise Unreachable(f"The login's umask is unknown: {reply.complaint}") from None
            self._umask_expires = time.monotonic() + LOGIN_VARIABLES_MAX_AGE_SECONDS
        return self._umask

    @contextmanager
    def _started(
        self, script: str, *, transfer: bool = False, seconds: float | None = None
    ) -> Iterator[Process]:
        with self._pool.channel(Use.TRANSFER if transfer else Use.FILES) as channel:
            process = Process(channel, self._host, seconds or self._stall_seconds, while_idle=True)
            process.start(scripts.BASH, scripts.PRELUDE + script)
            yield process

    def _stream(self, script: str, path: str, *, transfer: bool) -> Generator[bytes]:
        with self._started(script, transfer=transfer) as process:
            yield from process.output()
            _finish(process, path)

    def _run(self, script: str, path: str) -> bytes:
        return b"".join(self._stream(script, path, transfer=False))


def _finish(process: Process, path: str) -> None:
    reply = process.finish()
    if reply.exit_code:
        raise scripts.failure(reply, path)


def _ending_on_error(chunks: Iterable[bytes], process: Process) -> Iterator[bytes]:
    """If `chunks` raises, let the script remove its draft before anyone looks again."""
    try:
        yield from chunks
    except Exception:
        with suppress(Unreachable):
            process.finish()
        raise
