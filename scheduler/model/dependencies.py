"""A job that starts only after others."""

from dataclasses import dataclass
from enum import StrEnum


class After(StrEnum):
    """What the other job must have done. Of an array, all its tasks; to fail, any of them."""

    SUCCESS = "success"
    END = "end"
    FAILURE = "failure"
    START = "start"  # this and the next are only read from a listing, never asked for
    OTHER = "other"


@dataclass(frozen=True)
class Dependency:
    after: After
    id: str  # a submission's, or else one task's, as in JobRecord
