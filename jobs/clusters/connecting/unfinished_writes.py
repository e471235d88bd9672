"""Records of the files and directories that are being made, so that a crash leaves none for good.

A record is stored before the work begins, and its writer renews it until the work ends. Each sweep
counts it down. Sweeps are counted instead of seconds, so that an outage of the database, which
stops sweeps and renewals alike, does not make a living writer look dead.
"""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.db import DatabaseError, connection, transaction
from django.db.models import F

from jobs.clusters.models import UnfinishedWrite
from jobs.pages import names

RENEW_SECONDS = 5
SWEEPS_UNTIL_ABANDONED = 12  # a minute
MOST_SWEEPS_BETWEEN_REMOVALS = 720  # an hour
MOST_REMOVALS = 750  # which take a month


@contextmanager
def recorded(
    user_id: int, cluster_id: str, path: str, job_token: uuid.UUID | None = None
) -> Iterator[Callable[[], object]]:
    """Have `path` removed if the block fails, or if this process dies in it.

    The block may call what it is given, to delete the record within a transaction of its own.
    """
    write = UnfinishedWrite(
        user_id=user_id,
        cluster=cluster_id,
        path=names.portable(path),
        job_token=job_token,
        sweeps_left=SWEEPS_UNTIL_ABANDONED,
    )
    with _if_possible():
        write.save()
    record, has_ended = UnfinishedWrite.objects.filter(pk=write.pk), threading.Event()

    def renew() -> None:
        while not has_ended.wait(RENEW_SECONDS):
            with _if_possible():
                record.update(sweeps_left=SWEEPS_UNTIL_ABANDONED)
            connection.close()

    threading.Thread(target=renew, name="renew-write", daemon=True).start()
    try:
        yield record.delete
    finally:
        has_ended.set()
    with _if_possible():
        record.delete()


@contextmanager
def _if_possible() -> Iterator[None]:
    """Files can be changed even while the database's disk is full."""
    with suppress(DatabaseError), transaction.atomic():
        yield


def count_down() -> list[int]:
    """Return the ids of the records whose paths are now to be removed."""
    if not UnfinishedWrite.objects.exists():
        return []
    UnfinishedWrite.objects.filter(removals__gte=MOST_REMOVALS).delete()
    UnfinishedWrite.objects.update(sweeps_left=F("sweeps_left") - 1)
    due = list(UnfinishedWrite.objects.filter(sweeps_left__lte=0))
    for write in due:
        # The next try, in case this one fails or its message is lost.
        pause = min(2 ** (write.removals + 1), MOST_SWEEPS_BETWEEN_REMOVALS)
        UnfinishedWrite.objects.filter(pk=write.pk).update(
            sweeps_left=pause, removals=write.removals + 1
        )
    return [write.pk for write in due]


def spare_after_restore() -> None:
    """Keep the directories of jobs that may have been stored after the backup was made."""
    UnfinishedWrite.objects.exclude(job_token=None).delete()


def abandon_all() -> None:
    """For the start of the only process that writes: no record's writer is alive."""
    with _if_possible():
        UnfinishedWrite.objects.update(sweeps_left=0)
