"""Caps the web threads that one user's requests to one cluster can hold.

A request that touches files keeps its thread for as long as the file system hangs or the transfer
lasts. One past the cap is refused at once, since waiting for a turn would hold a thread too.
"""

import threading
import time

from jobs.clusters.config.cluster_config import Cluster
from scheduler.model.errors import Unreachable

MOST_AT_ONCE = 20
MOST_SLOW = 8
SLOW_SECONDS = 5

# For each thread that is serving a request: since when it has used which cluster, as which user.
_requests: dict[int, dict[tuple[int, str], float]] = {}
_lock = threading.Lock()


class Crowded(Unreachable):
    """Nothing was tried, because of the user's other requests."""


def begin_request() -> None:
    with _lock:
        _requests[threading.get_ident()] = {}


def end_request(**_: object) -> None:
    with _lock:
        _requests.pop(threading.get_ident(), None)


def admit(user_id: int, cluster: Cluster) -> None:
    """Count this thread's request, if it is serving one, until that ends."""
    key, now = (user_id, cluster.id), time.monotonic()
    with _lock:
        own = _requests.get(threading.get_ident())
        if own is None or key in own:
            return
        ages = [now - each[key] for each in _requests.values() if key in each]
        if len(ages) >= MOST_AT_ONCE or sum(age > SLOW_SECONDS for age in ages) >= MOST_SLOW:
            raise Crowded(
                f"{len(ages)} of your requests for files on {cluster.title} are still under way. "
                "Try again when they have ended. If you are not transferring files, "
                "the file system there may be hanging."
            )
        own[key] = now
