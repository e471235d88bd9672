"""Hands work to Celery, and keeps one user's work from taking all its threads."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from celery import current_app, current_task
from django.db import DatabaseError, close_old_connections, connection, transaction

logger = logging.getLogger(__name__)

Call = tuple[str, tuple[int | str, ...]]  # a task's name and arguments
Work = Callable[[], None]


class Lanes:
    """Only a few calls of a lane run at once. The others wait in order, and hold no thread.

    They wait in this process only. If it dies, the sweep finds their intents in the database.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, dict[Call, Work]] = defaultdict(dict)

    def is_waiting(self, call: Call) -> bool:
        with self._lock:
            return any(call in waiting for waiting in self._waiting.values())

    def run(self, lane: Hashable, width: int, call: Call, work: Work) -> None:
        with self._lock:
            if self._running[lane] >= width:
                self._waiting[lane][call] = work
                return
            self._running[lane] += 1
        try:
            work()
        finally:
            while following := self._next_or_leave(lane):
                try:
                    close_old_connections()
                    following()
                except Exception:
                    logger.exception("A task that had waited for its turn failed")

    def _next_or_leave(self, lane: Hashable) -> Work | None:
        with self._lock:
            if waiting := self._waiting.get(lane):
                return waiting.pop(next(iter(waiting)))
            self._waiting.pop(lane, None)
            self._running -= Counter([lane])
            return None


_lanes = Lanes()


def in_turn(whose: Hashable | None, work: Work, *, at_once: int) -> None:
    """Do the present task's work, with at most `at_once` of its kind for one user and cluster.

    `whose` is that pair, or None if the task's row has gone.
    """
    if whose is not None:
        name, arguments = current_task.name, tuple(current_task.request.args or ())
        _lanes.run((name, whose), at_once, (name, arguments), work)


@contextmanager
def renewing(renew: Work, length: timedelta) -> Iterator[None]:
    """Keep a claim of that length from lapsing while the block runs, however long that is."""
    finished = threading.Event()

    def keep_renewing() -> None:
        while not finished.wait(length.total_seconds() / 3):
            with suppress(DatabaseError):
                renew()
            connection.close()

    thread = threading.Thread(target=keep_renewing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def enqueue(task_name: str, *arguments: int | str) -> None:
    """Send the task once the transaction commits.

    A broker that is down is logged and no more: the intent is in the database, where the sweep
    finds it. Tasks are named, not imported, because they import the services that call this.
    """

    def send() -> None:
        if not _lanes.is_waiting((task_name, arguments)):
            current_app.signature(task_name, args=arguments).delay()

    transaction.on_commit(send, robust=True)
