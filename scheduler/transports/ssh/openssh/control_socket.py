"""Runs commands on the connection that an ssh shares through its ControlPath.

OpenSSH's PROTOCOL.mux describes the messages. `ssh -S` would send them too, but it reports a
refused session, a lost connection and a command's own exit code 255 all alike.
"""

import socket
import struct
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from weakref import WeakSet

from scheduler.relay.remote.kernel_buffers import socket_pair
from scheduler.transports.ssh.links.base import CONNECT_SECONDS, MAX_CHANNELS, Channel
from scheduler.transports.ssh.links.socket_channel import SocketChannel

VERSION = 4
HELLO = 0x00000001
NEW_SESSION = 0x10000002
EXIT_MESSAGE = 0x80000004
SESSION_OPENED = 0x80000006
NO_ESCAPE_CHARACTER = 0xFFFFFFFF
GONE = (ConnectionError, FileNotFoundError, PermissionError)


class ControlSocket:
    """The link to a master. `end_master` is given if that is Jobdeck's own, and not the user's.

    The user's master may send no keep-alives, so it counts as lost once it leaves a request
    unanswered for `silence_seconds`. Jobdeck's own ends by itself.
    """

    def __init__(
        self, path: str, silence_seconds: float, end_master: Callable[[], object] | None = None
    ) -> None:
        self._path = path
        self._silence_seconds = silence_seconds
        self._end_master = end_master
        self._lock = threading.Lock()  # It guards the channels.
        self._channels: WeakSet[SocketChannel] = WeakSet()
        self._is_lost = False
        self.count_channels = cache(self._count_channels)

    @property
    def alive(self) -> bool:
        return not self._is_lost

    def open_channel(self, command: str, seconds: float, *, lasting: bool) -> Channel | None:
        if not self._end_master:
            seconds = min(seconds, self._silence_seconds)
        try:
            channel = self._new_session(command, seconds, lasting)
        except TimeoutError:
            self._is_lost |= not self._end_master
            return None
        except GONE:
            self._is_lost = True
            return None
        except OSError:  # This process has run out of something, and the master is not to blame.
            return None
        if channel:
            with self._lock:
                self._channels.add(channel)
                if self._is_lost:
                    channel.interrupt()
        return channel

    def ping(self) -> None:
        """Only notice a master that has ended. There is no message that it would pass on."""
        self._answers()

    def close(self) -> None:
        with self._lock:
            self._is_lost = True
            for channel in self._channels:
                channel.interrupt()
        if self._end_master:
            self._end_master()

    def _answers(self) -> bool:
        """Tell whether the master still runs, which it does only while it has its connection."""
        try:
            with socket.socket(socket.AF_UNIX) as control:
                control.settimeout(self._silence_seconds)
                control.connect(self._path)
                _read_packet(control)
        except OSError as error:
            self._is_lost |= isinstance(error, GONE)
            return False
        return self.alive

    def _count_channels(self) -> int:
        channels: list[Channel] = []
        while len(channels) < MAX_CHANNELS and (
            channel := self.open_channel("exec cat", CONNECT_SECONDS, lasting=False)
        ):
            channels.append(channel)
        for channel in channels:
            channel.end_input()
        with ExitStack() as ends, suppress(TimeoutError):
            for channel in channels:
                ends.callback(channel.close)
            for channel in channels:
                channel.exit_code(CONNECT_SECONDS)
        return len(channels)

    def _new_session(self, command: str, seconds: float, lasting: bool) -> SocketChannel | None:
        with ExitStack() as ours, ExitStack() as theirs:

            def new_stream() -> tuple[socket.socket, socket.socket]:
                near, far = socket_pair()
                return ours.enter_context(near), theirs.enter_context(far)

            stdout, stderr = new_stream(), new_stream()
            stdin = stdout if lasting else new_stream()
            control = ours.enter_context(socket.socket(socket.AF_UNIX))
            control.settimeout(seconds)
            control.connect(self._path)
            _read_packet(control)  # This is the master's hello.
            control.sendall(_packet(HELLO, VERSION) + _session_request(command))
            for _, far in (stdin, stdout, stderr):
                socket.send_fds(control, [b"\0"], [far.fileno()])
            if not _read_packet(control).startswith(_field(SESSION_OPENED)):
                return None
            ours.pop_all()
            return SocketChannel(stdin[0], stdout[0], stderr[0], control, _exit_code, self._answers)


def _session_request(command: str) -> bytes:
    request_id, reserved, terminal_type = 0, b"", b""
    wants_tty = wants_x11 = wants_agent = is_subsystem = 0
    return _packet(
        *(NEW_SESSION, request_id, reserved, wants_tty, wants_x11, wants_agent, is_subsystem),
        *(NO_ESCAPE_CHARACTER, terminal_type, command.encode()),
    )


def _exit_code(packets: bytes) -> int | None:
    """The master sends this message only for a command that has exited by itself."""
    with suppress(struct.error):
        _length, kind, _session, code = struct.unpack_from("!4I", packets)
        if kind == EXIT_MESSAGE:
            return int(code)
    return None


def _packet(*fields: int | bytes) -> bytes:
    return _field(b"".join(map(_field, fields)))


def _field(value: int | bytes) -> bytes:
    return value.to_bytes(4) if isinstance(value, int) else _field(len(value)) + value


def _read_packet(control: socket.socket) -> bytes:
    return _read(control, int.from_bytes(_read(control, 4)))


def _read(control: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (piece := control.recv(size - len(data))):
            raise ConnectionResetError
        data += piece
    return data
