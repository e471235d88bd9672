"""Applies the per-user limit to web requests that use a cluster's files.

Such a request keeps its thread for as long as the file system hangs or the transfer lasts.
"""

import threading

from jobs.background.limits import Slot, UserLimit
from jobs.clusters.config.cluster_config import Cluster
from scheduler.model.errors import Unreachable

FILE_REQUESTS = UserLimit(20, slow_at_once=8)


class TooManyRequests(Unreachable):
    """Nothing was tried, because the user has too many other requests under way."""


class _Request(threading.local):
    slots: list[Slot] | None = None  # It is None in a thread that is not serving a request.


_request = _Request()


def begin_request() -> None:
    end_request()
    _request.slots = []


def end_request(**_: object) -> None:
    slots, _request.slots = _request.slots, None
    for slot in slots or ():
        FILE_REQUESTS.release(slot)


def admit(user_id: int, cluster: Cluster) -> None:
    """Count this thread's web request against the user's limit, until the request ends."""
    owner = (user_id, cluster.id)
    if _request.slots is None or any(slot.owner == owner for slot in _request.slots):
        return
    if (slot := FILE_REQUESTS.take(owner)) is None:
        raise TooManyRequests(
            f"{FILE_REQUESTS.count_taken(owner)} of your requests for files on {cluster.title} "
            "are still under way. Try again when they have ended. "
            "If you are not transferring files, the file system there may be hanging."
        )
    _request.slots.append(slot)
