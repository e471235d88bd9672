"""Runs one bash script on an SSH channel, and carries its input and output."""

import secrets
import threading
import time
from collections.abc import Iterator

import paramiko

from scheduler.model.commands import Reply
from scheduler.model.errors import TimedOut, Unreachable
from scheduler.transports.files import CHUNK_BYTES
from scheduler.transports.ssh.network.hop import NETWORK_ERRORS

PACKET_BYTES = 32 * 1024
NO_EXIT_STATUS = -1
# This lets the remote `timeout` act first. Hanging up could end a command and spare its children.
GRACE_SECONDS = 1


class RemoteProcess:
    """A running script, whose methods raise `Unreachable` after `seconds`.

    The limit is on the total time or, with `while_idle`, on the time without any progress.
    """

    def __init__(
        self, channel: paramiko.Channel, host: str, seconds: float, *, while_idle: bool
    ) -> None:
        self._channel = channel
        self._host = host
        self._seconds = seconds
        self._while_idle = while_idle
        self._deadline = time.monotonic() + seconds
        self._mark = secrets.token_hex(8).encode()
        self._stdout = b""
        self._stderr = bytearray()
        # The streams share one window, so leaving either unread would stop the other.
        self._arrived = threading.Event()
        channel.in_buffer.set_event(self._arrived)
        channel.in_stderr_buffer.set_event(self._arrived)

    def start(self, bash: str, script: str) -> None:
        """Start the script, and skip whatever the user's shell prints before it.

        The command `bash` is read by the user's shell, whichever that is, so it must need no
        quoting.
        """
        try:
            self._channel.exec_command(f"exec {bash}")
        except NETWORK_ERRORS:
            raise self._connection_lost_error() from None
        # bash runs nothing in braces before it has read them all, so a cut script does not run.
        mark = self._mark.decode()
        whole = f"{{ printf {mark}; printf {mark} >&2\n{script}\nexit; }}\n"
        self.send(whole.encode(errors="surrogateescape"))

        # Shells print banners even for commands. The script's own output starts after the mark.
        seen = b""
        while self._mark not in seen:
            if not (chunk := self._receive()):
                reply = Reply(self._exit_code(), seen, bytes(self._stderr))
                raise Unreachable(
                    f"The shell on {self._host} ended before running anything: {reply.complaint}"
                )
            seen = seen[-4000:] + chunk
        self._stdout = seen.partition(self._mark)[2]

    def send(self, data: bytes) -> bool:
        """Send input.

        Return False if the script has stopped reading, and `finish` then says why.
        """
        position = 0
        while position < len(data):
            self._note_progress()
            self._channel.settimeout(self._seconds_left())
            try:
                sent = self._channel.send(data[position : position + PACKET_BYTES])
            except TimeoutError:
                raise self._timeout_error() from None
            except NETWORK_ERRORS:
                return False
            if not sent:
                return False
            position += sent
        return True

    def output(self) -> Iterator[bytes]:
        """End the script's input, and yield its standard output in chunks."""
        try:
            self._channel.shutdown_write()
        except NETWORK_ERRORS:
            raise self._connection_lost_error() from None
        first, self._stdout = self._stdout, b""
        if first:
            yield first
        yield from iter(self._receive, b"")

    def finish(self) -> Reply:
        """Wait for the script to end, and return a reply with the output that is still unread."""
        stdout = b"".join(self.output())
        return Reply(self._exit_code(), stdout, bytes(self._stderr).rpartition(self._mark)[2])

    def _receive(self) -> bytes:
        """Return the next chunk of standard output, or no bytes at its end."""
        channel = self._channel
        self._note_progress()
        while True:
            seconds = self._seconds_left()
            self._arrived.clear()
            ended = channel.eof_received or channel.closed
            try:
                if channel.recv_stderr_ready():
                    self._stderr += channel.recv_stderr(CHUNK_BYTES)
                elif channel.recv_ready():
                    return channel.recv(CHUNK_BYTES)
                elif ended:
                    return b""
                else:
                    self._arrived.wait(seconds)
            except NETWORK_ERRORS:
                raise self._connection_lost_error() from None

    def _exit_code(self) -> int:
        if not self._channel.status_event.wait(self._seconds_left()):
            raise self._timeout_error()
        if self._channel.exit_status == NO_EXIT_STATUS:
            raise (
                self._timeout_error()
                if time.monotonic() >= self._deadline
                else self._connection_lost_error()
            )
        return self._channel.exit_status

    def _note_progress(self) -> None:
        if self._while_idle:
            self._deadline = time.monotonic() + self._seconds

    def _seconds_left(self) -> float:
        seconds = self._deadline + GRACE_SECONDS - time.monotonic()
        if seconds <= 0:
            raise self._timeout_error()
        return seconds

    def _timeout_error(self) -> Unreachable:
        return TimedOut(f"There was no answer within {self._seconds:g} s from {self._host}.")

    def _connection_lost_error(self) -> Unreachable:
        return Unreachable(
            f"The connection to {self._host} was lost, or the command was killed there. "
            "It may or may not have taken effect."
        )
