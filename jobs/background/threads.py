"""The threads that do the work of every `FairQueue` in a process.

`ThreadPoolExecutor` would keep each thread for ever and use them all in rotation. The hundreds that
a hung file server leaves behind would then each keep connections of their own.
"""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

from django.db import connections

IDLE_SECONDS = 60

Work = Callable[[], object]

_idle: list[SimpleQueue[Work]] = []  # The inboxes of the idle threads. The last is used first.
_lock = threading.Lock()


def start(work: Work) -> None:
    """Begin the work at once, in an idle thread or else in a new one."""
    with _lock:
        if _idle:
            _idle.pop().put(work)
            return
    inbox: SimpleQueue[Work] = SimpleQueue()
    inbox.put(work)
    threading.Thread(target=_serve, args=[inbox], name="fair-queue", daemon=True).start()


def _serve(inbox: SimpleQueue[Work]) -> None:
    while True:
        try:
            work = inbox.get(timeout=IDLE_SECONDS)
        except Empty:
            with _lock:
                if inbox in _idle:
                    _idle.remove(inbox)
                    break
            continue  # It was given work at the last moment.
        work()
        del work
        with _lock:
            _idle.append(inbox)
    connections.close_all()
