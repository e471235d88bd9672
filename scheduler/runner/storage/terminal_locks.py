"""Keeps one locked file for each interactive job, which tells whether its terminal is still there.

The process at the terminal holds the lock, and the kernel drops it however that process ends. The
file is also the job's script, which holds the job's cores by waiting for the lock.
"""

import fcntl
import os
import shlex
import sys
from typing import BinaryIO

from scheduler.runner.storage.job_files import TERMINALS

_WAIT_FOR_LOCK = "import fcntl, sys; fcntl.flock(open(sys.argv[1], 'r+'), fcntl.LOCK_EX)"


def create(state_directory: str) -> BinaryIO:
    """Return a new script, locked until it is closed. Call this inside a transaction."""
    directory = os.path.join(state_directory, TERMINALS)
    os.makedirs(directory, mode=0o700, exist_ok=True)
    path = os.path.join(directory, os.urandom(8).hex())
    file = open(path, "xb", buffering=0)  # noqa: SIM115
    fcntl.flock(file, fcntl.LOCK_EX)
    wait = shlex.join((sys.executable, "-IS", "-c", _WAIT_FOR_LOCK, path))
    file.write(os.fsencode(f"#!/bin/sh\n[ ! -e {shlex.quote(path)} ] || exec {wait}\n"))
    return file


def abandoned(state_directory: str) -> list[str]:
    """Return the paths of the files that nobody has locked. Call this inside a transaction."""
    directory = os.path.join(state_directory, TERMINALS)
    paths = (os.path.join(directory, name) for name in os.listdir(directory))
    return [path for path in paths if not _is_locked(path)]


def _is_locked(path: str) -> bool:
    with open(path, "r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
