"""Limits on how many of a process's threads one user can occupy on one cluster.

A thread that talks to a cluster is occupied for as long as the cluster hangs. Without a limit, one
user's requests could take every thread. Work that is past the limit never waits in a thread: a web
request is refused, and a task is put in a list.
"""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from celery import current_task
from django.db import close_old_connections

logger = logging.getLogger(__name__)

SLOW_SECONDS = 5

Call = tuple[str, tuple[int | str, ...]]  # a task's name and arguments
Work = Callable[[], None]

_lock = threading.RLock()
_waiting_calls: set[Call] = set()


@dataclass(eq=False)
class Slot:
    """One thread's place within a limit."""

    owner: Hashable
    taken_at: float = field(default_factory=time.monotonic)


class UserLimit:
    """A limit for one kind of work. Each owner, usually a user with a cluster, counts by itself.

    With `slow_at_once`, an owner gets no more slots while that many of theirs are slow.
    """

    def __init__(self, at_once: int, *, slow_at_once: int | None = None) -> None:
        self.at_once = at_once
        self.slow_at_once = slow_at_once or at_once
        self._slots: dict[Hashable, set[Slot]] = {}
        self._waiting: dict[Hashable, dict[Call, Work]] = {}

    def take(self, owner: Hashable) -> Slot | None:
        """Return a slot, which must be released, or None if the owner is at the limit."""
        with _lock:
            slots = self._slots.setdefault(owner, set())
            slow = [each for each in slots if time.monotonic() - each.taken_at > SLOW_SECONDS]
            if len(slots) >= self.at_once or len(slow) >= self.slow_at_once:
                return None
            slots.add(slot := Slot(owner))
            return slot

    def release(self, slot: Slot) -> None:
        with _lock:
            self._slots[slot.owner].remove(slot)
            if not self._slots[slot.owner]:
                del self._slots[slot.owner]

    def count_taken(self, owner: Hashable) -> int:
        with _lock:
            return len(self._slots.get(owner, ()))

    def run_task(self, owner: Hashable | None, work: Work) -> None:
        """Do the present Celery task's work. An owner of None means that its row has gone."""
        if owner is not None:
            self.run(owner, (current_task.name, tuple(current_task.request.args or ())), work)

    def run(self, owner: Hashable, call: Call, work: Work) -> None:
        """Do the work now, or leave it to the next of the owner's threads that finishes.

        Work waits only in this process. If the process dies, recovery sends the task again.
        """
        with _lock:
            if (slot := self.take(owner)) is None:
                self._waiting.setdefault(owner, {})[call] = work
                _waiting_calls.add(call)
                return
        try:
            work()
        finally:
            while next_work := self._next_or_release(slot):
                try:
                    close_old_connections()
                    next_work()
                except Exception:
                    logger.exception("A task that had waited for its turn failed")

    def _next_or_release(self, slot: Slot) -> Work | None:
        with _lock:
            if waiting := self._waiting.get(slot.owner):
                call = next(iter(waiting))
                _waiting_calls.discard(call)
                return waiting.pop(call)
            self._waiting.pop(slot.owner, None)
            self.release(slot)
            return None


def is_waiting(call: Call) -> bool:
    """Tell whether this call already waits in this process, so that it need not be sent again."""
    return call in _waiting_calls
