"""Names the things that keep a job from starting. The portal has a sentence for each."""

from enum import StrEnum


class Obstacle(StrEnum):
    """Why a job does not start, in the same words for every scheduler."""

    UNKNOWN = "unknown"
    NOT_YET_CONSIDERED = "not_yet_considered"
    PRIORITY = "priority"  # Other jobs come first.
    RESOURCES = "resources"  # What the job asks for is in use.
    LICENSES = "licenses"
    NODES_UNAVAILABLE = "nodes_unavailable"  # The nodes are down or drained.
    # The job would run into a reservation, such as maintenance, or waits for its own.
    RESERVATION = "reservation"
    START_TIME = "start_time"
    ARRAY_LIMIT = "array_limit"
    DEPENDENCY = "dependency"
    # This also describes a job that was removed for that reason.
    DEPENDENCY_NEVER = "dependency_never"
    USER_LIMIT = "user_limit"  # A limit on what one user has running at once.
    GROUP_LIMIT = "group_limit"  # Such a limit on an account, a group, a queue or a QOS.
    ALLOCATION = "allocation"  # The time that the project was granted is used up.
    OVER_LIMIT = "over_limit"  # The request itself is outside a limit of its queue or QOS.
    NO_NODE_FITS = "no_node_fits"
    NOT_ALLOWED = "not_allowed"  # The account or QOS is invalid, or is not allowed in the queue.
    QUEUE_CLOSED = "queue_closed"
    HELD_BY_USER = "held_by_user"
    HELD_BY_OPERATOR = "held_by_operator"
    HELD_FOR_MEMORY = "held_for_memory"  # The job ran, and used more than it asked for.
    HELD_FOR_DISK = "held_for_disk"
    HELD_FOR_TIME = "held_for_time"
    HELD_FOR_FILE = "held_for_file"  # A program, input or output could not be found or moved.
    # The queue was restored from a backup, so the job may have run already.
    HELD_AFTER_RESTORE = "held_after_restore"
    HELD_FOR_FAULT = "held_for_fault"  # Any other hold by the scheduler itself.
    ERROR = "error"  # An error state, which Control.CLEAR_ERROR ends.
