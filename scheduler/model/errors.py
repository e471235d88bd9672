"""Defines the ways in which work on a cluster can fail. Messages are written for the user."""


class ClusterError(Exception):
    """Any failure that a page or the API can explain by showing its message."""


class Unreachable(ClusterError):
    """There was no usable answer, so whether the request took effect is unknown."""


class TimedOut(Unreachable):
    """The command was still running at its time limit."""


class Refused(ClusterError):
    """The answer was a definite no, and nothing was changed."""


class NotFound(Refused):
    """The job or file does not exist."""


class Conflict(Refused):
    """The request clashes with the present state: a name is taken, a file has changed."""


class TooLarge(Refused):
    """The request is past a stated limit."""


class DiskFull(Refused):
    """The disk or the user's quota is full."""


class Unsupported(Refused):
    """This scheduler cannot do that."""
