"""Runs commands on the machine that Jobdeck runs on, as the account that started it."""

import os
import pwd
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace

from scheduler.model.commands import Command, Reply
from scheduler.model.errors import TimedOut
from scheduler.transports import command_script
from scheduler.transports.base import Transport
from scheduler.transports.local_files import LocalFiles
from scheduler.transports.resident_programs import ResidentPrograms

# A login would set these before the profile runs. No other variable of the portal is passed on.
SESSION_VARIABLES = ("SHELL", "LANG", "TZ", "TMPDIR", "KRB5CCNAME")
BASH = ("bash", "--norc", "-s")


class LocalTransport(Transport):
    python = sys.executable

    def __init__(self) -> None:
        super().__init__()
        self.files = LocalFiles()
        self._residents = ResidentPrograms()

    def run(self, command: Command) -> Reply:
        # If a resident program fails, the command itself is run, and says what is wrong.
        return self._ask_resident_program(command) or super().run(command)

    def run_script(self, script: str, timeout_seconds: float) -> Reply:
        deadline = time.monotonic() + timeout_seconds
        with _collected_pipe() as (pipe, stdout):
            process = subprocess.Popen(
                BASH,
                stdin=subprocess.PIPE,
                stdout=pipe,
                stderr=subprocess.PIPE,
                cwd="/",
                env=self._session_environment(),
                start_new_session=True,
            )
        try:
            _, stderr = process.communicate(os.fsencode(script), timeout_seconds)
            return Reply(process.returncode, stdout.result(deadline - time.monotonic()), stderr)
        except (subprocess.TimeoutExpired, TimeoutError):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            # A process that is stuck on a dead mount can outlast even SIGKILL.
            threading.Thread(target=process.__exit__, args=[None] * 3, daemon=True).start()
            raise _timed_out(timeout_seconds) from None

    def open_bash(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                BASH,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=self._session_environment(),
                start_new_session=True,
            )
        threading.Thread(target=process.wait, name="local bash", daemon=True).start()
        return ours

    def _ask_resident_program(self, command: Command) -> Reply | None:
        if not command.resident_program or command.fresh_login or "\0" in "".join(command.argv):
            return None
        login_variables = self._cached_login_variables()

        def script(*arguments: str) -> str:
            program = replace(command, argv=(*command.resident_program, *arguments))
            return login_variables + command_script.script_for(program)

        def start(descriptor: int) -> subprocess.Popen[bytes]:
            process = subprocess.Popen(
                BASH,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[descriptor],
                cwd="/",
                env=self._session_environment(),
                start_new_session=True,
            )
            assert process.stdin
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(os.fsencode(script(str(descriptor))))
            return process

        try:
            return self._residents.ask(command, kind=script(), start=start)
        except TimeoutError:
            raise _timed_out(command.timeout_seconds) from None

    def _session_environment(self) -> dict[str, str]:
        account = pwd.getpwuid(os.getuid())
        return {
            "HOME": self.files.home(),
            "USER": account.pw_name,
            "LOGNAME": account.pw_name,
            "SHELL": account.pw_shell,
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            **{name: os.environ[name] for name in SESSION_VARIABLES if name in os.environ},
        }


@contextmanager
def _collected_pipe() -> Iterator[tuple[int, Future[bytes]]]:
    """Give the block a pipe to pass on, and all that will be written to it.

    `Popen.communicate` would hold a long listing in memory twice.
    """
    reading, writing = os.pipe()
    written: Future[bytes] = Future()

    def collect() -> None:
        with open(reading, "rb") as pipe:
            written.set_result(pipe.read())

    try:
        threading.Thread(target=collect, name="local output", daemon=True).start()
        yield writing, written
    finally:
        os.close(writing)


def _timed_out(seconds: float) -> TimedOut:
    return TimedOut(f"There was no answer within {seconds:g} s.")
