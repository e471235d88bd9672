"""A channel whose streams are local sockets, which another process or thread carries."""

import selectors
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from scheduler.transports.files import CHUNK_BYTES

# The command is under the user's control, and what counts of its errors is at their end.
MAX_ERROR_BYTES = 16 * 1024**2


@dataclass(eq=False)
class SocketChannel:
    """`status` ends when the command has ended, and `read_exit_code` parses what it has carried.

    A lasting channel has one socket as both `stdin` and `stdout`.
    """

    stdin: socket.socket
    stdout: socket.socket
    stderr: socket.socket
    status: socket.socket
    read_exit_code: Callable[[bytes], int | None]
    is_connected: Callable[[], bool]  # The sockets end alike if the connection is lost.
    errors: bytearray = field(default_factory=bytearray)

    def __post_init__(self) -> None:
        self._status = bytearray()
        self._collected = {self.stderr: self.errors, self.status: self._status}
        self._owned = {self.stdin, self.stdout, self.stderr, self.status}
        for each in self._owned:
            each.setblocking(False)

    def send(self, data: memoryview, seconds: float) -> int:
        deadline = time.monotonic() + seconds
        while True:
            try:
                return self.stdin.send(data)
            except BlockingIOError:
                self._wait(deadline, self.stdin, selectors.EVENT_WRITE)
            except OSError:
                return 0

    def end_input(self) -> None:
        with suppress(OSError):
            self.stdin.shutdown(socket.SHUT_WR)

    def receive(self, seconds: float) -> bytes:
        deadline = time.monotonic() + seconds
        while (chunk := _read(self.stdout)) is None:
            self._wait(deadline, self.stdout, selectors.EVENT_READ)
        return chunk

    def exit_code(self, seconds: float) -> int | None:
        deadline = time.monotonic() + seconds
        while self._collected:
            self._wait(deadline)
        return self.read_exit_code(bytes(self._status)) if self.is_connected() else None

    def as_socket(self, on_end: Callable[[], object]) -> socket.socket:
        def wait_for_end() -> None:
            while self.status in self._collected:
                self._wait(None)
                self.errors.clear()
            on_end()

        self._owned.remove(self.stdout)
        self.stdout.setblocking(True)
        threading.Thread(target=wait_for_end, name="ssh-stream", daemon=True).start()
        return self.stdout

    def interrupt(self) -> None:
        """End the channel from another thread than the one that uses it."""
        for each in (self.status, self.stderr, self.stdin, self.stdout):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        for each in self._owned:
            each.close()

    def _wait(
        self, deadline: float | None, wanted: socket.socket | None = None, event: int = 0
    ) -> None:
        """Wait for something to happen, and collect errors meanwhile.

        The streams share one window, so leaving the errors unread would stop the output.
        """
        with selectors.DefaultSelector() as selector:
            if wanted:
                selector.register(wanted, event)
            for each in self._collected:
                selector.register(each, selectors.EVENT_READ)
            seconds = None if deadline is None else deadline - time.monotonic()
            if (seconds is not None and seconds <= 0) or not (events := selector.select(seconds)):
                raise TimeoutError
        ready = {key.fileobj for key, _ in events}
        for each, collected in list(self._collected.items()):
            if each in ready and (chunk := _read(each)) is not None:
                collected += chunk
                del collected[:-MAX_ERROR_BYTES]
                if not chunk:
                    del self._collected[each]


def _read(stream: socket.socket) -> bytes | None:
    """Return what can be read now: None if there is nothing yet, and no bytes at the end."""
    try:
        return stream.recv(CHUNK_BYTES)
    except BlockingIOError:
        return None
    except OSError:
        return b""
