"""What a scheduler tells only when it is asked about one job, or about its plans."""

from dataclasses import dataclass, field
from datetime import datetime

from scheduler.model.obstacles import Obstacle
from scheduler.model.records import Facts
from scheduler.model.requests import JobOptions, LogPattern


@dataclass(frozen=True, kw_only=True)
class ResourceUse:
    """In the scheduler's own words and units."""

    name: str
    used: str = ""
    requested: str = ""
    allocated: str = ""


@dataclass(frozen=True, kw_only=True)
class Details:
    attributes: Facts = ()  # all that the scheduler has, under its own names
    resources: tuple[ResourceUse, ...] = ()
    explanation: str = ""  # why it waits, is held or is in error
    obstacle: Obstacle | None = None  # if the explanation tells more than the listing does
    estimated_start: datetime | None = None
    place: int | None = None  # 1 if it is the next of the waiting jobs that it competes with
    place_among: str = ""  # which those are: “the 340 jobs that wait in batch”


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What a job was submitted with, as far as the scheduler can tell. Paths are absolute."""

    directory: str = ""
    script: str = ""  # the file that was submitted, which may since have changed or gone
    script_text: str = ""  # as it was then, if the scheduler keeps it
    logs: tuple[LogPattern, ...] = ()  # of this job or task alone
    options: JobOptions = field(default_factory=JobOptions)  # with the script, the same job again


@dataclass(frozen=True, kw_only=True)
class Process:
    pid: int
    parent: int
    state: str  # as ps has it
    age_seconds: int
    cpu_seconds: int
    memory_bytes: int
    command: str


@dataclass(frozen=True)
class Place:
    """Where a job asks for something: on a line of its script, or else in an option."""

    line: int | None = None
    option: str | None = None  # the JobOptions field, which may also be given beside a line


@dataclass(frozen=True)
class Objection:
    """Why a job that would be accepted would not start."""

    message: str
    place: Place = Place()


@dataclass(frozen=True, kw_only=True)
class DryRunResult:
    """The scheduler's answer to a submission that is not made."""

    is_accepted: bool
    words: str  # its own
    estimated_start: datetime | None = None
    place: Place = Place()  # of what is refused, as far as the words tell
    # The refusal is that no nodes suit the job, which a real submit may leave waiting instead.
    finds_no_nodes: bool = False
    objections: tuple[Objection, ...] = ()
    caveat: str = ""  # what the answer leaves open
    judges_resources: bool = True  # false if it accepts without regard to nodes or limits
    makes_log_directories: bool = False


@dataclass(frozen=True, kw_only=True)
class Opening:
    """Room in which a job could start without waiting for others."""

    partition: str = ""
    cpus: int
    nodes: int | None = None
    seconds: int | None = None  # how long it lasts; None for no end
    starts_at: datetime | None = None  # None for now


@dataclass(frozen=True, kw_only=True)
class Reservation:
    """Nodes that are set aside, other than for a job."""

    name: str
    kind: str = ""
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    nodes: int | None = None
    cpus: int | None = None
    is_maintenance: bool = False


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A time during which nodes are promised, to a reservation or to a job that waits."""

    nodes: str  # folded
    starts_at: datetime
    ends_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Outlook:
    # If the scheduler does not work these out itself, the portal does, from nodes and claims.
    openings: tuple[Opening, ...] = ()
    claims: tuple[Claim, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    statistics: Facts = ()
