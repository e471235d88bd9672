"""Manages the private directory that a job has while it runs.

Commands leave instructions and signals there for the job's supervisor, which holds a lock there.
The kernel drops a lock when its holder dies, so the lock tells a live supervisor from a dead one,
whatever happens to process ids or the clock.
"""

import fcntl
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from scheduler.runner.model.jobs import Entry


class Instruction(StrEnum):
    """What a supervisor is to do with its job. It is given as the name of one empty file."""

    GO = "go"
    SUSPEND = "suspend"
    REQUEUE = "requeue"
    STOP = "stop"


_REPLACES = {
    Instruction.GO: (Instruction.SUSPEND,),
    Instruction.SUSPEND: (Instruction.GO,),
    Instruction.REQUEUE: (Instruction.GO, Instruction.SUSPEND),
    Instruction.STOP: (Instruction.GO, Instruction.SUSPEND, Instruction.REQUEUE),
}
_SIGNAL = "signal-"
# This file says that a shell has been opened in the job, which does not descend from its script.
HAS_SHELLS = "has-shells"
# This folder of the queue's directory has the files of `terminal_locks`.
TERMINALS = "terminals"


@dataclass(frozen=True)
class PrivateDirectory:
    """The directory of one running job, which is named by a random token."""

    state_directory: str
    token: str

    @classmethod
    def of(cls, state_directory: str, entry: Entry) -> "PrivateDirectory":
        assert entry.token, "only a started job has a private directory"
        return cls(state_directory, entry.token)

    def path(self, *names: str) -> str:
        return os.path.join(root(self.state_directory), self.token, *names)

    def create(self) -> int:
        """Make the directory, and return a descriptor that holds its lock, for the supervisor."""
        os.makedirs(self.path(), mode=0o700)
        open(self.path(Instruction.GO), "x").close()
        descriptor = os.open(self.path("lock"), os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return descriptor

    def is_supervised(self) -> bool:
        """Tell whether a supervisor holds the directory's lock."""
        try:
            with open(self.path("lock"), "r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except (FileNotFoundError, NotADirectoryError):
            return False
        return False

    def instruct(self, instruction: Instruction) -> None:
        """Give the supervisor an instruction.

        Nothing happens if a stronger instruction has been given, or if the job has ended and its
        directory is gone.
        """
        for earlier in _REPLACES[instruction]:
            # Renaming needs no free space, so a job that has filled the disk can still be stopped.
            with suppress(FileNotFoundError):
                os.rename(self.path(earlier), self.path(instruction))

    def has_instruction(self, instruction: Instruction) -> bool:
        return os.path.exists(self.path(instruction))

    def request_signal(self, name: str) -> None:
        open(self.path(f"{_SIGNAL}{time.time_ns()}-{name}"), "x").close()

    def take_signals(self) -> list[str]:
        """Return the names of the signals that wait to be sent, in order, and remove them."""
        try:
            files = sorted(name for name in os.listdir(self.path()) if name.startswith(_SIGNAL))
            for name in files:
                os.remove(self.path(name))
        except OSError:
            return []
        return [name.rpartition("-")[2] for name in files]


def root(state_directory: str) -> str:
    return os.path.join(state_directory, "running")


def supervised_tokens(state_directory: str) -> set[str]:
    """Return the tokens whose supervisors hold their locks, even if their jobs have just ended."""
    try:
        tokens = os.listdir(root(state_directory))
    except FileNotFoundError:
        return set()
    return {token for token in tokens if PrivateDirectory(state_directory, token).is_supervised()}


def remove_all_but(state_directory: str, tokens: set[str | None]) -> None:
    """Delete the private directories of all jobs but those with these tokens."""
    try:
        unused = set(os.listdir(root(state_directory))) - tokens
    except FileNotFoundError:
        return
    for token in unused:
        import shutil  # `list` must start fast, and seldom needs this.

        shutil.rmtree(PrivateDirectory(state_directory, token).path(), ignore_errors=True)
