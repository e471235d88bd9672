"""Defines the dependencies by which a job waits for other jobs."""

from dataclasses import dataclass
from enum import StrEnum


class After(StrEnum):
    """What the other job must have done before the waiting job starts.

    If the other job is an array, all its tasks must have done it. For FAILURE, one task is enough.
    """

    SUCCESS = "success"
    END = "end"
    FAILURE = "failure"
    START = "start"  # START and OTHER are only read from a listing, and never asked for.
    OTHER = "other"


@dataclass(frozen=True)
class Dependency:
    after: After
    id: str  # The id of a submission or of one task, as in JobRecord.
