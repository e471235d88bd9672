"""Removes the drafts and directories that an interrupted upload, save or copy has left behind."""

from contextlib import suppress

from jobs.background.sending import Task, enqueue
from jobs.clusters.connecting import connections, unfinished_writes
from jobs.clusters.models import UnfinishedWrite
from jobs.composer.files import directories
from jobs.pages import non_utf8
from scheduler.model.errors import ClusterError, NotFound


def recover() -> None:
    for write_id in unfinished_writes.count_down():
        enqueue(Task.REMOVE_LEFTOVER, write_id)


def remove(write_id: int) -> None:
    """Remove what one unfinished write has left.

    If the cluster refuses or cannot be reached, the record stays, so that recovery tries again.
    """
    record = UnfinishedWrite.objects.filter(pk=write_id)
    if (write := record.first()) is None:
        return
    with suppress(ClusterError):
        folder = connections.connect(write.cluster, write.user).folder(non_utf8.native(write.path))
        if write.job_token is None or directories.is_unused(folder, write.job_token):
            with suppress(NotFound):
                folder.files.remove(folder.root)
        if write.job_token is None:
            with suppress(NotFound):
                folder.files.remove(folder.files.spare_draft(folder.root))
        record.delete()
