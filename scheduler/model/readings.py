"""Raw figures of usage, as schedulers and nodes give them, before they become samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scheduler.model.records import Sample


@dataclass(frozen=True, kw_only=True)
class NodeReading:
    """One reading of a whole node. CPU time and network bytes are totals since it booted."""

    boot: str  # changes when the node restarts
    clock: float  # seconds, on the node's own steady clock
    cpus: int | None = None
    cpu_seconds: float | None = None
    memory_bytes: float | None = None
    load: float | None = None
    network: Mapping[str, Sequence[float]] = field(default_factory=dict)  # in and out, by interface
    gpus_busy: float | None = None
    gpu_memory_bytes: float | None = None


@dataclass(frozen=True, kw_only=True)
class Curve:
    """The new samples of one job's usage, from a scheduler that records them."""

    name: str  # its key in the cursor
    job: str
    has_ended: bool
    samples: Sequence[Sample]


@dataclass(frozen=True, kw_only=True)
class Recording:
    """What a scheduler that records usage has measured on its one node since it was last asked."""

    node: str
    step_seconds: float  # the samples' times are multiples of this
    reading: NodeReading
    curves: Sequence[Curve]


@dataclass(frozen=True, kw_only=True)
class StepReading:
    """A running part of a job, as the scheduler accounts for it."""

    job: str  # its id on the nodes
    name: str  # a number that grows with each step of the job, or a word
    nodes: tuple[str, ...]
    cpu_seconds: float | None  # since the step began
    memory_bytes: float | None
    # When the figures were taken, in seconds on any one clock, if that can be long before now.
    clock: float | None = None
    is_placeholder: bool = False  # it spans the job's nodes even if nothing runs in it


@dataclass(frozen=True, kw_only=True)
class JobMarks:
    """How to recognise a scheduler's jobs on a node."""

    # Shell patterns below a cgroup hierarchy, ending in the job's id. {node} is the node's name.
    cgroups: tuple[str, ...] = ()
    daemon: str = ""  # the process of which each node has one
    # root's process above each part of a job. The first number in its title is the job's id.
    shepherd: str = ""
    node_variable: str = ""  # holds the node's name in a job's environment
