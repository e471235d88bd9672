"""Keeps the file that supervisors touch, by which another machine sees that jobs still run.

The supervisors' locks are not enough, because some network file systems show a lock only on the
machine that took it.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

FILE_NAME = "heartbeat"
CLOCK_FILE_NAME = "heartbeat.clock"
INTERVAL_SECONDS = 5
STALE_SECONDS = 60


def beat(state_directory: str) -> None:
    """Record that jobs are running now. A failure, such as a full disk, is ignored."""
    with suppress(OSError):
        _touch(os.path.join(state_directory, FILE_NAME))


def keep_beating(state_directory: str) -> None:
    """Touch the heartbeat regularly from a thread, until this process exits."""
    import threading  # `list` must start fast, and does not need this.

    def beat_for_ever() -> None:
        while True:
            beat(state_directory)
            time.sleep(INTERVAL_SECONDS)

    threading.Thread(target=beat_for_ever, daemon=True).start()


def is_fresh(state_directory: str, other_files: Iterable[str] = ()) -> bool:
    """Tell whether the last beat, or the last write to one of the other files, is recent.

    It goes by the file server's clock, which all machines share.
    """
    now = _touch(os.path.join(state_directory, CLOCK_FILE_NAME))
    for path in (os.path.join(state_directory, FILE_NAME), *other_files):
        # Opening the file makes NFS ask its server, where a plain stat may come from a cache.
        with suppress(FileNotFoundError), open(path, "rb") as file:
            if abs(now - os.fstat(file.fileno()).st_mtime) < STALE_SECONDS:
                return True
    return False


def _touch(path: str) -> float:
    """Set the file's time to the file server's present time, and return that time."""
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "rb") as file:
        os.utime(file.fileno())
        return os.fstat(file.fileno()).st_mtime
