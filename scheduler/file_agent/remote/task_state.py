"""Runs a file task apart from the connection, and the operations that ask how far it has come.

A task has a private directory on the login node's own disk, which works when the user's home is
full. Its `status` file is JSON. The task's process holds a lock on `lock`, and stops once there is
a file `cancel`.
"""

import fcntl
import json
import os
import signal
import stat
import time
from contextlib import suppress
from typing import Callable, Optional

from scheduler.file_agent.remote import wire
from scheduler.file_agent.remote.progress import Progress
from scheduler.file_agent.remote.wire import Message, Problem

PARENTS = ("/tmp", "/dev/shm")  # The first that has room is used.
LOOK_SECONDS = 0.02


class Cancelled(BaseException):
    """Nothing that handles a file's errors may catch this."""


def main(request: Message) -> None:
    wire.serve(request, check, forget)


def start_once(request: Message, work: Callable[[Progress], None]) -> None:
    if request["node"] != os.uname().nodename or _find(request["key"]):
        return
    directory = _make(request["key"])
    lock = os.open(f"{directory}/lock", os.O_WRONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    if os.fork():
        os.close(lock)
        return
    try:
        os.setsid()
        os.chdir("/")
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nothing, descriptor)
        _run(directory, work)
    finally:
        os._exit(0)


def check(request: Message) -> Message:
    """Wait up to `seconds` for the task's end, and return its status.

    That has only `node` if this is another node, and no `state` if the task was interrupted.
    """
    node = os.uname().nodename
    directory = _find(request["key"]) if node == request["node"] else None
    if not directory:
        return {"node": node}
    if request["cancel"]:
        _touch(f"{directory}/cancel")
    deadline = time.monotonic() + request["seconds"]
    while _is_running(directory) and time.monotonic() < deadline:
        time.sleep(LOOK_SECONDS)
    is_running = _is_running(directory)
    with open(f"{directory}/status") as file:
        status: Message = json.load(file)
    if is_running:
        status.setdefault("state", "running")
    return dict(status, node=node)


def forget(request: Message) -> Message:
    directory = _find(request["key"])
    if directory:
        _remove(directory)
    return {"node": os.uname().nodename}


def _run(directory: str, work: Callable[[Progress], None]) -> None:
    def tell(progress: Progress) -> None:
        if os.path.exists(f"{directory}/cancel"):
            raise Cancelled
        with suppress(OSError):
            _write(directory, {"progress": progress.summary(), "trashed": progress.trashed})

    # A signal has the task remove its draft, and report what it has done.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU):
        signal.signal(number, _on_signal)
    progress, state, problem = Progress(tell), "done", ""
    try:
        work(progress)
    except Cancelled:
        state = "cancelled"
    except SystemExit:
        state, problem = "failed", "The login node has ended this task, perhaps for its CPU time."
    except OSError as error:
        state, problem = "failed", wire.explain(error, str(error.filename or ""))
    except Exception as error:
        state, problem = "failed", f"The file agent failed: {error!r}"
    _write(directory, dict(progress.result(), state=state, problem=problem))


def _on_signal(number: int, frame: object) -> None:
    raise SystemExit


def _find(key: str) -> Optional[str]:
    for parent in PARENTS:
        with suppress(OSError):
            status = os.lstat(f"{parent}/jobdeck-task-{key}")
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid():
                return f"{parent}/jobdeck-task-{key}"
    return None


def _make(key: str) -> str:
    for parent in PARENTS:
        directory = f"{parent}/jobdeck-task-{key}"
        try:
            os.mkdir(directory, 0o700)
        except FileExistsError:
            raise Problem("This task has been started already.") from None
        except OSError:
            continue
        with suppress(OSError):
            _touch(f"{directory}/lock")
            _write(directory, {})
            return directory
        _remove(directory)
    raise Problem("The login node's /tmp is full or closed, so no task can run there.")


def _remove(directory: str) -> None:
    for name in os.listdir(directory):
        os.unlink(f"{directory}/{name}")
    os.rmdir(directory)


def _touch(path: str) -> None:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))


def _write(directory: str, status: Message) -> None:
    with open(f"{directory}/status.new", "w") as file:
        file.write(json.dumps(status))
    os.rename(f"{directory}/status.new", f"{directory}/status")


def _is_running(directory: str) -> bool:
    with open(f"{directory}/lock") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
