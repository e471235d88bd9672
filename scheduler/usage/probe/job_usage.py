"""Picks one job's usage out of what the probe found on a node."""

from dataclasses import dataclass, field, replace
from typing import Any

from scheduler.model.readings import NodeReading
from scheduler.model.records import Sample
from scheduler.usage import counters
from scheduler.usage.probe.node_probe import UNNAMED, GpuUse, Report, total


@dataclass(frozen=True)
class JobUsage:
    """What one job uses on one node. If `cpu_seconds` is empty, it has no process there."""

    report: Report
    # The total of each part of the job.
    cpu_seconds: dict[str, float | None] = field(default_factory=dict)
    memory_bytes: float | None = 0
    gpus: GpuUse | None = None
    clock: float | None = None  # When the CPU totals were read.

    @property
    def reading(self) -> NodeReading:
        """The node's reading, with the time that belongs to this job's totals."""
        return replace(self.report.reading, clock=self.clock or self.report.reading.clock)


def find(report: Report, job: str, node: str, *, node_count: int) -> JobUsage | None:
    """Return the job's usage on the node, or None if the report cannot tell."""
    parts = [part for part in report.parts if part.job == job]
    if report.daemons > 1 and node_count > 1:  # One machine acts as several nodes.
        if any(part.node == UNNAMED for part in parts):
            return None
        parts = [part for part in parts if part.node == node]
    if not parts and job not in report.cgroup_cpu and job not in report.cgroup_memory:
        return JobUsage(report) if report.daemons else None

    cpu_seconds, clock = {part.key: part.cpu_seconds for part in parts}, report.parts_clock
    if job in report.cgroup_cpu or not parts:
        cpu_seconds, clock = {"cgroup": report.cgroup_cpu.get(job)}, report.cgroup_clocks.get(job)
    memory_bytes = report.cgroup_memory.get(job, total(part.memory_bytes for part in parts))
    # Resident sizes count a shared page once for every process.
    if memory_bytes and report.memory_total and memory_bytes > report.memory_total:
        memory_bytes = None
    return JobUsage(report, cpu_seconds, memory_bytes, report.gpus.get(job), clock)


def totals(before: dict[str, Any], usage: JobUsage) -> dict[str, Any]:
    """Return the job's counters that the next round needs, in a form for JSON."""
    return {
        "boot": usage.reading.boot,
        "clock": usage.reading.clock,
        "cpu": counters.next_baseline(before.get("cpu", {}), usage.cpu_seconds),
    }


def job_sample(
    job: str,
    node: str,
    before: dict[str, Any],
    usage: JobUsage,
    *,
    at: float,
    seconds: float,
    longest: float,
) -> Sample:
    """Return a job's sample on one node, from its usage and the totals of the round before."""
    reading = usage.reading
    cpu_cores = None
    if elapsed := counters.interval(before, reading, longest):
        # A part is first seen once it has a process, which is a moment after it began.
        since = before["clock"] - 1
        new = {part.key for part in usage.report.parts if (part.began or 0) >= since}
        used = counters.cpu_of_parts(before["cpu"], usage.cpu_seconds, new)
        cpu_cores = counters.plausible_cores(counters.rate(0, used, elapsed), reading.cpus)
    return Sample(
        at=at,
        seconds=elapsed or seconds,
        node=node,
        job=job,
        cpu_cores=cpu_cores,
        memory_bytes=usage.memory_bytes,
        gpus_busy=usage.gpus.busy if usage.gpus else None,
        gpu_memory_bytes=usage.gpus.memory_bytes if usage.gpus else None,
    )
