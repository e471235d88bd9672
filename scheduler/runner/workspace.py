"""The private directory that a job has while it runs.

Its supervisor holds a lock there. The kernel drops a lock when its holder dies, so this tells a
live supervisor from a dead one whatever happens to process ids or the clock.
"""

import fcntl
import os
from dataclasses import dataclass

from scheduler.runner.jobs import Entry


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
        open(self.path("go"), "x").close()
        descriptor = os.open(self.path("lock"), os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return descriptor

    def is_supervised(self) -> bool:
        try:
            with open(self.path("lock"), "r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            return False
        return False

    def request_stop(self) -> None:
        # Renaming needs no free space, so a job that has filled the disk can still be stopped.
        os.rename(self.path("go"), self.path("stop"))

    def is_stop_requested(self) -> bool:
        return os.path.exists(self.path("stop"))


def root(state_directory: str) -> str:
    return os.path.join(state_directory, "running")


def remove_all_but(state_directory: str, tokens: set[str | None]) -> None:
    try:
        unused = set(os.listdir(root(state_directory))) - tokens
    except FileNotFoundError:
        return
    for token in unused:
        import shutil  # seldom needed by `list`, which must start fast

        shutil.rmtree(Workspace(state_directory, token).path(), ignore_errors=True)
