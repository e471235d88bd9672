"""Runs one bash script on an SSH channel, and carries its input and output."""

import io
import math
import secrets
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from scheduler.model.commands import Reply
from scheduler.model.errors import TimedOut, Unreachable
from scheduler.transports.ssh.links.base import Channel

# This lets the remote `timeout` act first. Hanging up could end a command and spare its children.
GRACE_SECONDS = 1

Result = TypeVar("Result")


class RemoteProcess:
    """A script in the bash that runs on `channel`. Its methods raise `Unreachable` after `seconds`.

    The limit is on the total time or, with `while_idle`, on the time without any progress.
    `killed_from` is the earliest moment at which a limit on the other side can end the script.
    """

    def __init__(
        self,
        channel: Channel,
        host: str,
        seconds: float,
        *,
        while_idle: bool,
        killed_from: float = math.inf,
    ) -> None:
        self._channel = channel
        self._host = host
        self._seconds = seconds
        self._while_idle = while_idle
        self._deadline = time.monotonic() + seconds
        self._killed_from = killed_from
        self._mark = secrets.token_hex(8).encode()
        self._stdout = b""

    def start(self, script: str) -> None:
        """Start the script, and skip whatever the user's shell prints before it."""
        # bash runs nothing in braces before it has read them all, so a cut script does not run.
        mark = self._mark.decode()
        whole = f"{{ printf {mark}; printf {mark} >&2\n{script}\nexit; }}\n"
        self.send(whole.encode(errors="surrogateescape"))

        # Shells print banners even for commands. The script's own output starts after the mark.
        seen = b""
        while self._mark not in seen:
            if not (chunk := self._receive()):
                reply = Reply(self._exit_code(), seen, bytes(self._channel.errors))
                raise Unreachable(
                    f"The shell on {self._host} ended before running anything: {reply.complaint}"
                )
            seen = seen[-4000:] + chunk
        self._stdout = seen.partition(self._mark)[2]

    def send(self, data: bytes) -> bool:
        """Send input.

        Return False if the script has stopped reading, and `finish` then says why.
        """
        unsent = memoryview(data)
        while unsent:
            if not (count := self._in_time(partial(self._channel.send, unsent))):
                return False
            unsent = unsent[count:]
        return True

    def output(self) -> Iterator[bytes]:
        """End the script's input, and yield its standard output in chunks."""
        self._channel.end_input()
        first, self._stdout = self._stdout, b""
        if first:
            yield first
        yield from iter(self._receive, b"")

    def finish(self) -> Reply:
        """Wait for the script to end, and return a reply with the output that is still unread."""
        stdout = io.BytesIO()  # Joining the chunks would hold a long listing twice.
        stdout.writelines(self.output())
        code = self._exit_code()
        return Reply(code, stdout.getvalue(), bytes(self._channel.errors).rpartition(self._mark)[2])

    def _receive(self) -> bytes:
        return self._in_time(self._channel.receive)

    def _exit_code(self) -> int:
        if (code := self._in_time(self._channel.exit_code)) is not None:
            return code
        if time.monotonic() >= min(self._deadline, self._killed_from):
            raise self._timeout_error()
        raise Unreachable(
            f"The connection to {self._host} was lost, or the command was killed there. "
            "It may or may not have taken effect."
        )

    def _in_time(self, wait: Callable[[float], Result]) -> Result:
        """Call `wait` with the seconds that are left."""
        if self._while_idle:
            self._deadline = time.monotonic() + self._seconds
        seconds = self._deadline + GRACE_SECONDS - time.monotonic()
        if seconds <= 0:
            raise self._timeout_error()
        try:
            return wait(seconds)
        except TimeoutError:
            raise self._timeout_error() from None

    def _timeout_error(self) -> Unreachable:
        return TimedOut(f"There was no answer within {self._seconds:g} s from {self._host}.")
