"""Defines a logged-in connection to a server, and a command that runs on it."""

import socket
from collections.abc import Callable
from typing import Protocol

# sshd allows ten sessions by default, and frees one a moment after the client closes it.
MAX_CHANNELS = 8
CONNECT_SECONDS = 15


class Channel(Protocol):
    """A running command. A method that waits raises `TimeoutError` after `seconds`."""

    errors: bytearray  # what has arrived of its standard error

    def send(self, data: memoryview, seconds: float) -> int:
        """Send the start of `data`, and return its length, which is 0 if nothing reads it."""

    def end_input(self) -> None: ...

    def receive(self, seconds: float) -> bytes:
        """Return the next chunk of standard output, or no bytes at its end."""

    def exit_code(self, seconds: float) -> int | None:
        """Wait for the end, once the output has been read.

        Return None if the command was killed or the connection lost. The code can arrive before
        the last of the output, so it counts only if that has arrived too.
        """

    def as_socket(self, on_end: Callable[[], object]) -> socket.socket:
        """Return a socket that is the input and output of a channel opened as `lasting`."""

    def close(self) -> None:
        """Give the channel up. Its user must call this exactly once, even if it has ended."""


class Link(Protocol):
    """A logged-in connection, which is safe to share between threads."""

    @property
    def alive(self) -> bool: ...

    def count_channels(self) -> int:
        """Return how many channels can be open at once, up to MAX_CHANNELS.

        sshd does not announce its MaxSessions, so this opens them.
        """

    def open_channel(self, command: str, seconds: float, *, lasting: bool) -> Channel | None:
        """Have the user's shell run `command`, or return None if the server refuses or is silent.

        The command may have started even then, so it must do nothing until it gets input.
        """

    def ping(self) -> None:
        """Make the server send something, if the link does not see to that itself."""

    def close(self) -> None:
        """End the link and all its channels."""
