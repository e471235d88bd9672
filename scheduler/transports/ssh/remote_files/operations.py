"""Carries out file operations on another machine, by running a bash script for each."""

import posixpath
import secrets
import tempfile
import time
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from scheduler.model.commands import Command, Run
from scheduler.model.errors import Conflict, DiskFull, Unreachable
from scheduler.transports import file_scripts, write_in_place
from scheduler.transports.base import LOGIN_VARIABLES_MAX_AGE_SECONDS
from scheduler.transports.files import CHUNK_BYTES, FileInfo, Files, Kind, draft_beside, file_error
from scheduler.transports.permissions import Permissions
from scheduler.transports.ssh.connections.connection import ChannelUse
from scheduler.transports.ssh.connections.pool import Pool
from scheduler.transports.ssh.remote_files import permission_scripts, scripts
from scheduler.transports.ssh.remote_process import RemoteProcess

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

    def umask(self) -> int:
        """Return the umask of a login shell, since sshd runs no profile for a plain command."""
        if time.monotonic() >= self._umask_expires:
            reply = self._run_command(Command(("sh", "-c", "umask"), fresh_login=True))
            try:
                self._umask = int(reply.text.split()[0], 8)
            except (IndexError, ValueError):
                raise Unreachable(f"The login's umask is unknown: {reply.complaint}") from None
            self._umask_expires = time.monotonic() + LOGIN_VARIABLES_MAX_AGE_SECONDS
        return self._umask

    def permissions(self, paths: Sequence[str]) -> dict[str, Permissions]:
        listed = list(
            permission_scripts.parse_modes(self._run_with_input(permission_scripts.LIST, paths))
        )
        plain = {path: permissions for path, permissions, _ in listed}
        with_acl = [path for path, _, has_acl in listed if has_acl]
        found = plain | {path: plain[path].with_unknown_acl() for path in with_acl}
        output = self._run_with_input(permission_scripts.READ_ACLS, with_acl)
        for path, acl, default_acl in permission_scripts.parse_acls(output):
            if path in plain:
                found[path] = replace(plain[path], acl=acl, default_acl=default_acl)
        return found

    def set_mode(self, path: str, mode: int) -> None:
        self._run(scripts.set_mode(path, mode), path)

    def resolve(self, path: str) -> str:
        return scripts.decode(self._run(scripts.resolve(path), path))

    def stat(self, path: str) -> FileInfo:
        (entry,) = scripts.parse_entries([self._run(scripts.stat(path), path)])
        return replace(entry, name=posixpath.basename(path))

    def list(self, directory: str) -> Sequence[FileInfo]:
        return tuple(self._find(directory, recursive=False))

    def list_each(self, directory: str, folders: Sequence[str]) -> Generator[FileInfo]:
        script = _after_all_input(scripts.list_each(directory))
        with self.start_script(script, transfer=True) as process:
            process.send(scripts.encode_words(f"./{folder}" for folder in folders))
            for entry in scripts.parse_entries(process.output()):
                yield replace(entry, name=entry.name.removeprefix("./"))
            scripts.check_find(process.finish(), directory)

    def walk(self, directory: str) -> Generator[FileInfo]:
        return self._find(directory, recursive=True)

    def read(self, path: str, offset: int = 0, length: int | None = None) -> Generator[bytes]:
        yield from self._stream(scripts.read(path, offset, length), path, transfer=True)

    def write(
        self, path: str, chunks: Iterable[bytes], *, mode: int = 0o666, draft: str = ""
    ) -> None:
        end_marker = secrets.token_hex(16)
        script = scripts.write(path, draft or draft_beside(path), mode, self.umask(), end_marker)
        with self.start_script(script, transfer=True) as process:
            if all(map(process.send, _finish_script_on_error(chunks, process))):
                process.send(end_marker.encode())
            reply = process.finish()
        if reply.exit_code:
            raise write_in_place.failure(reply, path)

    def make_directory(
        self, path: str, *, exist_ok: bool = False, within: str = "/", mode: int = 0o777
    ) -> None:
        umask = self.umask()
        script = scripts.make_directory(path, umask, exist_ok=exist_ok, within=within, mode=mode)
        self._run(script, path)

    def make_link(self, path: str, target: str) -> None:
        self._run(scripts.make_link(path, target), path)

    def rename(self, path: str, new_path: str) -> None:
        with self.start_script(scripts.rename(path, new_path)) as process:
            reply = process.finish()
        if reply.exit_code:
            error = file_scripts.failure(reply, path)
            raise file_scripts.failure(reply, new_path) if isinstance(error, Conflict) else error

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

        umask = self.umask()

        def run(script: str, words: Sequence[str], directory: str) -> None:
            if not words:
                return
            with self.start_script(script, transfer=True, seconds=seconds) as process:
                process.send(scripts.encode_words(words))
                reply = process.finish()
            if reply.exit_code:
                name = scripts.decode(reply.stdout)
                error = file_scripts.failure(reply, posixpath.join(directory, name).rstrip("/"))
                if isinstance(error, DiskFull):
                    error = file_scripts.failure(reply, f"{target}/{name}")
                raise error

        for denied_bits, names in _in_chunks_by_mode(entries, Kind.DIRECTORY):
            run(scripts.copy_directories(source, target, umask, denied_bits), names, target)
        for denied_bits, names in _in_chunks_by_mode(entries, Kind.FILE):
            run(scripts.copy_files(source, target, umask, denied_bits), names, source)
        links = [(entry.link_target, entry.name) for entry in entries if entry.kind is Kind.LINK]
        ln = scripts.for_each(target, umask, 'ln -sT -- "$@"', pairs=True)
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
        with self.start_script(script, transfer=recursive) as process:
            yield from scripts.parse_entries(process.output())
            scripts.check_find(process.finish(), directory)

    @contextmanager
    def start_script(
        self, script: str, *, transfer: bool = False, seconds: float | None = None
    ) -> Iterator[RemoteProcess]:
        use = ChannelUse.TRANSFER if transfer else ChannelUse.FILES
        with self._pool.channel(f"exec {file_scripts.BASH}", use) as channel:
            process = RemoteProcess(
                channel, self._host, seconds or self._stall_seconds, while_idle=True
            )
            process.start(file_scripts.PRELUDE + script)
            yield process

    def _stream(self, script: str, path: str, *, transfer: bool) -> Generator[bytes]:
        with self.start_script(script, transfer=transfer) as process:
            yield from process.output()
            _finish(process, path)

    def _run(self, script: str, path: str) -> bytes:
        return b"".join(self._stream(script, path, transfer=False))

    def _run_with_input(self, script: str, words: Sequence[str]) -> bytes:
        """Return what `script` prints for `words`, whatever its exit code."""
        if not words:
            return b""
        with self.start_script(_after_all_input(script)) as process:
            process.send(scripts.encode_words(words))
            return process.finish().stdout


def _after_all_input(script: str) -> str:
    """Wrap a script so that it starts only when all its input has arrived.

    Output is not read while input is being sent, so early output could block both ends.
    """
    return f"sed -nz 'H; ${{x; s/^\\x00//; p}}' | {{ {script}; }}"


def _in_chunks_by_mode(entries: Sequence[FileInfo], kind: Kind) -> Iterator[tuple[int, list[str]]]:
    """Group the entries' names by the permission bits that their group and others lack.

    Yield those bits with each group of names. A directory comes no earlier than its parent.
    """
    batches = defaultdict(list)
    batch_of: dict[str, tuple[int, int]] = {}
    for entry in entries:
        if entry.kind is kind:
            denied_bits = ~entry.mode & 0o077
            level, parents = batch_of.get(posixpath.dirname(entry.name), (0, denied_bits))
            batch_of[entry.name] = (level + (parents != denied_bits), denied_bits)
            batches[batch_of[entry.name]].append(entry.name)
    for (_, denied_bits), names in sorted(batches.items()):
        yield denied_bits, names


def _finish(process: RemoteProcess, path: str) -> None:
    reply = process.finish()
    if reply.exit_code:
        raise file_scripts.failure(reply, path)


def _finish_script_on_error(chunks: Iterable[bytes], process: RemoteProcess) -> Iterator[bytes]:
    """Yield the chunks. If they raise, first wait for the script to remove its draft."""
    try:
        yield from chunks
    except Exception:
        with suppress(Unreachable):
            process.finish()
        raise
