"""Records the files and directories that are being written, so that a crash leaves none behind.

A record is stored before the work begins, and its writer holds a lease until the work ends. Once
the lease has expired, each round of recovery counts the record down, and its path is removed at
zero. Rounds are counted instead of seconds, so that an outage of the database, which stops both
recovery and renewals, does not make a living writer look dead.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta

from django.db import DatabaseError, transaction
from django.db.models import Case, F, When

from jobs.background.leases import Leases
from jobs.clusters.models import UnfinishedWrite
from jobs.pages import non_utf8

LEASES = Leases("write", timedelta(seconds=15))
ROUNDS_UNTIL_ABANDONED = 12  # This is a minute.
MAX_ROUNDS_BETWEEN_REMOVALS = 720  # This is an hour.
MAX_REMOVALS = 750  # So many tries take a month.


@contextmanager
def recorded(
    user_id: int, cluster_id: str, path: str, job_token: uuid.UUID | None = None
) -> Iterator[Callable[[], object]]:
    """Have `path` removed if the block fails, or if this process dies during the block.

    The block is given a function that deletes the record, so that it can do so within a transaction
    of its own.
    """
    write = UnfinishedWrite(
        user_id=user_id,
        cluster=cluster_id,
        path=non_utf8.portable(path),
        job_token=job_token,
        rounds_left=ROUNDS_UNTIL_ABANDONED,
    )
    with ExitStack() as lease:
        with _ignoring_database_errors():
            write.save()
            lease.enter_context(LEASES.hold(write.pk))
        record = UnfinishedWrite.objects.filter(pk=write.pk)
        yield record.delete
        with _ignoring_database_errors():
            record.delete()


@contextmanager
def _ignoring_database_errors() -> Iterator[None]:
    """Ignore database errors, so that files can be changed while the database's disk is full."""
    with suppress(DatabaseError), transaction.atomic():
        yield


def count_down() -> list[int]:
    """Count down the abandoned records, and return the ids of those that are due for removal."""
    if not UnfinishedWrite.objects.exists():
        return []
    UnfinishedWrite.objects.filter(removals__gte=MAX_REMOVALS).delete()
    ids = UnfinishedWrite.objects.values_list("pk")
    abandoned = {write_id for (write_id,) in LEASES.without_holder(ids)}
    UnfinishedWrite.objects.update(
        rounds_left=Case(
            When(pk__in=abandoned, then=F("rounds_left") - 1), default=ROUNDS_UNTIL_ABANDONED
        )
    )
    due = list(UnfinishedWrite.objects.filter(rounds_left__lte=0))
    for write in due:
        # Schedule the next try, in case this one fails or its message is lost.
        pause = min(2 ** (write.removals + 1), MAX_ROUNDS_BETWEEN_REMOVALS)
        UnfinishedWrite.objects.filter(pk=write.pk).update(
            rounds_left=pause, removals=write.removals + 1
        )
    return [write.pk for write in due]


def forget_job_directories_after_restore() -> None:
    """Drop the records of job directories, whose jobs may have been stored after the backup."""
    UnfinishedWrite.objects.exclude(job_token=None).delete()


def abandon_all() -> None:
    """Mark all records as abandoned. Call this when the only process that writes files starts."""
    with _ignoring_database_errors():
        UnfinishedWrite.objects.update(rounds_left=0)
