"""The private directory that a job has while it runs.

Its supervisor holds a lock there. The kernel drops a lock when its holder dies, so this tells a
live supervisor from a dead one whatever happens to process ids or the clock.
"""

import fcntl
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from scheduler.runner.model.jobs import Entry


class Wish(StrEnum):
    """What the supervisor is to do with its job: the name of one empty file."""

    GO = "go"
    SUSPEND = "suspend"
    REQUEUE = "requeue"
    STOP = "stop"


_REPLACES = {
    Wish.GO: (Wish.SUSPEND,),
    Wish.SUSPEND: (Wish.GO,),
    Wish.REQUEUE: (Wish.GO, Wish.SUSPEND),
    Wish.STOP: (Wish.GO, Wish.SUSPEND, Wish.REQUEUE),
}
_SIGNAL = "signal-"


@dataclass(frozen=True)
class Workspace:
    state_directory: str
    token: str

    @classmethod
    def of(cls, state_directory: str, entry: Entry) -> "Workspace":
        assert entry.token, "only a started job has a workspace"
        return cls(state_directory, entry.token)

    def path(self, *names: str) -> str:
        return os.path.join(root(self.state_directory), self.token, *names)

    def create(self) -> int:
        """Returns the descriptor that holds the lock, to be handed to the supervisor."""
        os.makedirs(self.path(), mode=0o700)
        open(self.path(Wish.GO), "x").close()
        descriptor = os.open(self.path("lock"), os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return descriptor

    def is_supervised(self) -> bool:
        try:
            with open(self.path("lock"), "r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except (FileNotFoundError, NotADirectoryError):
            return False
        return False

    def ask(self, wish: Wish) -> None:
        """Nothing happens if a stronger wish stands, or the workspace is gone with its job."""
        for earlier in _REPLACES[wish]:
            # Renaming needs no free space, so a job that has filled the disk can still be stopped.
            with suppress(FileNotFoundError):
                os.rename(self.path(earlier), self.path(wish))

    def is_asked(self, wish: Wish) -> bool:
        return os.path.exists(self.path(wish))

    def leave_signal(self, name: str) -> None:
        open(self.path(f"{_SIGNAL}{time.time_ns()}-{name}"), "x").close()

    def take_signals(self) -> list[str]:
        """The names of those that were left, in order."""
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
    return {token for token in tokens if Workspace(state_directory, token).is_supervised()}


def remove_all_but(state_directory: str, tokens: set[str | None]) -> None:
    try:
        unused = set(os.listdir(root(state_directory))) - tokens
    except FileNotFoundError:
        return
    for token in unused:
        import shutil  # seldom needed by `list`, which must start fast

        shutil.rmtree(Workspace(state_directory, token).path(), ignore_errors=True)
