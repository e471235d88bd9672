"""Raw figures of use, as schedulers and nodes give them, before they are made into samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scheduler.records import Sample


@dataclass(frozen=True, kw_only=True)
class NodeReading:
    """One look at a whole node. CPU time and network bytes are totals since it started."""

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
    """What is new of one job's use, from a scheduler that records it."""

    name: str  # its key in the cursor
    job: str
    has_ended: bool
    samples: Sequence[Sample]


@dataclass(frozen=True, kw_only=True)
class Recording:
    node: str
    step_seconds: float  # the samples' times are multiples of this
    reading: NodeReading
    curves: Sequence[Curve]
