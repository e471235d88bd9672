"""Defines what every transport provides: commands in the user's login environment, and files."""

import math
import secrets
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.model.commands import Command, Reply
from scheduler.model.errors import Unreachable, Unsupported
from scheduler.transports import command_script
from scheduler.transports.files import Files
from scheduler.transports.process import Process, SocketProcess

LOGIN_VARIABLES_MAX_AGE_SECONDS = 600


class Transport(ABC):
    """Runs commands as one account on one machine. It is safe to share between threads."""

    files: Files
    python: str | None = None  # the path of a Python on that machine, if one is known
    login_max_age_seconds = math.inf  # the time after which new work gets a new login

    def __init__(self) -> None:
        self._login_variables = ""
        self._login_variables_expire = 0.0

    @abstractmethod
    def run_script(self, script: str, timeout_seconds: float) -> Reply:
        """Run `script` with bash. Raises `Unreachable` if it does not end in time."""

    def open_bash(self) -> socket.socket:
        """Start a bash with no time limit, and return a socket that is its input and output."""
        raise Unsupported("This connection cannot keep a command running.")

    def open_bash_elsewhere(self, attempt: int) -> socket.socket | None:
        """Do the same over a new connection, which may reach another machine of the same name.

        Each `attempt` tries another of the name's addresses. Return None if there is no such way.
        """
        return None

    @contextmanager
    def start_script(self, script: str, *, transfer: bool = False) -> Iterator[Process]:
        """Run `script` with bash during the block. A `transfer` may last long when all is well."""
        with self.open_bash() as bash:
            yield SocketProcess(bash, script)

    def run(self, command: Command) -> Reply:
        """Run the command in the user's login environment, and return its own output only."""
        script = command_script.script_for(command)
        if not command.fresh_login:
            return self.run_script(self._cached_login_variables() + script, command.timeout_seconds)

        # Profiles print banners; the command's own output starts after the mark.
        mark = secrets.token_hex(8)
        script = command_script.in_login_shell(f"printf {mark}; printf {mark} >&2\n{script}")
        reply = self.run_script(script, command.timeout_seconds)
        _, started, stdout = reply.stdout.partition(mark.encode())
        if not started:
            raise Unreachable(f"The login shell ended before running anything: {reply.complaint}")
        return Reply(reply.exit_code, stdout, reply.stderr.rpartition(mark.encode())[2])

    def _cached_login_variables(self) -> str:
        """Return bash that exports the variables of a recent login.

        They are cached because a login shell on a cluster can take seconds, which is too long for
        every poll.
        """
        if time.monotonic() >= self._login_variables_expire:
            reply = self.run(Command(("bash", "-c", "export -p"), fresh_login=True))
            if reply.exit_code != 0:
                raise Unreachable(f"The login's variables cannot be read: {reply.complaint}")
            exports = reply.stdout.decode(errors="surrogateescape")
            self._login_variables = f"{{ :\n{exports}\n}} 2>/dev/null\n"
            self._login_variables_expire = time.monotonic() + LOGIN_VARIABLES_MAX_AGE_SECONDS
        return self._login_variables
