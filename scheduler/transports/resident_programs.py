"""Keeps local programs running that answer many commands each, so that a command needs no start.

A resident program gets a socket, whose descriptor is its last argument. On it, the program reads a
command's `argv`, and writes back a tuple of the exit code, the output and the errors. All text is
bytes, and both messages are in the format of `marshal`. The program ends when the socket closes.
"""

import marshal
import os
import signal
import socket
import subprocess
import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import suppress

from scheduler.model.commands import Command, Reply

MAX_IDLE_PROGRAMS = 3

# This starts a program that inherits the descriptor, as the leader of a process group.
Start = Callable[[int], subprocess.Popen[bytes]]


class ResidentPrograms:
    """The programs that wait for commands. A command that finds none idle starts another."""

    def __init__(self) -> None:
        self._idle: list[_Program] = []
        self._lock = threading.Lock()

    def ask(self, command: Command, kind: Hashable, start: Start) -> Reply | None:
        """Return the reply of a program of this kind, or None if the program ended without one.

        Raises `TimeoutError` if the command's time is up.
        """
        program = self._take(kind) or _Program(kind, start)
        try:
            reply = program.ask(command)
        except TimeoutError:
            program.end()
            raise
        except (OSError, EOFError):
            program.end()
            return None
        with self._lock:
            self._idle.insert(0, program)
            del self._idle[MAX_IDLE_PROGRAMS:]
        return reply

    def _take(self, kind: Hashable) -> "_Program | None":
        with self._lock:
            if program := next((each for each in self._idle if each.kind == kind), None):
                self._idle.remove(program)
            return program


class _Program:
    """One running program, which is ended when nothing refers to it any more."""

    def __init__(self, kind: Hashable, start: Start) -> None:
        self.kind = kind
        self._socket, theirs = socket.socketpair()
        with theirs:
            process = start(theirs.fileno())
        self.end = weakref.finalize(self, _end, process, self._socket)

    def ask(self, command: Command) -> Reply:
        self._socket.settimeout(command.timeout_seconds)
        self._socket.sendall(marshal.dumps(list(map(os.fsencode, command.argv))))
        with self._socket.makefile("rb") as replies:
            replies.peek()  # `marshal` would report a timeout as the end of the file.
            return Reply(*marshal.load(replies))


def _end(process: subprocess.Popen[bytes], connection: socket.socket) -> None:
    connection.close()
    if process.poll() is None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a zombie.
            os.killpg(process.pid, signal.SIGKILL)
        # A process that is stuck on a dead mount outlasts even SIGKILL.
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
