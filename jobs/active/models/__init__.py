"""The models of Active Jobs: the mirror's entries, their counts, operations and queries."""

from jobs.active.models.actions import Action, Operation
from jobs.active.models.counts import EntryCount, StaleCountBlock
from jobs.active.models.entries import (
    ENDED_OR_NOTICED_AT,
    EarlierAttempt,
    QueueEntry,
    SeenDependency,
    in_queue,
)
from jobs.active.models.queries import ClusterQuery

__all__ = [
    "ENDED_OR_NOTICED_AT",
    "Action",
    "ClusterQuery",
    "EarlierAttempt",
    "EntryCount",
    "Operation",
    "QueueEntry",
    "SeenDependency",
    "StaleCountBlock",
    "in_queue",
]
