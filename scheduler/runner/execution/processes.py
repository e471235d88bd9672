"""Finds, signals and ends all the processes of one job.

On Linux the supervisor adopts the job's orphans, so its descendants are exactly the job. That does
not work on macOS, or once the supervisor is dead. A process then belongs to the job if it was seen
in the job before, has the job's private directory on its PATH, is in the script's session, or
descends from such a process. The same rules find a shell that a user has opened in the job.
"""

import ctypes
import json
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

import psutil

from scheduler.runner.program import SRUN_MODULE, SUPERVISOR_MODULE, python_module
from scheduler.runner.storage.job_files import HAS_SHELLS, PrivateDirectory

PR_SET_CHILD_SUBREAPER = 36
PAUSE_SECONDS = 0.02
# A process stuck in the kernel, on a dead mount for instance, outlasts even SIGKILL.
KILL_TIMEOUT_SECONDS = 5
SUSPEND_ROUNDS = 20


def adopt_orphans() -> bool:
    """Become the parent of every descendant that loses its own, if this system allows it."""
    if sys.platform != "linux":
        return False
    arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
    return bool(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *arguments) == 0)


class ProcessTree:
    """The processes of one job, including those that have left their parents."""

    def __init__(
        self, private_dir: PrivateDirectory, session: int | None, *, adopting: bool = False
    ) -> None:
        self._private_dir = private_dir
        self._session = session
        self._adopting = adopting
        # In the supervisor the session is certain, and the processes are saved to a file.
        self._is_in_supervisor = False
        # Ids are reused, so a process is known by its id and start time together.
        self._seen: set[tuple[int, float]] = set()

    @classmethod
    def of_script(cls, private_dir: PrivateDirectory, pid: int, *, adopting: bool) -> "ProcessTree":
        """Return the tree of a script that this process, its supervisor, has just started."""
        tree = cls(private_dir, session=pid, adopting=adopting)
        tree._is_in_supervisor = True
        with suppress(psutil.Error):
            tree._save([psutil.Process(pid)])
        return tree

    @classmethod
    def load(cls, private_dir: PrivateDirectory) -> "ProcessTree":
        """Return the tree from the file that its supervisor, which may be dead, last saved."""
        try:
            with open(private_dir.path("processes")) as file:
                notes = json.load(file)
        except (OSError, ValueError):
            return cls(private_dir, session=None)
        tree = cls(private_dir, notes["session"])
        tree._seen = {(pid, started) for pid, started in notes["seen"]}
        return tree

    def members(self, *, with_zombies: bool = False) -> list[psutil.Process]:
        """Return the job's live processes, with parents before their children."""
        if self._adopting and not os.path.exists(self._private_dir.path(HAS_SHELLS)):
            children = _by_parent(_descendants_on_linux())
            roots = children[os.getpid()]
        else:
            children = _by_parent(_all_other_processes())
            roots = self._recognise([child for group in children.values() for child in group])
            if self._adopting:
                roots += children[os.getpid()]
        found: dict[int, psutil.Process] = {}
        pending = list(roots)
        while pending:
            process = pending.pop()
            if process.pid not in found and self._counts_as_member(process, with_zombies):
                found[process.pid] = process
                pending += children[process.pid]
        self._save(found.values())
        return list(found.values())

    def suspend(self) -> None:
        stopped: set[psutil.Process] = set()
        # A child may be born before its parent is stopped, so this is repeated. A process that
        # cannot be stopped, such as one under sudo, may go on forking, so the repeats are limited.
        for _ in range(SUSPEND_ROUNDS):
            if not (others := [each for each in self.members() if each not in stopped]):
                return
            _send(others, signal.SIGSTOP)
            stopped.update(others)
            time.sleep(PAUSE_SECONDS)

    def resume(self) -> None:
        # Children are resumed first, because a shell with job control gives up waiting for one that
        # it sees stopped.
        _send(self.members()[::-1], signal.SIGCONT)

    def send(self, number: signal.Signals) -> None:
        # srun passes signals on, so its tasks would get them twice.
        _send([each for each in self.members() if not _is_srun(each)], number)

    def end(self, grace_seconds: float) -> None:
        """Send SIGTERM, and SIGKILL to whatever is left after the grace period."""
        members = self.members()
        if grace_seconds:
            _send(members, signal.SIGTERM)
            _send(members, signal.SIGCONT)  # A suspended process cannot act on SIGTERM.
            deadline = time.monotonic() + grace_seconds
            while members and time.monotonic() < deadline:
                time.sleep(PAUSE_SECONDS)
                members = self.members()
        deadline = time.monotonic() + KILL_TIMEOUT_SECONDS
        # A scan can miss a child that is born while its parent exits, so the last one is repeated.
        while (members := members or self.members()) and time.monotonic() < deadline:
            _send(members, signal.SIGKILL)
            time.sleep(PAUSE_SECONDS)
            members = self.members()

    def _recognise(self, all_processes: list[psutil.Process]) -> list[psutil.Process]:
        """Return the processes that belong to the job, when they cannot be found by descent."""
        known = [process for process in all_processes if self._is_known(process)]
        session = [process for process in all_processes if _is_in_session(process, self._session)]
        # Without a supervisor, the session may have emptied and its id gone to an unrelated
        # process.
        if self._is_in_supervisor or any(process in known for process in session):
            return known + session
        return known

    def _is_known(self, process: psutil.Process) -> bool:
        try:
            if (process.pid, process.create_time()) in self._seen:
                return True
            return self._private_dir.token in process.environ().get("PATH", "")
        except (psutil.Error, OSError):
            return False

    def _counts_as_member(self, process: psutil.Process, with_zombies: bool) -> bool:
        """Tell whether a process is alive, and is not the supervisor of another job.

        Such a supervisor descends from this job if this job submitted the other.
        """
        try:
            # A process whose first thread has exited looks like a zombie while the others run.
            if process.status() == psutil.STATUS_ZOMBIE:
                return with_zombies or process.num_threads() > 1
            return process.cmdline()[-3:-1] != [
                SUPERVISOR_MODULE,
                self._private_dir.state_directory,
            ]
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:
            return True

    def _save(self, processes: Iterable[psutil.Process]) -> None:
        seen = set()
        for process in processes:
            with suppress(psutil.Error):
                seen.add((process.pid, process.create_time()))
        if self._is_in_supervisor and seen - self._seen:
            # A full disk is no reason to give up on the job.
            with suppress(OSError):
                with open(self._private_dir.path("processes.new"), "w") as file:
                    json.dump({"session": self._session, "seen": list(seen)}, file)
                os.replace(file.name, self._private_dir.path("processes"))
        self._seen = seen


def _all_other_processes() -> Iterator[psutil.Process]:
    # `process_iter` is avoided, as its cache can return an object for an id's previous owner.
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if pid != os.getpid():
                yield psutil.Process(pid)


def _descendants_on_linux() -> Iterator[psutil.Process]:
    """Yield this process's descendants, at a fraction of the cost of asking psutil about all."""
    children = defaultdict(list)
    for pid in psutil.pids():
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            # The parent's id is the second field after the name, which may itself hold a bracket.
            children[int(file.read().rpartition(b")")[2].split()[1])].append(pid)
    pending = children.pop(os.getpid(), [])
    while pending:
        pid = pending.pop()
        pending += children.pop(pid, [])
        with suppress(psutil.Error):
            yield psutil.Process(pid)


def _by_parent(processes: Iterable[psutil.Process]) -> defaultdict[int, list[psutil.Process]]:
    children = defaultdict(list)
    for process in processes:
        with suppress(psutil.Error):
            children[process.ppid()].append(process)
    return children


def _is_srun(process: psutil.Process) -> bool:
    try:
        return process.cmdline()[1:5] == list(python_module(SRUN_MODULE)[1:])
    except psutil.Error:
        return False


def _is_in_session(process: psutil.Process, session: int | None) -> bool:
    try:
        return os.getsid(process.pid) == session
    except OSError:
        return False


def _send(processes: list[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)  # psutil first checks that the id has not been reused.
