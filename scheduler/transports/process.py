"""A running script whose input and output are streamed."""

import socket
from collections.abc import Iterator
from typing import Protocol

from scheduler.model.errors import TimedOut
from scheduler.transports.files import CHUNK_BYTES

STALL_SECONDS = 60


class Process(Protocol):
    """Its methods raise `Unreachable` if it makes no progress for a while."""

    def send(self, data: bytes) -> bool:
        """Send input, and return False if the script has stopped reading."""

    def output(self) -> Iterator[bytes]:
        """Yield its output in chunks, once all its input has been sent."""

    def finish(self) -> object:
        """Wait for its end, and raise `Unreachable` if that is known to be a lost connection."""


class SocketProcess:
    """Runs a script in a bash that reads commands from the socket."""

    def __init__(self, bash: socket.socket, script: str) -> None:
        self._bash = bash
        bash.settimeout(STALL_SECONDS)
        self.send(f"{{ {script}\nexit; }}\n".encode())

    def send(self, data: bytes) -> bool:
        try:
            self._bash.sendall(data)
        except TimeoutError:
            raise stalled() from None
        except OSError:
            return False
        return True

    def output(self) -> Iterator[bytes]:
        try:
            yield from iter(lambda: self._bash.recv(CHUNK_BYTES), b"")
        except TimeoutError:
            raise stalled() from None
        except OSError:
            return

    def finish(self) -> None:
        for _ in self.output():
            pass


def stalled() -> TimedOut:
    return TimedOut(f"There was no answer within {STALL_SECONDS:g} s from the file system.")
