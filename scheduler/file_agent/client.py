"""Sends the file agent to the login node with one request, and reads its answer."""

import errno
import json
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass
from itertools import chain
from shlex import join, quote
from typing import Any

from scheduler.file_agent.remote import wire
from scheduler.file_agent.remote.wire import Message
from scheduler.model.errors import Conflict, DiskFull, NotFound, Refused, Unreachable, Unsupported
from scheduler.remote_programs import PYTHONS, pack
from scheduler.transports import relays
from scheduler.transports.base import Transport
from scheduler.transports.files import CHUNK_BYTES
from scheduler.transports.process import Process, SocketProcess

PACKAGE = "scheduler.file_agent.remote"
NEEDS_PYTHON = "Files need Python 3.6 or later on the login node."
# The login node is under the user's control, so what comes from there is not trusted.
MAX_FRAME_BYTES = 64 * 1024**2
_ERRORS = {errno.ENOENT: NotFound, errno.EEXIST: Conflict, **dict.fromkeys(wire.FULL, DiskFull)}
_LOADER = "import sys; exec(eval(sys.stdin.buffer.readline())) # Jobdeck files"
# Python 3.6 reads file names as UTF-8 only in such a locale.
_SCRIPT = r"""
exec 2>/dev/null
two_bytes=$'\303\251'
for LC_ALL in C.UTF-8 en_US.UTF-8; do ((${{#two_bytes}} == 1)) && break; done
export LC_ALL
for python in {pythons}; do
    type -P "$python" >/dev/null && exec "$python" -I -S -X utf8 -c {loader}
done"""


@dataclass(frozen=True)
class Bounds:
    """What a request may reach. `remote.bounds` enforces it."""

    roots: list[str]
    is_job: bool = False


class Answer:
    """The agent's frames, which are read as they come."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._chunks = process.output()
        self._unread = b""
        self._has_begun = False

    def message(self) -> Message:
        return _parsed(self._frame()[1])

    def data(self) -> Iterator[bytes]:
        """Yield data up to the next message, and raise `Refused` if that has a problem."""
        while (frame := self._frame())[0] == wire.DATA:
            yield frame[1]
        if frame[0] == wire.MESSAGE and (problem := _parsed(frame[1]).get("problem")):
            raise Refused(problem)

    def _frame(self) -> tuple[bytes, bytes]:
        while True:
            kind, length = wire.HEADER.unpack(self._read(wire.HEADER.size))
            if length > MAX_FRAME_BYTES:
                raise Refused("The answer from the login node is too long.")
            payload, self._has_begun = self._read(length), True
            if kind == wire.ERROR:
                error = _parsed(payload)
                raise _ERRORS.get(error["number"], Refused)(error["message"])
            if kind != wire.ALIVE:
                return kind, payload

    def _read(self, size: int) -> bytes:
        parts, count = [self._unread], len(self._unread)
        while count < size:
            if not (chunk := next(self._chunks, b"")):
                self._process.finish()
                if self._has_begun:
                    raise Unreachable("The work on the files was cut off.")
                raise Unsupported(NEEDS_PYTHON)
            parts.append(chunk)
            count += len(chunk)
        data = b"".join(parts)
        self._unread = data[size:]
        return data[:size]


@dataclass(frozen=True)
class FileAgent:
    """An operation is named by its module in `remote/` and its function, as in `text.window`."""

    transport: Transport
    bounds: Bounds
    node: str = ""  # With this, it runs on that one of several login nodes.

    def ask(self, operation: str, frames: Iterable[bytes] | None = None, **request: Any) -> Message:
        """Return the operation's result. `frames` are its input."""
        with self.exchange(operation, request, frames, transfer=frames is not None) as answer:
            return answer.message()

    @contextmanager
    def exchange(
        self,
        operation: str,
        request: Message,
        frames: Iterable[bytes] | None = None,
        *,
        transfer: bool,
    ) -> Iterator[Answer]:
        module, _, function = operation.partition(".")
        usual = {"bounds": asdict(self.bounds), "umask": self.transport.files.umask()}
        program = pack(PACKAGE, module, {**usual, **request, "operation": function}, NEEDS_PYTHON)
        with self._start(transfer) as process:
            if process.send(f"{program!a}\n".encode()):
                all(map(process.send, _in_large_pieces(frames or ())))
            yield Answer(process)

    def _start(self, transfer: bool) -> AbstractContextManager[Process]:
        pythons = join(filter(None, chain([self.transport.python], PYTHONS)))
        script = _SCRIPT.format(pythons=pythons, loader=quote(_LOADER))
        if self.node:
            return self._start_on_node(script)
        return self.transport.start_script(script, transfer=transfer)

    @contextmanager
    def _start_on_node(self, script: str) -> Iterator[Process]:
        request = {"type": "run", "argv": ["bash", "--norc", "-s"]}
        with relays.on_node(self.transport, self.node).open(request)[1] as bash:
            yield SocketProcess(bash, script)


def data_frames(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the frames of a file's content. If `chunks` is refused, the agent is told so."""
    try:
        for chunk in chunks:
            yield wire.frame(wire.DATA, chunk)
    except Refused as problem:
        yield wire.message_frame({"problem": str(problem)})
    else:
        yield wire.message_frame({})


def _in_large_pieces(frames: Iterable[bytes]) -> Iterator[bytes]:
    pieces, size = [], 0
    for frame in frames:
        pieces.append(frame)
        if (size := size + len(frame)) >= CHUNK_BYTES:
            yield b"".join(pieces)
            pieces, size = [], 0
    yield b"".join(pieces)


def _parsed(payload: bytes) -> Message:
    try:
        return dict(json.loads(payload))
    except (ValueError, TypeError, RecursionError):
        raise Unreachable("The answer from the login node cannot be read.") from None
