"""Names the kinds of data that a scheduler may hide from its ordinary users."""

from collections.abc import Mapping
from enum import StrEnum


class Private(StrEnum):
    """Something that a scheduler can hide."""

    JOBS = "jobs"  # Other users' jobs in the queue.
    PAST_JOBS = "past_jobs"  # Other users' jobs in accounting.
    USAGE = "usage"  # What other users have used.
    NODES = "nodes"
    QUEUES = "queues"
    RESERVATIONS = "reservations"


# For each thing that is hidden, this has a clause that names the setting which hides it, such as
# “slurm.conf has PrivateData=jobs”.
PrivateData = Mapping[Private, str]
