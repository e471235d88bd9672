"""The commands that are used at a terminal: a shell in a job, `top`, and an interactive job.

A shell is a child of the command, on the command's own terminal. It has the job's private directory
on its PATH, by which the supervisor counts it as the job's, and measures, limits and ends it.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from scheduler.model.controls import Control, Order
from scheduler.model.errors import Refused
from scheduler.model.states import State
from scheduler.notation import login_shell
from scheduler.runner.commands.control import apply_order
from scheduler.runner.commands.queries import find_entry
from scheduler.runner.commands.submit import submit
from scheduler.runner.execution import environment
from scheduler.runner.execution.processes import ProcessTree
from scheduler.runner.model.jobs import Entry
from scheduler.runner.scheduling.dispatch import dispatch
from scheduler.runner.storage import terminal_locks
from scheduler.runner.storage.job_files import HAS_SHELLS, PrivateDirectory
from scheduler.runner.storage.store import Store

PAUSE_SECONDS = 0.25
SCAN_SECONDS = 2
STOP_SECONDS = 10
ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
MAX_TOP_PROCESSES = 20  # Linux's top takes no more.
# These describe the terminal, so the job's own values are wrong for a shell.
TERMINAL_VARIABLES = ("TERM", "COLORTERM", "TERMINFO", "LINES", "COLUMNS", "TMUX", "TMUX_PANE")
INTERACTIVE_ARGUMENTS = ("--no-requeue", "--output=none")


def run(store: Store, command: str, arguments: Sequence[str]) -> int:
    """Run one of the commands until its end, and return the exit code."""
    for number in ENDING_SIGNALS:
        signal.signal(number, _exit_once)
    if command == "interactive":
        return _interactive_job(store, arguments)
    return (_shell if command == "shell" else _top)(store, arguments[0])


def _exit_once(number: int, _: object) -> None:
    """Exit, and let no further signal interrupt that. A hang-up can send several."""
    for each in ENDING_SIGNALS:
        signal.signal(each, lambda *_: None)
    sys.exit(128 + number)


def _interactive_job(store: Store, arguments: Sequence[str]) -> int:
    with store.transaction():
        lock = terminal_locks.create(store.directory)
    with lock:
        job_id = str(submit(store, [*arguments, *INTERACTIVE_ARGUMENTS], lock.name))
        try:
            _wait_for_start(store, job_id)
            return _shell(store, job_id)
        except SystemExit:
            apply_order(store, Order(Control.STOP), [job_id])
            dispatch(store)
            # Without the lock, the job could complete before its supervisor has seen the order.
            deadline = time.monotonic() + STOP_SECONDS
            while not _entry(store, job_id).ended_at and time.monotonic() < deadline:
                time.sleep(PAUSE_SECONDS)
            raise


def _wait_for_start(store: Store, job_id: str) -> None:
    dispatch(store)
    if not _entry(store, job_id).started_at:
        print(f"Job {job_id} is waiting in the queue.", flush=True)
    while not ((entry := _entry(store, job_id)).started_at or entry.ended_at):
        time.sleep(PAUSE_SECONDS)
        dispatch(store)


def _shell(store: Store, job_id: str) -> int:
    with store.transaction():
        entry = _running_entry(store, job_id)
        launch = store.launch(entry.job)
        private_dir = PrivateDirectory.of(store.directory, entry)
        open(private_dir.path(HAS_SHELLS), "a").close()
    variables = environment.for_run(entry, launch, private_dir) | {"PWD": launch.directory}
    for name in TERMINAL_VARIABLES:
        variables.pop(name, None)
    variables |= {name: os.environ[name] for name in TERMINAL_VARIABLES if name in os.environ}
    variables["SHELL"] = os.environ.get("SHELL") or "/bin/sh"
    # The keys that interrupt are for the shell and its programs from here on.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)
    argv = [shutil.which("bash") or "bash", "--norc", "-c", login_shell.START_HERE]
    try:
        shell = subprocess.Popen(argv, cwd=launch.directory, env=variables, umask=launch.umask)
    except OSError as error:
        raise Refused(f"The shell cannot be started: {error.filename}: {error.strerror}.") from None
    # The shell takes the terminal, and does not give it back if it is killed.
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    try:
        while shell.poll() is None and private_dir.is_supervised():
            time.sleep(PAUSE_SECONDS)
    finally:
        shell.send_signal(signal.SIGHUP)
    if shell.returncode is None or shell.returncode < 0:
        _say_if_ended(store, job_id, private_dir)
    return max(shell.returncode or 0, 0)


def _top(store: Store, job_id: str) -> int:
    """Run top, and again whenever the job has a new process that lives through two scans."""
    with store.transaction():
        private_dir = PrivateDirectory.of(store.directory, _running_entry(store, job_id))
    while private_dir.is_supervised():
        shown = before = _pids(private_dir)
        if not shown:  # The script is only now starting, or has just ended.
            time.sleep(PAUSE_SECONDS)
            continue
        try:
            top = subprocess.Popen(_top_arguments(shown))
        except OSError as error:
            raise Refused(f"top cannot be started: {error.strerror}.") from None
        try:
            while private_dir.is_supervised():
                with suppress(subprocess.TimeoutExpired):
                    return top.wait(SCAN_SECONDS)
                pids = _pids(private_dir)
                if len(shown) <= MAX_TOP_PROCESSES and (pids & before) - shown:
                    break
                before = pids
        finally:
            top.terminate()
            top.wait()
    _say_if_ended(store, job_id, private_dir)
    return 0


def _pids(private_dir: PrivateDirectory) -> set[int]:
    return {each.pid for each in ProcessTree.load(private_dir).members()}


def _top_arguments(pids: set[int]) -> list[str]:
    is_mac = sys.platform == "darwin"
    if len(pids) > MAX_TOP_PROCESSES:
        return ["top", "-U" if is_mac else "-u", str(os.getuid())]
    if is_mac:
        return ["top", *(word for pid in pids for word in ("-pid", str(pid)))]
    return ["top", "-c", "-p", ",".join(map(str, pids))]


def _say_if_ended(store: Store, job_id: str, private_dir: PrivateDirectory) -> None:
    """Tell why the job has ended. Its supervisor records that just after ending its processes."""
    deadline = time.monotonic() + SCAN_SECONDS
    while private_dir.is_supervised() and time.monotonic() < deadline:
        time.sleep(PAUSE_SECONDS)
    if not private_dir.is_supervised():
        reason = _entry(store, job_id).status.reason
        print(f"\r\nJob {job_id} has ended. {reason}".rstrip(), end="\r\n", flush=True)


def _entry(store: Store, job_id: str) -> Entry:
    if not (entry := find_entry(store, job_id)):
        raise Refused(f"The queue on this machine does not know job {job_id}.")
    return entry


def _running_entry(store: Store, job_id: str) -> Entry:
    entry = _entry(store, job_id)
    if entry.state.is_final:
        raise Refused(f"Job {job_id} has ended. {entry.status.reason}".rstrip())
    if entry.state is not State.RUNNING:
        raise Refused(f"Job {job_id} is not running.")
    return entry
