"""What keeps a job from starting, in one vocabulary. The portal has a sentence for each."""

from enum import StrEnum


class Obstacle(StrEnum):
    UNKNOWN = "unknown"
    NOT_YET_CONSIDERED = "not_yet_considered"
    PRIORITY = "priority"  # other jobs come first
    RESOURCES = "resources"  # what it asks for is in use
    LICENSES = "licenses"
    NODES_UNAVAILABLE = "nodes_unavailable"  # down or drained
    RESERVATION = "reservation"  # it would run into one, such as maintenance, or waits for its own
    START_TIME = "start_time"
    ARRAY_LIMIT = "array_limit"
    DEPENDENCY = "dependency"
    DEPENDENCY_NEVER = "dependency_never"  # also of a job that was removed for it
    USER_LIMIT = "user_limit"  # on what one user has running at once
    GROUP_LIMIT = "group_limit"  # likewise for an account, a group, a queue or a QOS
    ALLOCATION = "allocation"  # the time that the project was granted is used up
    OVER_LIMIT = "over_limit"  # the request itself is outside a limit of its queue or QOS
    NO_NODE_FITS = "no_node_fits"
    NOT_ALLOWED = "not_allowed"  # its account or QOS is invalid, or not allowed in its queue
    QUEUE_CLOSED = "queue_closed"
    HELD_BY_USER = "held_by_user"
    HELD_BY_OPERATOR = "held_by_operator"
    HELD_FOR_MEMORY = "held_for_memory"  # it ran, and used more than it asked for
    HELD_FOR_DISK = "held_for_disk"
    HELD_FOR_TIME = "held_for_time"
    HELD_FOR_FILE = "held_for_file"  # a program, input or output could not be found or moved
    HELD_AFTER_RESTORE = "held_after_restore"  # its queue came from a backup, so it may have run
    HELD_FOR_FAULT = "held_for_fault"  # any other hold by the scheduler itself
    ERROR = "error"  # a state that Control.CLEAR_ERROR ends
