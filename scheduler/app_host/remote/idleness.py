"""Decides whether the session has been idle: not used from a browser, and not computing."""

import time
from typing import Any, Dict, List, Tuple

from scheduler.app_host.remote import activity, processes
from scheduler.app_host.remote.endpoint import Endpoint
from scheduler.app_host.remote.gateway import Gateway
from scheduler.app_host.remote.processes import Process

# A session works while it is above one of these rates. An app that only waits stays below them.
BUSY_CORES = 0.05
BUSY_BYTES_PER_SECOND = 100 * 1024
# Over a shorter time, one tick of the processor would look like work.
MIN_REPORT_SECONDS = 5
# These programs wait without using the processor while another node computes.
LAUNCHERS = {"srun", "salloc", "sbatch", "mpirun", "mpiexec", "mpiexec.hydra", "prterun", "qrsh"}
LAUNCHERS |= {"pbsdsh", "blaunch", "jsrun", "aprun", "poe", "ssh"}

Totals = Dict[int, Tuple[float, int]]  # seconds of the processor, and bytes moved


class Idleness:
    def __init__(self, settings: Dict[str, Any], endpoint: Endpoint, gateway: Gateway) -> None:
        self._settings, self._endpoint, self._gateway = settings, endpoint, gateway
        self._totals: Totals = {}
        self._measured_at = self._busy_at = time.monotonic()

    def seconds(self, is_serving: bool = True) -> float:
        """Measure what the session has done since the last call, and return how long it is idle."""
        running, totals = self._measure()
        has_worked = self._has_worked(running, totals, time.monotonic() - self._measured_at)
        self._totals, self._measured_at = totals, time.monotonic()
        if has_worked or (is_serving and self._says_it_is_busy()):
            self._busy_at = time.monotonic()
        return self._idle_seconds()

    def report(self) -> Dict[str, Any]:
        """Say how the session is just now. This changes nothing, so asking keeps no app alive."""
        span = max(time.monotonic() - self._measured_at, MIN_REPORT_SECONDS)
        is_busy = self._has_worked(*self._measure(), span) or self._says_it_is_busy()
        return {"is_busy": is_busy, "idle_seconds": 0 if is_busy else self._idle_seconds()}

    def _idle_seconds(self) -> float:
        return time.monotonic() - max(self._busy_at, self._gateway.used_at)

    def _measure(self) -> Tuple[List[Process], Totals]:
        running = processes.of_job(self._settings["job_variable"])
        totals = {each.pid: (each.cpu_seconds, processes.bytes_moved(each.pid)) for each in running}
        totals[0] = (0, self._gateway.bytes_moved)
        totals.update(
            {-inode: (0, size) for inode, size in activity.network_bytes(running).items()}
        )
        return running, totals

    def _has_worked(self, running: List[Process], totals: Totals, span: float) -> bool:
        cpu_seconds, moved = (
            sum(max(now[at] - self._totals.get(pid, (0, 0))[at], 0) for pid, now in totals.items())
            for at in (0, 1)
        )
        return (
            cpu_seconds > BUSY_CORES * span
            or moved > BUSY_BYTES_PER_SECOND * span
            or any(each.name in LAUNCHERS for each in running)
            or activity.uses_gpu(running)
        )

    def _says_it_is_busy(self) -> bool:
        """Ask the app, if it has a page for that. One that gives no answer may well be busy."""
        if not self._settings["busy_path"]:
            return False
        response = self._endpoint.get(self._settings["busy_path"])
        return not response or self._settings["busy_text"].encode() in response
