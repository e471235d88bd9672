"""Prepares the script that is run on compute nodes, and parses what it prints."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

from scheduler.model.readings import JobMarks, NodeReading

NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]{1,9})?")
MEBIBYTE = 2**20
UNNAMED = "?"


@dataclass(frozen=True, kw_only=True)
class Part:
    """The processes of a job below one shepherd, the scheduler's process that started them."""

    job: str
    key: str
    # It is UNNAMED unless the machine acts as several nodes, and the environment could be read.
    node: str
    began: float | None  # The time is on the node's clock.
    cpu_seconds: float | None
    memory_bytes: float | None


@dataclass(frozen=True)
class GpuUse:
    busy: float | None
    memory_bytes: float | None


@dataclass(frozen=True, kw_only=True)
class Report:
    """All that the probe found on one node. Jobs are named by their ids on the nodes."""

    reading: NodeReading
    memory_total: float | None
    # How many of the scheduler's daemons were seen. It is 0 if other users' processes are hidden,
    # and more than 1 on a test cluster.
    daemons: int
    cgroup_cpu: Mapping[str, float | None]
    cgroup_memory: Mapping[str, float | None]
    parts: Sequence[Part]
    # When those CPU totals were read, on the node's clock.
    cgroup_clocks: Mapping[str, float | None]
    parts_clock: float | None
    gpus: Mapping[str, GpuUse]


def script(marks: JobMarks, root: str = "") -> str:
    """Return the probe's text, with the settings that recognise one scheduler's jobs."""
    settings = {
        "root": root,
        "cgroups": " ".join(marks.cgroups),
        "shepherd_cgroups": marks.shepherd_cgroups,
        "daemon": marks.daemon,
        "shepherd": marks.shepherd,
        "node_variable": marks.node_variable,
    }
    head = "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items())
    body = files(__package__).joinpath("node_probe.sh").read_text()
    return head.replace("{node}", "'\"$1\"'") + body


def read(lines: Sequence[str]) -> Report | None:
    """Parse the probe's output, or return None if the probe did not run to its end.

    Whatever the login printed before the probe began is ignored.
    """
    if "begin" not in lines or "end" not in lines:
        return None
    rows: dict[str, list[list[str]]] = defaultdict(list)
    for line in lines[lines.index("begin") :]:
        kind, *words = line.split() or [""]
        rows[kind].append(words)

    def table(kind: str, width: int) -> list[list[str]]:
        return [words for words in rows[kind] if len(words) == width]

    def word(kind: str) -> str:
        return next((words[0] for words in table(kind, 1)), "")

    if (clock := _number(word("clock"))) is None:
        return None
    cards = {
        uuid: GpuUse(_fraction(busy), _number(memory, MEBIBYTE))
        for uuid, busy, memory in table("gpu", 3)
    }
    return Report(
        reading=NodeReading(
            boot=word("boot"),
            clock=clock,
            cpus=int(_number(word("cpus")) or 0) or None,
            cpu_seconds=_number(word("cpu")),
            memory_bytes=_number(word("memory")) or None,
            load=_number(word("load")),
            network=_network(table("network", 4)),
            gpus_busy=total(card.busy for card in cards.values()),
            gpu_memory_bytes=total(card.memory_bytes for card in cards.values()),
        ),
        memory_total=_number(word("memory-total")),
        daemons=int(_number(word("daemons")) or 0),
        cgroup_cpu={job: _number(value) for job, value in table("cgroup-cpu", 2)},
        cgroup_memory={job: _number(value) for job, value in table("cgroup-memory", 2)},
        parts=[_part(*words) for words in table("part", 6)],
        cgroup_clocks={job: _number(value) for job, value in table("cgroup-clock", 2)},
        parts_clock=_number(word("parts-clock")),
        gpus=_gpus_by_job(cards, table("gpu-process", 3), dict(table("process-job", 2))),
    )


def total(values: Iterable[float | None]) -> float | None:
    """Return the sum, or None if there are no values or one of them is not known."""
    listed = list(values)
    return None if not listed or None in listed else sum(filter(None, listed))


def _number(text: str, unit: float = 1) -> float | None:
    return float(text) * unit if NUMBER.fullmatch(text) else None


def _fraction(percent: str) -> float | None:
    value = _number(percent)
    return value / 100 if value is not None and value <= 100 else None


def _network(rows: list[list[str]]) -> dict[str, list[float]]:
    return {
        name: [float(received) * float(unit), float(sent) * float(unit)]
        for name, unit, received, sent in rows
        if all(map(NUMBER.fullmatch, (unit, received, sent)))
    }


def _part(job: str, pid: str, node: str, began: str, cpu: str, memory: str) -> Part:
    return Part(
        job=job,
        key=f"{pid}@{began}",
        node=node,
        began=_number(began),
        cpu_seconds=_number(cpu),
        memory_bytes=_number(memory),
    )


def _gpus_by_job(
    cards: Mapping[str, GpuUse], processes: list[list[str]], job_of: Mapping[str, str]
) -> dict[str, GpuUse]:
    """Return each job's use of GPUs. A card's load counts only for a job that has it alone."""
    users = defaultdict(set)
    memory = defaultdict(list)
    for uuid, pid, mebibytes in processes:
        users[uuid].add(job_of.get(pid))
        memory[job_of.get(pid)].append(_number(mebibytes, MEBIBYTE))
    return {
        job: GpuUse(
            total(
                cards[uuid].busy if uuid in cards and jobs == {job} else None
                for uuid, jobs in users.items()
                if job in jobs
            ),
            total(sizes),
        )
        for job, sizes in memory.items()
        if job
    }
