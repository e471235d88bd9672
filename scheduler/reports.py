"""What a scheduler tells only when it is asked about one job, or about its plans."""

from dataclasses import dataclass
from datetime import datetime

from scheduler.records import Facts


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
    estimated_start: datetime | None = None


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


@dataclass(frozen=True, kw_only=True)
class Outlook:
    openings: tuple[Opening, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    statistics: Facts = ()
