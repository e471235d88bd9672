"""What a scheduler keeps from its ordinary users."""

from collections.abc import Mapping
from enum import StrEnum


class Private(StrEnum):
    """Something that a scheduler can hide."""

    JOBS = "jobs"  # of other users, in the queue
    PAST_JOBS = "past_jobs"  # of other users, in accounting
    USAGE = "usage"  # of other users
    NODES = "nodes"
    QUEUES = "queues"
    RESERVATIONS = "reservations"


# For each thing that is hidden, a clause that names the setting: “slurm.conf has PrivateData=jobs”.
PrivateData = Mapping[Private, str]
