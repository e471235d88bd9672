"""A job's own share of a node, from what the probe found there."""

from dataclasses import dataclass, field, replace
from typing import Any

from scheduler.model.readings import NodeReading
from scheduler.model.records import Sample
from scheduler.usage import counters
from scheduler.usage.probe.node_probe import UNNAMED, GpuUse, Report, total


@dataclass(frozen=True)
class Share:
    """Without CPU totals, the job has no process on the node."""

    report: Report
    cpu_seconds: dict[str, float | None] = field(default_factory=dict)  # by part
    memory_bytes: float | None = 0
    gpus: GpuUse | None = None
    clock: float | None = None  # when the CPU totals were read

    @property
    def reading(self) -> NodeReading:
        """The node's reading, with the time that belongs to this job's totals."""
        return replace(self.report.reading, clock=self.clock or self.report.reading.clock)


def find(report: Report, job: str, node: str, *, node_count: int) -> Share | None:
    """None if the report cannot tell."""
    parts = [part for part in report.parts if part.job == job]
    if report.daemons > 1 and node_count > 1:  # one machine acts as several nodes
        if any(part.node == UNNAMED for part in parts):
            return None
        parts = [part for part in parts if part.node == node]
    if not parts and job not in report.cgroup_cpu and job not in report.cgroup_memory:
        return Share(report) if report.daemons else None

    cpu_seconds, clock = {part.key: part.cpu_seconds for part in parts}, report.parts_clock
    if job in report.cgroup_cpu or not parts:
        cpu_seconds, clock = {"cgroup": report.cgroup_cpu.get(job)}, report.cgroup_clocks.get(job)
    memory_bytes = report.cgroup_memory.get(job, total(part.memory_bytes for part in parts))
    # Resident sizes count a shared page once for every process.
    if memory_bytes and report.memory_total and memory_bytes > report.memory_total:
        memory_bytes = None
    return Share(report, cpu_seconds, memory_bytes, report.gpus.get(job), clock)


def totals(before: dict[str, Any], share: Share) -> dict[str, Any]:
    """What the next round needs of this share."""
    return {
        "boot": share.reading.boot,
        "clock": share.reading.clock,
        "cpu": counters.next_baseline(before.get("cpu", {}), share.cpu_seconds),
    }


def job_sample(
    job: str,
    node: str,
    before: dict[str, Any],
    share: Share,
    *,
    at: float,
    seconds: float,
    longest: float,
) -> Sample:
    reading = share.reading
    cpu_cores = None
    if elapsed := counters.interval(before, reading, longest):
        # A part is first seen once it has a process, which is a moment after it began.
        since = before["clock"] - 1
        new = {part.key for part in share.report.parts if (part.began or 0) >= since}
        used = counters.cpu_of_parts(before["cpu"], share.cpu_seconds, new)
        cpu_cores = counters.cores(counters.rate(0, used, elapsed), reading.cpus)
    return Sample(
        at=at,
        seconds=elapsed or seconds,
        node=node,
        job=job,
        cpu_cores=cpu_cores,
        memory_bytes=share.memory_bytes,
        gpus_busy=share.gpus.busy if share.gpus else None,
        gpu_memory_bytes=share.gpus.memory_bytes if share.gpus else None,
    )
