"""Measures a running job, at times that all jobs share."""

import os
import resource
import sys
import time
from contextlib import suppress

import psutil

from scheduler.runner.execution.processes import ProcessTree
from scheduler.runner.execution.usage_files import STEP_SECONDS, UNKNOWN, CurveFile, Point

# The kernel counts in hundredths of a second, which is too coarse for anything shorter.
SHORTEST_SECONDS = 0.4
# A job of very many processes, or very much memory, is measured less often.
SHARE_OF_A_CORE = 0.03
LONGEST_PAUSE_SECONDS = 30
ROUNDING_CORES = 0.1
ATTEMPTS = 3
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Meter:
    """Nothing that goes wrong here reaches the job: it costs a point of the curve."""

    def __init__(self, tree: ProcessTree, curve: CurveFile) -> None:
        self._tree = tree
        self._curve = curve
        self._measured = time.monotonic()
        self._cpu_seconds = 0.0
        self._at = 0.0
        self._peak_bytes = 0
        self._due = _step_before(time.time() + SHORTEST_SECONDS) + STEP_SECONDS

    def tick(self) -> None:
        now = time.time()
        if now < self._due:
            return
        cpu_before = time.process_time()
        self._measure(_step_before(now))
        pause = min((time.process_time() - cpu_before) / SHARE_OF_A_CORE, LONGEST_PAUSE_SECONDS)
        self._due = _step_before(now + max(pause, SHORTEST_SECONDS)) + STEP_SECONDS

    def finish(self) -> None:
        """The rest of the job's time is filed under the step in which it ended."""
        if time.monotonic() - self._measured >= SHORTEST_SECONDS:
            self._measure(max(_step_before(time.time()), self._at) + STEP_SECONDS)

    def note_memory(self, members: list[psutil.Process]) -> int:
        memory_bytes = sum(map(proportional_bytes, members))
        self._peak_bytes = max(self._peak_bytes, memory_bytes)
        return memory_bytes

    def totals(self) -> tuple[float, int | None]:
        """CPU seconds and peak memory, once the job's processes are reaped."""
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        # The kernel knows the peak of the largest process, however short it was. But the script
        # was born a copy of this one, so a figure of about that size says nothing about the job.
        own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        largest = reaped.ru_maxrss * MAXRSS_BYTES if reaped.ru_maxrss > own * 1.1 else 0
        return reaped.ru_utime + reaped.ru_stime, max(self._peak_bytes, largest) or None

    def _measure(self, at: float) -> None:
        with suppress(Exception):  # a full disk most likely; but any would end the job
            members, cpu_seconds = self._read_cpu()
            now = time.monotonic()
            seconds = now - self._measured
            cores = (cpu_seconds - self._cpu_seconds) / seconds
            self._measured, self._cpu_seconds, self._at = now, cpu_seconds, at
            # The total falls when a parent has told the kernel to discard its children's times.
            is_possible = -ROUNDING_CORES <= cores <= (os.cpu_count() or 1) * 1.25
            memory_bytes = self.note_memory(members) or UNKNOWN
            self._curve.add(
                Point(at, seconds, max(cores, 0) if is_possible else UNKNOWN, memory_bytes)
            )

    def _read_cpu(self) -> tuple[list[psutil.Process], float]:
        """A process's time passes to its parent when it is reaped, and in the end to this one."""
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        for _ in range(ATTEMPTS):
            members = self._tree.members(with_zombies=True)
            times = [cpu_seconds_of(process) for process in members]
            if None not in times:  # else its parent may have been read too early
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
    if sys.platform == "linux":
        with suppress(psutil.Error):
            return process.memory_full_info().pss
    return _resident_bytes(process)


def _step_before(moment: float) -> float:
    return moment // STEP_SECONDS * STEP_SECONDS
