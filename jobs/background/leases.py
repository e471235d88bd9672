"""Leases, which let only one worker at a time do a piece of work.

A lease is a row with an expiry time. Its holder renews it for as long as the work takes, so it
expires soon after a worker dies, and another worker can then take the work over.

A worker that is cut off from the database can lose its lease and still be working. So work that
must never be repeated also leaves a mark of its own first, such as a submit's ticket.
"""

import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import DEFAULT_DB_ALIAS, DatabaseError, connections, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from jobs.background.models import Lease
from jobs.background.sending import Task, enqueue
from jobs.prepared_queries import Prepared

# A task that no worker has begun this long after it was requested is sent again.
LOST_AFTER = timedelta(seconds=3)
CLOCKS_DIFFER_BY = timedelta(minutes=1)

# After a laptop's sleep, a lease has expired in the database although its work is under way.
_held_in_this_process: dict[str, uuid.UUID] = {}
_changed = threading.Condition()
_is_stopping = threading.Event()


@dataclass(frozen=True)
class Leases:
    """The leases for one kind of work. A key, such as a run's id, says which piece is meant."""

    kind: str
    length: timedelta  # how long the work is left alone after its worker has died

    @contextmanager
    def hold(self, *key: int | str) -> Iterator[bool]:
        """Hold the lease while the block runs. The block gets False if another worker holds it."""
        name, holder = self._name(key), uuid.uuid4()
        with _among_threads(name, holder) as is_first:
            if not (is_first and self._take(name, holder)):
                yield False
                return
            has_ended = threading.Event()
            try:
                threading.Thread(
                    target=self._keep_renewing, args=(name, holder, has_ended), daemon=True
                ).start()
                yield True
            finally:
                has_ended.set()
                with suppress(DatabaseError), transaction.atomic():  # or else it expires
                    Lease.objects.filter(name=name, holder=holder).delete()

    def is_held(self, *key: int | str) -> bool:
        return bool(_expiring_between(self._name(key), *self._live_span()))

    def without_holder(self, keys: Iterable[Sequence[int | str]]) -> list[Sequence[int | str]]:
        """Return those of the keys whose work no living worker is doing."""
        by_name = {self._name(key): key for key in keys}
        if not by_name:
            return []
        live = Lease.objects.filter(self._is_live(), name__startswith=f"{self.kind}:")
        held = set(live.values_list("name", flat=True))
        return [key for name, key in by_name.items() if name not in held]

    def send_again(self, task: Task, unfinished: Iterable[Sequence[int | str]]) -> None:
        """Send the task for each unfinished piece of work that has no worker, with its key."""
        for key in self.without_holder(unfinished):
            enqueue(task, *key)

    def _name(self, key: Sequence[int | str]) -> str:
        return ":".join(map(str, (self.kind, *key)))

    def _is_live(self) -> Q:
        return _expires_between(*self._live_span())

    def _live_span(self) -> tuple[datetime, datetime]:
        """Return the times between which a lease must end if it has not expired.

        A lease that ends too far ahead was taken before the clock was set back, so it has expired.
        """
        now = timezone.now()
        return now, now + self.length + CLOCKS_DIFFER_BY

    @transaction.atomic
    def _take(self, name: str, holder: uuid.UUID) -> bool:
        expires_at = timezone.now() + self.length
        lease = Lease(name=name, holder=holder, expires_at=expires_at)
        Lease.objects.bulk_create([lease], ignore_conflicts=True)
        ours_or_expired = Lease.objects.filter(Q(holder=holder) | ~self._is_live(), name=name)
        return bool(ours_or_expired.update(holder=holder, expires_at=expires_at))

    def _keep_renewing(self, name: str, holder: uuid.UUID, has_ended: threading.Event) -> None:
        ours = _leases_without_waiting().filter(name=name, holder=holder)
        while not has_ended.wait(self.length.total_seconds() / 3):
            with suppress(DatabaseError):
                ours.update(expires_at=timezone.now() + self.length)
            connections[ours.db].close()


def _leases_without_waiting() -> QuerySet[Lease]:
    """A site keeps a connection for leases, so that a renewal never waits behind other queries."""
    return Lease.objects.using("leases" if "leases" in connections else DEFAULT_DB_ALIAS)


def _expires_between(start: datetime, end: datetime) -> Q:
    return Q(expires_at__gt=start, expires_at__lte=end)


@Prepared
def _expiring_between(name: str, start: datetime, end: datetime) -> QuerySet[Lease]:
    return Lease.objects.filter(_expires_between(start, end), name=name)


@contextmanager
def _among_threads(name: str, holder: uuid.UUID) -> Iterator[bool]:
    """Tell the block whether it is the only one in this process that wants the lease."""
    with _changed:
        is_first = name not in _held_in_this_process and not _is_stopping.is_set()
        if is_first:
            _held_in_this_process[name] = holder
    try:
        yield is_first
    finally:
        if is_first:
            with _changed:
                _held_in_this_process.pop(name, None)
                _changed.notify_all()


def hand_over(wait_seconds: float) -> None:
    """Take no more leases, wait for the work under way, and free the leases of what is left.

    Other workers then need not wait for them to expire. The process must end at once afterwards.
    """
    _is_stopping.set()
    with _changed:
        _changed.wait_for(lambda: not _held_in_this_process, wait_seconds)
        holders = list(_held_in_this_process.values())
    if holders:
        with suppress(DatabaseError):  # or else they expire
            _leases_without_waiting().filter(holder__in=holders).delete()


def release_all() -> None:
    """Free every lease as a personal portal starts, since no other process can hold one."""
    Lease.objects.all().delete()


def forget_old() -> None:
    """Delete the leases that dead workers left, and that nobody has taken over."""
    Lease.objects.filter(expires_at__lt=timezone.now() - timedelta(days=1)).delete()
