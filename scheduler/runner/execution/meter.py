"""Measures a running job's CPU and memory, at the same moments as all other jobs'."""

import os
import resource
import sys
import time
from contextlib import suppress

import psutil

from scheduler.runner.execution.processes import ProcessTree
from scheduler.runner.execution.usage_files import STEP_SECONDS, UNKNOWN, CurveFile, Point

# The kernel counts in hundredths of a second, which is too coarse for anything shorter.
MIN_SECONDS = 0.4
# A job of very many processes, or very much memory, is measured less often.
CPU_BUDGET_CORES = 0.03
MAX_PAUSE_SECONDS = 30
ROUNDING_CORES = 0.1
READ_TRIES = 3
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Meter:
    """Records a job's usage curve. A failure here loses one point, and never harms the job."""

    def __init__(self, tree: ProcessTree, curve: CurveFile) -> None:
        self._tree = tree
        self._curve = curve
        self._measured = time.monotonic()
        self._cpu_seconds = 0.0
        # The time of a shell that was opened in the job leaves the sum when that shell ends.
        self._most_cpu_seconds = 0.0
        self._at = 0.0
        self._peak_bytes = 0
        self._due = _round_down_to_step(time.time() + MIN_SECONDS) + STEP_SECONDS

    def tick(self) -> None:
        """Take a measurement if one is due. The supervisor calls this many times a second."""
        now = time.time()
        if now < self._due:
            return
        cpu_before = time.process_time()
        self._measure(_round_down_to_step(now))
        pause = min((time.process_time() - cpu_before) / CPU_BUDGET_CORES, MAX_PAUSE_SECONDS)
        self._due = _round_down_to_step(now + max(pause, MIN_SECONDS)) + STEP_SECONDS

    def finish(self) -> None:
        """Record the time since the last measurement, under the step in which the job ended."""
        if time.monotonic() - self._measured >= MIN_SECONDS:
            self._measure(max(_round_down_to_step(time.time()), self._at) + STEP_SECONDS)

    def note_memory(self, members: list[psutil.Process]) -> int:
        """Return the memory that these processes use, and keep it if it is the peak so far."""
        memory_bytes = sum(map(proportional_bytes, members))
        self._peak_bytes = max(self._peak_bytes, memory_bytes)
        return memory_bytes

    def totals(self) -> tuple[float, int | None]:
        """Return the job's CPU seconds and peak memory. Call it after reaping its processes."""
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        # The kernel knows the peak of the largest process, however briefly it lived. But the script
        # began as a fork of this process, so a figure of about this process's size says nothing
        # about the job.
        own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        largest = reaped.ru_maxrss * MAXRSS_BYTES if reaped.ru_maxrss > own * 1.1 else 0
        cpu_seconds = max(reaped.ru_utime + reaped.ru_stime, self._most_cpu_seconds)
        return cpu_seconds, max(self._peak_bytes, largest) or None

    def _measure(self, at: float) -> None:
        # A full disk is the likely error, but any exception here would end the job.
        with suppress(Exception):
            members, cpu_seconds = self._read_cpu()
            now = time.monotonic()
            seconds = now - self._measured
            cores = (cpu_seconds - self._cpu_seconds) / seconds
            self._measured, self._cpu_seconds, self._at = now, cpu_seconds, at
            self._most_cpu_seconds = max(self._most_cpu_seconds, cpu_seconds)
            # The total falls when a parent has told the kernel to discard its children's times.
            is_possible = -ROUNDING_CORES <= cores <= (os.cpu_count() or 1) * 1.25
            memory_bytes = self.note_memory(members) or UNKNOWN
            self._curve.add(
                Point(at, seconds, max(cores, 0) if is_possible else UNKNOWN, memory_bytes)
            )

    def _read_cpu(self) -> tuple[list[psutil.Process], float]:
        """Return the job's processes, and all the CPU seconds that the job has used.

        When a process is reaped, its time is added to its parent's, and in the end to the
        supervisor's.
        """
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        for _ in range(READ_TRIES):
            members = self._tree.members(with_zombies=True)
            times = [cpu_seconds_of(process) for process in members]
            # If a process has gone, its parent may have been read before it got that time.
            if None not in times:
                break
        return members, reaped.ru_utime + reaped.ru_stime + sum(filter(None, times))


def cpu_seconds_of(process: psutil.Process) -> float | None:
    try:
        times = process.cpu_times()
    except psutil.Error:
        return None
    return times.user + times.system + times.children_user + times.children_system


def use_more_memory_than(processes: list[psutil.Process], limit_bytes: int) -> bool:
    # Resident sizes count the pages that forked workers share once per worker. Proportional
    # sizes do not, but are slow to read, so they only confirm.
    return (
        sum(map(_resident_bytes, processes)) > limit_bytes
        and sum(map(proportional_bytes, processes)) > limit_bytes
    )


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def proportional_bytes(process: psutil.Process) -> int:
    """Return a process's memory with shared pages divided among their users, where known."""
    if sys.platform == "linux":
        with suppress(psutil.Error):
            return process.memory_full_info().pss
    return _resident_bytes(process)


def _round_down_to_step(moment: float) -> float:
    return moment // STEP_SECONDS * STEP_SECONDS
