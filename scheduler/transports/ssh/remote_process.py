"""A bash script running on a channel."""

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
# Lets the remote `timeout` act first. Hanging up could end a command and spare its children.
GRACE_SECONDS = 1


class Process:
    """Raises `Unreachable` after `seconds`: in all, or if `while_idle`, without any progress."""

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
        """`bash` is read by the user's shell, whichever that is, so it must need no quoting."""
        try:
            self._channel.exec_command(f"exec {bash}")
        except NETWORK_ERRORS:
            raise self._lost() from None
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
        """False if the script has stopped listening; `finish` then tells why."""
        position = 0
        while position < len(data):
            self._note_progress()
            self._channel.settimeout(self._seconds_left())
            try:
                sent = self._channel.send(data[position : position + PACKET_BYTES])
            except TimeoutError:
                raise self._timed_out() from None
            except NETWORK_ERRORS:
                return False
            if not sent:
                return False
            position += sent
        return True

    def output(self) -> Iterator[bytes]:
        """Ends the script's input."""
        try:
            self._channel.shutdown_write()
        except NETWORK_ERRORS:
            raise self._lost() from None
        first, self._stdout = self._stdout, b""
        if first:
            yield first
        yield from iter(self._receive, b"")

    def finish(self) -> Reply:
        """Waits for the end. The reply has whatever output has not been taken yet."""
        stdout = b"".join(self.output())
        return Reply(self._exit_code(), stdout, bytes(self._stderr).rpartition(self._mark)[2])

    def _receive(self) -> bytes:
        """The next piece of standard output, or nothing at its end."""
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
                raise self._lost() from None

    def _exit_code(self) -> int:
        if not self._channel.status_event.wait(self._seconds_left()):
            raise self._timed_out()
        if self._channel.exit_status == NO_EXIT_STATUS:
            raise self._timed_out() if time.monotonic() >= self._deadline else self._lost()
        return self._channel.exit_status

    def _note_progress(self) -> None:
        if self._while_idle:
            self._deadline = time.monotonic() + self._seconds

    def _seconds_left(self) -> float:
        seconds = self._deadline + GRACE_SECONDS - time.monotonic()
        if seconds <= 0:
            raise self._timed_out()
        return seconds

    def _timed_out(self) -> Unreachable:
        return TimedOut(f"There was no answer within {self._seconds:g} s from {self._host}.")

    def _lost(self) -> Unreachable:
        return Unreachable(
            f"The connection to {self._host} was lost, or the command was killed there. "
            "It may or may not have taken effect."
        )
