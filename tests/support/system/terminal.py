"""A command on a pty that is its controlling terminal, as the portal's terminal runs it."""

import fcntl
import os
import re
import select
import shlex
import struct
import subprocess
import termios
import time
from contextlib import suppress
from itertools import count

from tests.support.waiting import wait_for

_ESCAPE = re.compile(r"\x1b(?:\[[0-9;?]*[a-zA-Z]|[()][A-Z0-9]|[=>])|\r")


class Terminal:
    """`settings` are those of `LiveCluster.process_settings`."""

    def __init__(self, command, settings, rows=30):
        self._master, slave = os.openpty()
        self._output = b""
        self._numbers = count()
        self.resize(100, rows)
        variables = {**settings["env"], **command.env}
        variables |= {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        argv = ["setsid", "--ctty", *command.argv]
        if "user" in settings:
            os.fchown(slave, settings["user"], -1)
            groups = ",".join(map(str, settings["extra_groups"]))
            identity = (f"--reuid={settings['user']}", f"--regid={settings['group']}")
            argv = ["setpriv", *identity, f"--groups={groups}", "--", *argv]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        directory = command.directory or settings["cwd"]
        self.process = subprocess.Popen(argv, cwd=directory, env=variables, **streams)
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()

    @property
    def text(self):
        return _ESCAPE.sub("", self._output.decode(errors="replace"))

    def type(self, keys):
        os.write(self._master, keys.encode())

    def shows(self, pattern, timeout=60):
        """Wait for output that matches, and return the match."""
        deadline = time.monotonic() + timeout
        while not (match := re.search(pattern, self.text)):
            assert self._read(deadline - time.monotonic()), f"no {pattern!r} in:\n{self.text}"
        return match

    def prompt(self):
        """Wait for a shell. Some clients drop what is typed before they have connected."""
        self.shows(r"[$#%>] $")

    def answer(self, line):
        """Return what a line of sh prints, whichever shell the user has."""
        number = next(self._numbers)
        script = f'echo "<"{number}">$({line})<"/">"'
        self.type(f"sh -c {shlex.quote(script)}\r")
        return self.shows(rf"(?s)<{number}>(.*?)</>")[1]

    def resize(self, columns, rows):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def exit_code(self):
        def has_ended():
            while self._master is not None and self._read(0):
                pass
            return self.process.poll() is not None

        wait_for(has_ended)
        has_ended()
        return self.process.returncode

    def _read(self, timeout):
        if timeout >= 0 and select.select([self._master], [], [], timeout)[0]:
            with suppress(OSError):  # Nothing has the terminal open any more.
                self._output += (data := os.read(self._master, 65536))
                return bool(data)
        return False


def check_keys_and_size(terminal):
    """Check what must hold of bash on any node."""
    terminal.prompt()
    assert terminal.answer("echo $TERM $COLORTERM; stty size") == "xterm-256color truecolor\n30 100"
    terminal.type("shopt login_shell\r")
    terminal.shows(r"login_shell\s+on")
    terminal.resize(120, 40)
    wait_for(lambda: terminal.answer("stty size") == "40 120")
    terminal.type("sh -c 'echo sleeping$((1+1)); exec sleep 600'\r")
    terminal.shows("sleeping2")
    terminal.type("\x03")
    terminal.shows(r"(?s)sleeping2.*[$#%>] $")
    assert terminal.answer("echo alive") == "alive"
