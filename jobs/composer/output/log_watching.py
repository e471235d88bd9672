"""Notices when a log that a page shows has changed, and tells its owner's pages.

Nothing on a cluster reports a write, least of all one from another node, so the file's size and
time are looked at several times a second. However many tabs show a log, a process watches it once.
A watch ends at the first change, or soon after the last request for the log.
"""

import hashlib
import threading
import time
from dataclasses import dataclass

from django.db import connections

from jobs.pages import changes
from scheduler.model.errors import ClusterError
from scheduler.transports.files import Files
from scheduler.workspace.logs import Log

LOOK_EVERY_SECONDS = 0.25
WATCH_FOR_SECONDS = 10.0
MAX_THREADS = 64  # Each user has one for each cluster, so a hung file system delays no one else.
MAX_LOGS_PER_THREAD = 4

Owner = tuple[int, str]  # A user's key and a cluster's id.


@dataclass(frozen=True)
class _Watch:
    files: Files
    log: Log  # The log as a page last saw it.
    ends_at: float


_watches: dict[Owner, dict[str, _Watch]] = {}
_lock = threading.Lock()


def topic_of(cluster_id: str, log: Log) -> str:
    place = f"{cluster_id} {log.place}".encode(errors="surrogateescape")
    return "log-" + hashlib.sha256(place).hexdigest()[:12]


def watch(user_id: int, cluster_id: str, files: Files, log: Log) -> bool:
    """Announce the log's topic when the file next changes. Return false if too much is watched."""
    owner, topic = (user_id, cluster_id), topic_of(cluster_id, log)
    with _lock:
        if owner not in _watches:
            if len(_watches) >= MAX_THREADS:
                return False
            threading.Thread(target=_look_until_idle, args=(owner,), daemon=True).start()
        watches = _watches.setdefault(owner, {})
        if topic not in watches and len(watches) >= MAX_LOGS_PER_THREAD:
            return False
        # If two tabs saw different sizes, the earlier one must still be told.
        seen = watches[topic].log if topic in watches else log
        watches[topic] = _Watch(files, seen, time.monotonic() + WATCH_FOR_SECONDS)
    return True


def _look_until_idle(owner: Owner) -> None:
    try:
        while watches := _current_watches(owner):
            time.sleep(LOOK_EVERY_SECONDS)
            for topic, each in watches.items():
                if _has_changed(each):
                    with _lock:
                        del _watches[owner][topic]
                    changes.announce_now(topic, user=owner[0])
    except BaseException:
        with _lock:
            del _watches[owner]
        raise
    finally:
        connections.close_all()


def _current_watches(owner: Owner) -> dict[str, _Watch]:
    """Drop the owner's expired watches and return the others. With none, the thread must end."""
    with _lock:
        now = time.monotonic()
        current = {topic: each for topic, each in _watches[owner].items() if each.ends_at > now}
        if current:
            _watches[owner] = dict(current)
        else:
            del _watches[owner]
        return current


def _has_changed(watch: _Watch) -> bool:
    try:
        info = watch.files.follow(watch.log.place)[1]
    except ClusterError:
        return True  # The page asks, and shows what is wrong.
    return (info.size, info.modified) != (watch.log.size, watch.log.modified)
