"""What a scheduler's accounting tells of the cores and GPUs that jobs have held."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Allocation:
    """The cores and GPUs that one attempt of a job or task held within a span of time."""

    job_id: str  # The attempts of one job share it.
    user: str
    group: str
    account: str
    cpus: int
    gpus: int
    seconds: int  # Only those within the span, and without suspensions.
    began_earlier: bool = False  # Whether the attempt was under way before the span began.


@dataclass(frozen=True)
class AccountingSettings:
    """What the scheduler's accounting is set up to record."""

    # Earlier jobs may have been purged. It is None if jobs are kept for ever.
    kept_since: datetime | None
    has_gpus: bool
