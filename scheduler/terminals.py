"""Starts terminals on a login node, and reaches them again. A `PtyHost` there keeps each alive."""

import asyncio
import secrets
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from scheduler.model.activity import Activity, seconds_in
from scheduler.model.commands import Command
from scheduler.model.errors import NotFound, Refused, TimedOut, Unreachable, Unsupported
from scheduler.relay.messages import LOST, parse_message, read_message
from scheduler.relay.remote import frames
from scheduler.relay.remote.frames import Message
from scheduler.remote_programs import for_any_locale
from scheduler.transports import command_script, relays
from scheduler.transports.base import Transport

TRIAL_SECONDS = 30


class Gone(NotFound):
    """The terminal's login node has answered that it no longer has the terminal."""

    def __init__(self, *, was_idle: bool) -> None:
        super().__init__("The terminal's shell is gone.")
        self.was_idle = was_idle


@dataclass(frozen=True)
class Address:
    node: str
    key: str  # It is random, and names the terminal's socket.


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to start: `command`, or without one the user's login shell in `directory`."""

    idle_seconds: float
    command: Command | None = None
    directory: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    extra_path: str = ""
    cols: int = 80
    rows: int = 24


@dataclass(frozen=True)
class Status:
    program: str  # It is empty while the shell itself is in the foreground.
    directory: str
    exit_code: int | None  # It is None until the end, and negative for a signal.
    ended_by_user: bool  # whether the end came right after Enter or Ctrl-D

    @classmethod
    def of(cls, message: Message) -> Self:
        code = message.get("exit_code")
        return cls(
            str(message.get("program", "")),
            str(message.get("directory", "")),
            code if code in range(-255, 256) else None,
            bool(message.get("ended_by_user")),
        )


@dataclass(frozen=True)
class Report:
    """A pty host's account of its use. For a shell in a job, it is always busy."""

    activity: Activity
    quiet_seconds: float  # how long ago a key was last typed, or output last came
    pid: int


def node_for_new_terminal(transport: Transport) -> str:
    return relays.for_new_shells(transport).node


def start(transport: Transport, address: Address, request: Request) -> None:
    script = command_script.on_terminal(request.command) if request.command else ""
    message = {
        "type": "start",
        "key": address.key,
        "script": for_any_locale(script),
        "directory": for_any_locale(request.directory),
        "variables": {name: for_any_locale(text) for name, text in request.variables.items()},
        "extra_path": for_any_locale(request.extra_path),
        "idle_seconds": request.idle_seconds,
        "cols": request.cols,
        "rows": request.rows,
    }
    relays.on_node(transport, address.node).open(message)[1].close()


def status(transport: Transport, address: Address) -> Status:
    return Status.of(_ask(transport, address, "status"))


def report(transport: Transport, address: Address) -> Report | Status:
    """Return how the terminal is used, or its status if its shell has ended."""
    answer = _ask(transport, address, "activity")
    if (found := Status.of(answer)).exit_code is not None:
        return found
    # To `kill`, a number that is not positive means many processes.
    if not isinstance(pid := answer.get("pid"), int) or pid <= 1:
        raise Unsupported("It does not report its use.")
    return Report(Activity.of(answer), seconds_in(answer, "quiet_seconds"), pid)


def signal_to_close(transport: Transport, node: str, pid: int, other_owner: str | None) -> None:
    """Have a pty host hang its terminal up, with only the rights of the transport's account.

    Another account's pty host is signalled through sudo, as that account. The `pid` comes from its
    owner's own process, so it must never be signalled with more rights than theirs.
    """
    sudo = ("sudo", "-n", "-u", other_owner, "--") if other_owner else ()
    command = Command((*sudo, "kill", "-s", "TERM", str(pid)))
    if (reply := relays.run_on_node(transport, node, command)).exit_code:
        raise Refused(reply.complaint)


def close(transport: Transport, address: Address) -> Status:
    """Hang the terminal up, which ends its shell as the end of an SSH connection would."""
    return Status.of(_ask(transport, address, "close"))


def connect(transport: Transport, address: Address) -> socket.socket:
    """Return a socket that leads to the terminal's pty host, or raise `Gone`."""
    request = {"type": "connect", "key": address.key, "node": address.node}
    # The nearest node is asked whatever it is called, since a laptop's name changes as it moves.
    relay = relays.on_any_node(transport)
    answer, stream = relay.open(request)
    if answer.get("is_missing") and relay.node != address.node:
        stream.close()
        answer, stream = relays.on_node(transport, address.node).open(request)
    if answer.get("is_missing"):
        stream.close()
        raise Gone(was_idle=bool(answer.get("was_idle")))
    return stream


def try_out(transport: Transport) -> str:
    """Run a command in a new terminal, and return the name of its node if that has worked."""
    address = Address(node_for_new_terminal(transport), secrets.token_hex(12))
    on_a_pty = Command(("bash", "-c", "test -t 0 && test -t 1"))
    start(transport, address, Request(command=on_a_pty, idle_seconds=TRIAL_SECONDS))
    try:
        deadline = time.monotonic() + TRIAL_SECONDS
        while (code := status(transport, address).exit_code) is None:
            if time.monotonic() > deadline:
                raise TimedOut(f"A login shell did not start within {TRIAL_SECONDS} s.")
            time.sleep(0.05)
    finally:
        close(transport, address)
    if code:
        raise Refused(f"A login shell on a pty ended with exit code {code}.")
    return address.node


def _ask(transport: Transport, address: Address, question: str) -> Message:
    with connect(transport, address) as stream:
        try:
            stream.sendall(frames.message_frame({"type": question}))
        except OSError:
            raise Unreachable(LOST) from None
        return read_message(stream)


class Attachment:
    """A viewer's connection to a pty host. Its methods raise `Unreachable` once that is lost."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def open(cls, stream: socket.socket, viewer: str = "", offset: int | None = None) -> Self:
        """Attach through a socket from `connect`. `pty_host` describes the other arguments."""
        attachment = cls(*await asyncio.open_unix_connection(sock=stream))
        attach = {"type": "attach", "viewer": viewer, "offset": offset}
        attachment._writer.write(frames.message_frame(attach))
        return attachment

    async def receive(self) -> bytes | Message:
        """Return the next output or message."""
        try:
            header = await self._reader.readexactly(frames.HEADER.size)
            kind, _, length = frames.HEADER.unpack(header)
            if length > frames.MAX_PAYLOAD_BYTES:
                raise Unreachable(LOST)
            payload = await self._reader.readexactly(length)
        except (asyncio.IncompleteReadError, OSError):
            raise Unreachable(LOST) from None
        return payload if kind == frames.DATA else parse_message(payload)

    async def type(self, keys: bytes) -> None:
        await self._send(frames.frame(frames.DATA, keys))

    async def resize(self, cols: int, rows: int) -> None:
        await self._send(frames.message_frame({"type": "resize", "cols": cols, "rows": rows}))

    async def note_shown(self, offset: int) -> None:
        await self._send(frames.message_frame({"type": "shown", "offset": offset}))

    def close(self) -> None:
        self._writer.close()

    async def _send(self, frame: bytes) -> None:
        try:
            self._writer.write(frame)
            await self._writer.drain()
        except OSError:
            raise Unreachable(LOST) from None
