"""Runs commands on the machine that Jobdeck runs on, as the account that started it."""

import os
import pwd
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from scheduler.model.commands import Reply
from scheduler.model.errors import TimedOut
from scheduler.transports.base import Transport
from scheduler.transports.local_files import LocalFiles

# A login would set these before the profile runs. No other variable of the portal is passed on.
SESSION_VARIABLES = ("SHELL", "LANG", "TZ", "TMPDIR", "KRB5CCNAME")


class LocalTransport(Transport):
    python = sys.executable

    def __init__(self) -> None:
        super().__init__()
        self.files = LocalFiles()

    def run_script(self, script: str, timeout_seconds: float) -> Reply:
        with subprocess.Popen(
            ["bash", "--norc", "-s"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd="/",
            env=self._session_environment(),
            start_new_session=True,
        ) as process:
            try:
                stdout, stderr = process.communicate(os.fsencode(script), timeout_seconds)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise TimedOut(f"There was no answer within {timeout_seconds:g} s.") from None
        return Reply(process.returncode, stdout, stderr)

    def open_bash(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                ["bash", "--norc", "-s"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=self._session_environment(),
                start_new_session=True,
            )
        threading.Thread(target=process.wait, name="local bash", daemon=True).start()
        return ours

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
