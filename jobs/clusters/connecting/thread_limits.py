"""Refuses a web request for a cluster's files while too many others are under way.

Such a request keeps its thread for as long as the file system hangs or the transfer lasts. Without
this limit, a user's requests for files could take all the threads that their pages may have.
"""

import threading
import time

from jobs.background import limits
from jobs.clusters.config.cluster_config import Cluster
from scheduler.model.errors import Unreachable

PER_USER = 20
SLOW_PER_USER = 8
SLOW_SECONDS = 5
# While a process has this many requests for files, each user may have fewer.
MANY_IN_ALL = 200
PER_USER_AMONG_MANY = 4
MAX_IN_ALL = 800

Owner = tuple[int, str]  # A user's key and a cluster's id.


class TooManyRequests(Unreachable):
    """Nothing was tried, because too many other requests are under way."""


class _Request(threading.local):
    admitted_at: dict[Owner, float] | None = None  # It is None outside a request.


_request = _Request()
_admitted_at: dict[Owner, list[float]] = {}
_lock = threading.Lock()


def begin_request() -> None:
    end_request()
    _request.admitted_at = {}


def end_request(**_: object) -> None:
    admitted_at, _request.admitted_at = _request.admitted_at, None
    with _lock:
        for owner, moment in (admitted_at or {}).items():
            _admitted_at[owner].remove(moment)
            if not _admitted_at[owner]:
                del _admitted_at[owner]


def count_requests(owner: Owner) -> int:
    return len(_admitted_at.get(owner, ()))


def admit(user_id: int, cluster: Cluster) -> None:
    """Count this thread's web request against the user's limit, until the request ends."""
    owner, now = (user_id, cluster.id), time.monotonic()
    if _request.admitted_at is None or owner in _request.admitted_at:
        return
    with _lock:
        own, in_all = _admitted_at.get(owner, []), sum(map(len, _admitted_at.values()))
        allowed = PER_USER if in_all < MANY_IN_ALL else PER_USER_AMONG_MANY
        if len(own) >= allowed or sum(now - each > SLOW_SECONDS for each in own) >= SLOW_PER_USER:
            raise TooManyRequests(
                f"{len(own)} of your requests for files on {cluster.title} "
                "are still under way. Try again when they have ended. "
                "If you are not transferring files, the file system there may be hanging."
            )
        if in_all >= MAX_IN_ALL:
            raise TooManyRequests(
                "Too many requests for files are still under way. A file system may be hanging. "
                "Try again in a minute."
            )
        _admitted_at[owner] = [*own, now]
    _request.admitted_at[owner] = now
    limits.note_waiting()
