"""Gives up on an operation on this machine's files when it makes no progress.

A system call on a hung file system cannot be interrupted. So an operation runs in another thread,
a step at a time, and its caller waits for each step only for so long. A step that is given up may
still end later, but no further step follows it.

Steps with the same key never overlap. A late change to a file therefore cannot overtake a newer
one, and a path that hangs takes one thread however often it is asked for.
"""

import os
import threading
import time
from collections.abc import Callable, Generator, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from scheduler.transports import process

T = TypeVar("T")

MAX_THREADS = 1024
STEP_SECONDS = 0.05

_threads: ThreadPoolExecutor
_locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
_lock = threading.Lock()


def _make_threads() -> None:
    global _threads
    _threads = ThreadPoolExecutor(MAX_THREADS, "local-files")


_make_threads()
os.register_at_fork(after_in_child=_make_threads)  # A child has none of its parent's threads.


def call(key: Hashable, step: Callable[[], T], if_late: Callable[[], object] = lambda: None) -> T:
    """Return the step's result, or raise `TimedOut`. `if_late` then runs once the step is over."""
    deadline = time.monotonic() + process.STALL_SECONDS
    with _lock:
        lock = _locks.setdefault(key, threading.Lock())
    if not lock.acquire(timeout=process.STALL_SECONDS):
        _in_background(if_late)
        raise process.stalled()
    future = _threads.submit(step)
    future.add_done_callback(lambda _: lock.release())
    try:
        future.exception(deadline - time.monotonic())
    except TimeoutError:
        future.cancel()
        future.add_done_callback(lambda _: _in_background(if_late))
        raise process.stalled() from None
    return future.result()


def iterate(key: Hashable, items: Generator[T], *, per_step: int) -> Generator[T]:
    """Yield the items, of which each step takes a few."""
    try:
        while some := call(key, partial(_take, items, per_step), items.close):
            yield from some
    except GeneratorExit:
        _in_background(items.close)  # This may be the garbage collector, which must not wait.
        raise


def _take(items: Generator[T], count: int) -> list[T]:
    taken, deadline = [], time.monotonic() + STEP_SECONDS
    for item in items:
        taken.append(item)
        if len(taken) == count or time.monotonic() > deadline:
            break
    return taken


def _in_background(work: Callable[[], object]) -> None:
    threading.Thread(target=work, name="local-files", daemon=True).start()
