"""The process on a terminal's pty: the user's login shell, or a command that leads to a job."""

import fcntl
import os
import signal
import struct
import termios
from contextlib import suppress
from typing import Dict, List, NamedTuple, Optional

from scheduler.relay.remote.environment import DIRECTORY_VARIABLE, for_new_shell

SHELL_NAMES = {"bash", "csh", "dash", "fish", "ksh", "ksh93", "mksh", "sh", "tcsh", "zsh"}
IUTF8 = 0o40000  # With this flag of Linux, Backspace erases a whole character.


class Size(NamedTuple):
    cols: int
    rows: int


class Shell:
    """Starts `script` with bash, or without one the user's login shell, on a new pty."""

    def __init__(
        self, script: str, directory: str, variables: Dict[str, str], extra_path: str, size: Size
    ) -> None:
        self.master, self._slave = os.openpty()
        attributes = termios.tcgetattr(self._slave)
        attributes[0] |= IUTF8
        termios.tcsetattr(self._slave, termios.TCSANOW, attributes)
        self.resize(size)
        self.exit_code: Optional[int] = None  # It is negative for a signal.
        self.pid = os.fork()
        if self.pid == 0:
            try:
                self._take_over_pty()
                _execute(script, directory, for_new_shell(variables, extra_path))
            except OSError as error:
                os.write(2, f"The shell could not be started: {error}\n".encode())
            finally:
                os._exit(127)

    def resize(self, size: Size) -> None:
        fcntl.ioctl(
            self.master, termios.TIOCSWINSZ, struct.pack("HHHH", size.rows, size.cols, 0, 0)
        )

    def has_exited(self) -> bool:
        if self.exit_code is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid and os.WIFSIGNALED(status):
                self.exit_code = -os.WTERMSIG(status)
            elif pid:
                self.exit_code = os.WEXITSTATUS(status)
        return self.exit_code is not None

    def hang_up(self) -> None:
        """Do what the end of an SSH connection does."""
        os.close(self.master)
        self.send_signal(signal.SIGHUP)

    def send_signal(self, number: int) -> None:
        if not self.has_exited():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def discard_input(self) -> None:
        termios.tcflush(self._slave, termios.TCIFLUSH)

    def can_be_interrupted(self) -> bool:
        return self._has_flag(termios.ISIG)

    def reads_single_keys(self) -> bool:
        return not self._has_flag(termios.ICANON)

    def is_at_prompt(self) -> bool:
        """Tell whether a shell's line editor is reading, even one that the profile started."""
        if self.reads_single_keys() and not self._has_flag(termios.ECHO):
            name = self._foreground_name()
            # bash's own `read -sn1` differs from its line editor only in this flag.
            is_read = name == "bash" and termios.tcgetattr(self.master)[0] & termios.ICRNL
            return name in SHELL_NAMES and not is_read
        return False

    def runs_interactive_program(self) -> bool:
        return self.reads_single_keys() and self._foreground_name() not in SHELL_NAMES

    def program(self) -> str:
        """Return the name of the program in the foreground, or no name if it is the shell."""
        name = self._foreground_name()
        return "" if os.tcgetpgrp(self.master) == self.pid and name in SHELL_NAMES else name

    def directory(self) -> str:
        return _directory_of(self.pid)

    def foreground_directory(self) -> str:
        return _directory_of(os.tcgetpgrp(self.master))

    def is_busy(self) -> bool:
        """Tell whether anything that the shell has started still runs, or might."""
        shell = str(self.pid)
        own = _process_fields(shell)
        if not own or own[0] != "S" or self.program():
            return True
        others = (name for name in os.listdir("/proc") if name.isdecimal() and name != shell)
        return any(
            fields[0] != "Z" and shell in (fields[1], fields[3])
            for fields in map(_process_fields, others)
            if fields
        )

    def _has_flag(self, flag: int) -> bool:
        return bool(termios.tcgetattr(self.master)[3] & flag)

    def _foreground_name(self) -> str:
        return _read_text(f"/proc/{os.tcgetpgrp(self.master)}/comm").strip()

    def _take_over_pty(self) -> None:
        os.setsid()
        fcntl.ioctl(self._slave, termios.TIOCSCTTY, 0)
        for fd in (0, 1, 2):
            os.dup2(self._slave, fd)
        # Ignored and blocked signals would be inherited, from Python or from a `nohup`.
        signal.set_wakeup_fd(-1)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        for number in set(signal.Signals) - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)


def _execute(script: str, directory: str, environment: Dict[str, str]) -> None:
    for place in filter(None, (environment.get("HOME"), directory)):
        try:
            os.chdir(place)
            environment["PWD"] = place
        except OSError as error:
            os.write(2, os.fsencode(f"Could not enter {place!r}: {error.strerror}.\n"))
    if script:
        os.execvpe("bash", ["bash", "--norc", "-c", script], environment)
    if directory:
        environment[DIRECTORY_VARIABLE] = directory
    shell = environment["SHELL"]
    os.execve(shell, ["-" + os.path.basename(shell)], environment)


def _directory_of(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/cwd")
    except OSError:
        return ""


def _process_fields(pid: str) -> List[str]:
    """Return a process's state, parent, group, session and so on, or nothing if it has gone."""
    return _read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()


def _read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
