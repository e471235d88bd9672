"""The fair queue, which shares a process's threads between its users.

Work waits without a thread. A user who has nothing under way goes first, and then whoever has
lately used threads least. Users who have work under way, or have used threads much, are *busy*.
They share only a few threads, so that they leave CPU time for the others.

Work is *slow* once it says that it waits for a cluster, or has made no query for so long that it
probably does. Waiting costs nothing, so slow work counts only towards its own user's number of
threads. Age alone would not do: an overloaded process would take all its work for slow, and begin
ever more.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from django.db import connection

from jobs.background import threads

T = TypeVar("T")

QUICK_PER_USER = 4  # This limits one user's work that is not slow.
MAX_QUICK_SECONDS = 15  # After this, work is slow whatever it does.
BUSY_AFTER_SECONDS = 0.5
MEMORY_SECONDS = 15.0  # The use of a thread counts less and less, at this time constant.
NEGLIGIBLE_SECONDS = 0.001


@dataclass(eq=False)
class _Share:
    """One user's work in a queue."""

    owner: Hashable
    running: int = 0
    quick: int = 0  # So many of the running turns are not slow.
    waiting: deque["_Turn"] = field(default_factory=deque)
    _used_seconds: float = 0
    _charged_at: float = 0

    def used_seconds(self, now: float) -> float:
        return self._used_seconds * math.exp((self._charged_at - now) / MEMORY_SECONDS)

    def charge(self, seconds: float, at: float) -> None:
        at = max(at, self._charged_at)
        self._used_seconds, self._charged_at = self.used_seconds(at) + seconds, at

    def is_busy(self, now: float) -> bool:
        return self.quick > 0 or self.used_seconds(now) >= BUSY_AFTER_SECONDS


@dataclass(eq=False, slots=True)
class _Turn:
    share: _Share
    begin: Callable[["_Turn"], object]  # This must not block.
    began_at: float = 0
    slow_at: float = 0
    is_of_busy_user: bool = False


class _Current(threading.local):
    queue: "FairQueue | None" = None
    turn: _Turn


_current = _Current()


class FairQueue:
    """The queue for one kind of work. Each owner, usually a user with a cluster, counts by itself.

    One owner has at most `per_user` threads, and all together `max_threads`. Two more limits count
    only the work that is not slow. Any work waits while there is `for_all_users` of that, and a
    busy owner's while other busy owners have `for_busy_users`.

    An owner who has no work left starts afresh, unless the queue `remembers_idle_users`. That is
    for work that comes one piece at a time, as a client's requests do.
    """

    def __init__(
        self,
        per_user: int,
        *,
        for_busy_users: int | None = None,
        for_all_users: int = 64,
        slow_seconds: float = 1,
        max_threads: int = 512,
        remembers_idle_users: bool = False,
    ) -> None:
        self.per_user = per_user
        self.for_busy_users = for_busy_users or per_user
        self.for_all_users = for_all_users
        self.slow_seconds = slow_seconds
        self.max_threads = max_threads
        self.remembers_idle_users = remembers_idle_users

        self._lock = threading.Lock()
        self._shares: dict[Hashable, _Share] = {}
        self._waiting: dict[Hashable, _Share] = {}  # These shares have work that waits.
        self._running = 0
        self._quick: set[_Turn] = set()  # These turns are running, and are not slow.
        self._timer: threading.Timer | None = None
        self._tidied_at = time.monotonic()

    def submit(
        self, owner: Hashable, work: Callable[[], T], *, is_one_of_many: bool = False
    ) -> Future[T]:
        """Have a thread do the work in the owner's turn, after the owner's earlier work.

        An owner whose first work `is_one_of_many` is busy from the start.
        """
        future: Future[T] = Future()

        def run(turn: _Turn) -> None:
            _current.queue, _current.turn = self, turn
            try:
                if future.set_running_or_notify_cancel():
                    with connection.execute_wrapper(_run_query):
                        result = work()
                    future.set_result(result)
            except BaseException as problem:
                future.set_exception(problem)
            finally:
                self._end(_current.turn)
                del _current.queue, _current.turn

        with self._lock:
            if owner not in self._shares:
                self._shares[owner] = _Share(owner)
                if is_one_of_many:
                    self._shares[owner].charge(2 * BUSY_AFTER_SECONDS, time.monotonic())
            share = self._waiting[owner] = self._shares[owner]
            share.waiting.append(_Turn(share, lambda turn: threads.start(partial(run, turn))))
            if len(share.waiting) == 1 or not self._running:
                self._begin_turns()
        return future

    def _end(self, turn: _Turn, next_turn: _Turn | None = None) -> None:
        with self._lock:
            share = turn.share
            self._charge(turn)
            self._running -= 1
            share.running -= 1
            if next_turn:
                share.waiting.append(next_turn)
                self._waiting[share.owner] = share
            self._forget_idle(share)
            self._begin_turns()

    def _charge(self, turn: _Turn) -> None:
        """Stop counting a turn that has ended or is slow, and add its time to its user's."""
        if turn in self._quick:
            until = min(time.monotonic(), turn.slow_at)
            self._quick.remove(turn)
            turn.share.quick -= 1
            turn.share.charge(until - turn.began_at, until)

    def _forget_idle(self, share: _Share) -> None:
        now = time.monotonic()
        if not self.remembers_idle_users:
            if not (share.running or share.waiting):
                del self._shares[share.owner]
        elif now - self._tidied_at > MEMORY_SECONDS:
            self._tidied_at = now
            self._shares = {
                owner: each
                for owner, each in self._shares.items()
                if each.running or each.waiting or each.used_seconds(now) > NEGLIGIBLE_SECONDS
            }

    def _begin_turns(self) -> None:
        now = time.monotonic()
        for turn in [each for each in self._quick if each.slow_at <= now]:
            self._charge(turn)
        while share := self._next_share(now):
            turn = share.waiting[0]
            turn.began_at, turn.slow_at = now, now + self.slow_seconds
            turn.is_of_busy_user = share.is_busy(now)
            turn.begin(turn)
            share.waiting.popleft()
            if not share.waiting:
                del self._waiting[share.owner]
            share.running += 1
            share.quick += 1
            self._running += 1
            self._quick.add(turn)
        if self._waiting and self._quick and not self._timer:
            seconds = min(self.slow_seconds, *(turn.slow_at - now for turn in self._quick))
            self._timer = threading.Timer(seconds, self._look_again)
            self._timer.daemon = True
            self._timer.start()

    def _look_again(self) -> None:
        with self._lock:
            self._timer = None
            self._begin_turns()

    def _note_slow(self, turn: _Turn) -> None:
        with self._lock:
            self._charge(turn)
            self._begin_turns()

    def _next_share(self, now: float) -> _Share | None:
        """Return whose turn it is, or None if that turn cannot begin yet."""
        if len(self._quick) >= self.for_all_users or self._running >= self.max_threads:
            return None
        # Half the threads are kept for those who have none.
        per_user = self.per_user if self._running < self.max_threads / 2 else 1
        ready = (
            each
            for each in self._waiting.values()
            if each.running < per_user and each.quick < QUICK_PER_USER
        )
        share = min(ready, key=lambda each: (each.quick, each.used_seconds(now)), default=None)
        if share is None or not share.is_busy(now):
            return share
        others = sum(each.is_of_busy_user and each.share is not share for each in self._quick)
        return share if others < self.for_busy_users else None


def note_waiting() -> None:
    """Count this thread's work as slow from now on, as it is about to wait for another machine."""
    if queue := _current.queue:
        queue._note_slow(_current.turn)


@contextmanager
def waiting_for_database() -> Iterator[None]:
    """Keep this thread's work from becoming slow, since more work would only add to the wait."""
    if _current.queue is None:
        yield
        return
    queue, turn = _current.queue, _current.turn
    turn.slow_at = latest = turn.began_at + MAX_QUICK_SECONDS
    try:
        yield
    finally:
        turn.slow_at = min(time.monotonic() + queue.slow_seconds, latest)


def _run_query(execute: Callable[..., Any], *query: Any) -> Any:
    with waiting_for_database():
        return execute(*query)


def pass_turn() -> None:
    """Let other users' work go first, and wait for the next turn. Call it outside a transaction.

    Long work that uses the CPU calls this between its steps, so that it keeps no one waiting.
    """
    if queue := _current.queue:
        has_begun = threading.Event()
        turn, _current.turn = _current.turn, _Turn(_current.turn.share, lambda _: has_begun.set())
        queue._end(turn, _current.turn)
        has_begun.wait()
