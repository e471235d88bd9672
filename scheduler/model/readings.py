"""Defines the raw figures that schedulers and nodes give, which usage sources turn into samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scheduler.model.records import Sample


@dataclass(frozen=True, kw_only=True)
class NodeReading:
    """One reading of a whole node. CPU time and network bytes are totals since it booted."""

    boot: str  # This changes when the node restarts.
    clock: float  # Seconds on the node's own monotonic clock.
    cpus: int | None = None
    cpu_seconds: float | None = None
    memory_bytes: float | None = None
    load: float | None = None
    # The bytes received and sent, by the name of the interface.
    network: Mapping[str, Sequence[float]] = field(default_factory=dict)
    gpus_busy: float | None = None
    gpu_memory_bytes: float | None = None


@dataclass(frozen=True, kw_only=True)
class Curve:
    """The new samples of one job's usage, from a scheduler that records them."""

    name: str  # The curve's key in the cursor, which records how much has been fetched.
    job: str
    has_ended: bool
    samples: Sequence[Sample]


@dataclass(frozen=True, kw_only=True)
class Recording:
    """What a scheduler that records usage has measured on its one node since it was last asked."""

    node: str
    step_seconds: float  # The samples' times are multiples of this.
    reading: NodeReading
    curves: Sequence[Curve]


@dataclass(frozen=True, kw_only=True)
class StepReading:
    """What one running step of a job has used, according to the scheduler's accounting."""

    job: str  # The id that the job has on its nodes.
    name: str  # A number that grows with each step of the job, or a word.
    nodes: tuple[str, ...]
    cpu_seconds: float | None  # The total since the step began.
    memory_bytes: float | None
    # When the figures were taken, in seconds on any one clock. It is given only if that can be long
    # before now.
    clock: float | None = None
    # Whether the step spans the job's nodes even if nothing runs in it.
    is_placeholder: bool = False


@dataclass(frozen=True, kw_only=True)
class JobMarks:
    """The cgroups and process names by which the probe recognises a scheduler's jobs."""

    # Shell patterns for jobs' cgroups, below a hierarchy. {node} is the node's name.
    cgroups: tuple[str, ...] = ()
    # A pattern for the cgroups below a job's that hold its shepherds. They tell the job's id unless
    # its cgroup's name ends in that, as job_7 does.
    shepherd_cgroups: str = ""
    daemon: str = ""  # The name of the scheduler's daemon, of which each node runs one.
    # The name of the process that root runs above each part of a job. The first number in its title
    # is the job's id.
    shepherd: str = ""
    node_variable: str = ""  # The variable that holds the node's name in a job's environment.
