"""Runs one job in a detached process, records how it ended, and starts the next jobs."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

from scheduler.model.states import Cause, State
from scheduler.runner.execution import environment, processes
from scheduler.runner.execution.launch import NotStarted, open_logs, start_script, write_note
from scheduler.runner.execution.meter import Meter, use_more_memory_than
from scheduler.runner.execution.processes import ProcessTree
from scheduler.runner.execution.usage_files import CurveFile
from scheduler.runner.model import machine
from scheduler.runner.model.jobs import Entry, Job, Launch, Status
from scheduler.runner.scheduling.dispatch import dispatch
from scheduler.runner.storage import heartbeat
from scheduler.runner.storage.job_files import Instruction, PrivateDirectory
from scheduler.runner.storage.store import Store
from scheduler.sbatch.values import format_time

GRACE_SECONDS = 3
TICK_SECONDS = 0.05
MIN_SCAN_INTERVAL_SECONDS = 0.5
# A scan reads every process on the machine, so on a crowded machine it is done less often.
SCAN_SHARE_OF_A_CORE = 0.01
RETRY_SECONDS = 2
ENDING_INSTRUCTIONS = (Instruction.STOP, Instruction.REQUEUE)


def supervise(private_dir: PrivateDirectory) -> None:
    """Run the job that has this private directory, from its start to its record."""
    _restore_signals()
    store = Store(private_dir.state_directory)
    with store.transaction():
        entry = next((entry for entry in store.running() if entry.token == private_dir.token), None)
        if entry is None:  # The process that started this one did not commit its transaction.
            return
        launch = store.launch(entry.job)
    status = _run(entry, launch, private_dir)
    _record_outcome(store, entry, status, private_dir)
    dispatch(store)


def _restore_signals() -> None:
    """Reset ignored and blocked signals, which every job would inherit from a `nohup`."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    # Python ignores these two itself, and `subprocess` restores them for the child.
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def _run(entry: Entry, launch: Launch, private_dir: PrivateDirectory) -> Status:
    """Start the script, wait for it, end whatever it has left running, and return the outcome."""
    if any(map(private_dir.has_instruction, ENDING_INSTRUCTIONS)):
        return Status(State.CANCELLED)
    adopting = processes.adopt_orphans()
    variables = environment.for_run(entry, launch, private_dir)
    try:
        logs = open_logs(entry, launch, variables)
        script = start_script(entry, launch, private_dir, variables, logs)
    except NotStarted as error:
        return Status(State.FAILED, Cause.NOT_STARTED, str(error))

    # The thread starts only now, because the script is started with a preexec_fn, which is unsafe
    # beside threads.
    heartbeat.keep_beating(private_dir.state_directory)
    tree = ProcessTree.of_script(private_dir, script.pid, adopting=adopting)
    meter = Meter(tree, CurveFile(private_dir.state_directory, entry.id, private_dir.token))
    try:
        interruption = _watch(entry.job, script, tree, private_dir, meter)
    except BaseException:
        tree.end(grace_seconds=0)
        raise
    # A job that is over its memory limit would go on growing through a grace period.
    over_memory = interruption is not None and interruption.cause is Cause.MEMORY
    tree.end(grace_seconds=0 if over_memory else GRACE_SECONDS)
    meter.finish()
    _reap(script)
    cpu_seconds, peak_bytes = meter.totals()

    code = script.returncode
    if interruption is None:
        status = _status_of(code)
    else:
        status = replace(interruption, signal=-code if code and code < 0 else None)
        if status.reason:
            write_note(logs, f"Job {entry.id} was ended. {status.reason}")
    return replace(status, cpu_seconds=cpu_seconds, peak_memory_bytes=peak_bytes)


def _watch(
    job: Job,
    script: subprocess.Popen[bytes],
    tree: ProcessTree,
    private_dir: PrivateDirectory,
    meter: Meter,
) -> Status | None:
    """Wait until the script exits, or return why it has to be ended."""
    started = time.monotonic()
    next_scan = started + TICK_SECONDS
    while not _has_exited(script):
        if private_dir.has_instruction(Instruction.SUSPEND):
            started += _wait_while_suspended(tree, private_dir, meter)
        if any(map(private_dir.has_instruction, ENDING_INSTRUCTIONS)):
            return Status(State.CANCELLED)
        for name in private_dir.take_signals():
            tree.send(signal.Signals[f"SIG{name}"])
        now = time.monotonic()
        if job.time_limit_seconds and now - started >= job.time_limit_seconds:
            reason = f"It reached its time limit of {format_time(job.time_limit_seconds)}."
            return Status(State.FAILED, Cause.TIME_LIMIT, reason)
        if now >= next_scan:
            cpu_before = time.process_time()
            members = tree.members()
            if job.memory_bytes and use_more_memory_than(members, job.memory_bytes):
                meter.note_memory(members)
                limit = machine.describe_memory(job.memory_bytes)
                reason = f"It used more than its memory limit of {limit}."
                return Status(State.FAILED, Cause.MEMORY, reason)
            cost = time.process_time() - cpu_before
            next_scan = now + max(MIN_SCAN_INTERVAL_SECONDS, cost / SCAN_SHARE_OF_A_CORE)
        meter.tick()
        time.sleep(TICK_SECONDS)
    return None


def _wait_while_suspended(tree: ProcessTree, private_dir: PrivateDirectory, meter: Meter) -> float:
    """Keep the job's processes stopped until it is resumed, and return the seconds it took."""
    began = time.monotonic()
    tree.suspend()
    while private_dir.has_instruction(Instruction.SUSPEND):
        meter.tick()
        time.sleep(TICK_SECONDS)
    tree.resume()
    return time.monotonic() - began


def _reap(script: subprocess.Popen[bytes]) -> None:
    """Wait for every child that has exited, since only then is its CPU time counted."""
    with suppress(ChildProcessError):
        while _has_exited(script):
            pass


def _has_exited(script: subprocess.Popen[bytes]) -> bool:
    """Tell whether the script has exited, and reap adopted orphans, lest zombies pile up."""
    while True:
        pid, wait_status = os.waitpid(-1, os.WNOHANG)
        if pid == script.pid:
            script.returncode = os.waitstatus_to_exitcode(wait_status)
        if pid in (0, script.pid):
            return pid == script.pid


def _status_of(code: int) -> Status:
    if code == 0:
        return Status(State.COMPLETED, exit_code=0)
    if code < 0:
        return Status(State.FAILED, Cause.SIGNAL, signal=-code)
    return Status(State.FAILED, Cause.EXIT_CODE, exit_code=code)


def _record_outcome(
    store: Store, entry: Entry, status: Status, private_dir: PrivateDirectory
) -> None:
    """Store the job's outcome, or requeue the job if that was ordered.

    Only this process knows the outcome, so it keeps trying while the disk is full or the file is
    busy.
    """
    while True:
        with suppress(sqlite3.OperationalError):
            with store.transaction():
                # Orders are given inside a transaction too, so none can come in between.
                if private_dir.has_instruction(Instruction.REQUEUE):
                    store.requeue(entry)
                else:
                    store.finish(entry, status)
            return
        if not os.path.exists(private_dir.path()):
            sys.exit(f"The queue's directory was removed while job {entry.id} ran.")
        time.sleep(RETRY_SECONDS)


if __name__ == "__main__":
    supervise(PrivateDirectory(*sys.argv[1:]))
    os._exit(0)  # Everything is stored by now, and Python's own shutdown is slow.
