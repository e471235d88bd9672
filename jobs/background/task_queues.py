"""Hands the work of Celery tasks to a fair queue, so that a task itself ends at once.

Work waits only in this process. If the process dies, recovery sends the task again.
"""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any

from celery import current_task
from django.db import close_old_connections

from jobs.background.limits import FairQueue

logger = logging.getLogger(__name__)

Call = tuple[str, tuple[int | str, ...]]  # a task's name and arguments

_waiting: dict[Call, Callable[[], object]] = {}


class TaskQueue(FairQueue):
    def run_task(self, owner: Hashable | None, work: Callable[[], object]) -> None:
        """Queue the present task's work. An owner of None means that its row has gone."""
        if owner is not None:
            self._add(owner, tuple(current_task.request.args or ()), work)

    def run_each(self, service: Callable[[int], object], rows: Iterable[Sequence[Any]]) -> None:
        """Queue the work of a task that takes many keys. Each row is a key, and then its owner."""
        owners = {key: tuple(owner) for key, *owner in rows}
        counts = Counter(owners.values())
        for key, owner in owners.items():
            self._add(owner, (key,), partial(service, key), counts[owner] > self.per_user)

    def _add(
        self,
        owner: Hashable,
        arguments: tuple[int | str, ...],
        work: Callable[[], object],
        is_one_of_many: bool = False,
    ) -> None:
        call = (current_task.name, arguments)
        if current_task.request.called_directly:  # It was called as a function, and not sent.
            work()
        elif _waiting.setdefault(call, work) is work:
            self.submit(owner, partial(_run, call), is_one_of_many=is_one_of_many)


def is_waiting(call: Call) -> bool:
    """Tell whether this call already waits in this process, so that it need not be sent again."""
    return call in _waiting


def _run(call: Call) -> None:
    work = _waiting.pop(call)
    try:
        close_old_connections()
        work()
    except Exception:
        logger.exception("The task %s%r has failed.", *call)
    finally:
        close_old_connections()
