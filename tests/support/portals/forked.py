"""Starts `jobdeck` as a fork of `fork_server.py`, at a third of the cost of the real command."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path

from tests.support.paths import JOBDECK
from tests.support.session.requirements import need_program

SERVER = Path(__file__).with_name("fork_server.py")
SERVER_ENV = {"LANG": "C.UTF-8"}
# Python or the C library reads these only at its start, which a fork has behind it.
READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "GLIBC_", "MALLOC_")

_server_lock = threading.Lock()


class Fork:
    """It has the parts of `subprocess.Popen` that tests use."""

    def __init__(self, argv, *, env, cwd, hidden, stdout, stderr):
        self.args, self.returncode = argv, None
        request = {"argv": argv, "env": env, "cwd": cwd or os.getcwd(), "hidden": hidden}
        self._reports, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, _server_lock:
            descriptors = [stdout.fileno(), stderr.fileno(), theirs.fileno()]
            socket.send_fds(_server()[1], [json.dumps(request, default=str).encode()], descriptors)
        self.pid = int(self._reports.recv(16))

    def poll(self):
        return self._exit_code(0)

    def wait(self, timeout=None):
        if self._exit_code(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _exit_code(self, timeout):
        if self.returncode is None:
            ended = select.poll()
            ended.register(self._reports, select.POLLIN)
            if ended.poll(None if timeout is None else timeout * 1000):
                with self._reports:
                    self.returncode = int(self._reports.recv(16))
        return self.returncode


def start_jobdeck(argv, *, env, stdout, stderr, cwd=None, hidden=(), may_fork=True):
    """Start the command line in a session of its own. It finds the `hidden` directories empty.

    It is really executed if it begins with another program, or if a fork would differ from it.
    """
    argv = list(map(str, argv))
    at_start = {name: value for name, value in env.items() if name.startswith(READ_AT_START)}
    may_fork = may_fork and os.environ.get("JOBDECK_TEST_FORK") != "0"
    options = {"env": env, "cwd": cwd, "stdout": stdout, "stderr": stderr}
    if may_fork and argv[0] == JOBDECK and at_start == SERVER_ENV:
        return Fork(argv, hidden=hidden, **options)
    hiding = [word for directory in hidden for word in _hiding_directory(directory)]
    return subprocess.Popen(
        [*hiding, *argv], stdin=subprocess.DEVNULL, start_new_session=True, **options
    )


def run_jobdeck(argv, **options):
    """Return a `subprocess.CompletedProcess`, with the command's output as text."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        process = start_jobdeck(argv, stdout=stdout, stderr=stderr, **options)
        try:
            code = process.wait(120)
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(argv, code, stdout.read(), stderr.read())


def _hiding_directory(directory):
    """Return the start of a command line whose program finds `directory` empty."""
    hide = 'mount -t tmpfs none "$0" && exec "$@"'
    return [need_program("unshare"), "--mount", "sh", "-c", hide, directory]


@cache
def _server():
    """Return this process's fork server and the socket to it. It ends when the socket is closed."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", SERVER, str(theirs.fileno())],
            env=SERVER_ENV,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    return process, ours
