"""A file that supervisors keep touching, by which another machine sees that jobs still run.

Their locks cannot tell it, since some network file systems keep a lock to the machine that took it.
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
    """Record that jobs run now. A full disk is no reason to give up on them."""
    with suppress(OSError):
        _touch(os.path.join(state_directory, FILE_NAME))


def keep_beating(state_directory: str) -> None:
    """Beat in a thread until this process exits."""
    import threading  # not needed by `list`, which must start fast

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
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "rb") as file:
        os.utime(file.fileno())
        return os.fstat(file.fileno()).st_mtime
