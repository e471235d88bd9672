"""Defines what a scheduler answers to a query about one job, a dry run or its own plans."""

from dataclasses import dataclass, field
from datetime import datetime

from scheduler.model.obstacles import Obstacle
from scheduler.model.records import Facts
from scheduler.model.requests import JobOptions, LogPattern


@dataclass(frozen=True, kw_only=True)
class ResourceUse:
    """How much of one resource a job has, in the scheduler's own words and units."""

    name: str
    used: str = ""
    requested: str = ""
    allocated: str = ""


@dataclass(frozen=True, kw_only=True)
class Details:
    """What a scheduler says about one job beyond what its listing shows."""

    attributes: Facts = ()  # All that the scheduler has, under its own names.
    resources: tuple[ResourceUse, ...] = ()
    explanation: str = ""  # Why the job waits, is held or is in error.
    # It is set if the explanation tells more than the listing does.
    obstacle: Obstacle | None = None
    estimated_start: datetime | None = None
    # The job's place among the waiting jobs that it competes with, where 1 is the next.
    place: int | None = None
    place_among: str = ""  # Which jobs those are, such as “the 340 jobs that wait in batch”.


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What a job was submitted with, as far as the scheduler can tell. Paths are absolute."""

    directory: str = ""
    script: str = ""  # The file that was submitted, which may since have changed or gone.
    script_text: str = ""  # The script as it was submitted, if the scheduler keeps it.
    logs: tuple[LogPattern, ...] = ()  # The logs of this job or task alone.
    # Submitting the script with these options gives the same job again.
    options: JobOptions = field(default_factory=JobOptions)


@dataclass(frozen=True, kw_only=True)
class Process:
    """One process of a running job."""

    pid: int
    parent: int
    state: str  # The letter that ps shows.
    age_seconds: int
    cpu_seconds: int
    memory_bytes: int
    command: str


@dataclass(frozen=True)
class Place:
    """Where a job asks for something: on a line of its script, or else in an option."""

    line: int | None = None
    # The name of the JobOptions field. It may be given together with a line.
    option: str | None = None


@dataclass(frozen=True)
class Objection:
    """A reason why a job would not start, although the scheduler would accept it."""

    message: str
    place: Place = Place()


@dataclass(frozen=True, kw_only=True)
class DryRunResult:
    """The scheduler's answer when it is asked whether it would accept a job."""

    is_accepted: bool
    words: str  # The scheduler's own message.
    estimated_start: datetime | None = None
    place: Place = Place()  # Where the job asks for what is refused, if the message says.
    # Whether the refusal is that no nodes suit the job. A real submit may leave such a job waiting
    # instead.
    finds_no_nodes: bool = False
    objections: tuple[Objection, ...] = ()
    caveat: str = ""  # A sentence on what the answer leaves open.
    judges_resources: bool = True  # It is false if the dry run ignores nodes and limits.
    makes_log_directories: bool = False


@dataclass(frozen=True, kw_only=True)
class Opening:
    """Free resources on which a job could start without waiting for other jobs."""

    partition: str = ""
    cpus: int
    nodes: int | None = None
    seconds: int | None = None  # How long they stay free, or None if there is no end.
    starts_at: datetime | None = None  # It is None if they are free now.


@dataclass(frozen=True, kw_only=True)
class Reservation:
    """Nodes that are set aside for something other than a job."""

    name: str
    kind: str = ""
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    nodes: int | None = None
    cpus: int | None = None
    is_maintenance: bool = False


@dataclass(frozen=True, kw_only=True)
class NodeClaim:
    """A period for which nodes are promised to a reservation or to a waiting job."""

    nodes: str  # A folded host list.
    starts_at: datetime
    ends_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """A scheduler's plans: what is free, what is promised and what is reserved."""

    # If the scheduler does not work out the openings itself, the portal does so from the nodes and
    # `claims`.
    openings: tuple[Opening, ...] = ()
    claims: tuple[NodeClaim, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    statistics: Facts = ()
