"""Reports this machine's name, cores and memory, and the account that runs the queue."""

import grp
import os
import pwd
import sys

from scheduler.model.errors import Refused

QUEUE_NAME = "local"
CORES_VARIABLE = "JOBDECK_LOCAL_CORES"


def name() -> str:
    return os.uname().nodename.partition(".")[0]


def user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def group() -> str:
    try:
        return grp.getgrgid(os.getgid()).gr_name
    except KeyError:
        return str(os.getgid())


def cores() -> int:
    """Return how many cores the queue may give to jobs, which CORES_VARIABLE can override."""
    if chosen := os.environ.get(CORES_VARIABLE):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise Refused(f"{CORES_VARIABLE} must be a whole number from 1 up, not {chosen!r}.")
        return int(chosen)
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def describe_memory(size_bytes: int) -> str:
    if size_bytes < 2**30:
        return f"{size_bytes / 2**20:.0f} MiB"
    return f"{size_bytes / 2**30:.1f} GiB"
