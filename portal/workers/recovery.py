"""Recovery, which every few seconds picks up work whose message was lost or whose worker died."""

from collections.abc import Callable

from django.db import connection

from jobs.active.actions import operation_worker
from jobs.active.queries import query_worker
from jobs.composer import notifications
from jobs.composer.files import leftovers
from jobs.composer.markers import reading as marker_reading
from jobs.composer.ondemand import importing
from jobs.composer.projects import disk_use
from jobs.composer.runs import submit_worker
from jobs.files.file_tasks import worker as file_task_worker
from jobs.interactive.sessions import notices
from jobs.software import search_worker
from jobs.terminal import closing
from portal import restores
from portal.accounts.audit import audit_log
from portal.storage import full_disk

# A new kind of background work adds its `recover` function here.
STEPS: tuple[Callable[[], None], ...] = (
    full_disk.keep_reserve,
    submit_worker.recover,
    marker_reading.recover,
    operation_worker.recover,
    query_worker.recover,
    search_worker.recover,
    importing.recover,
    leftovers.recover,
    disk_use.recover,
    closing.recover,
    file_task_worker.recover,
    audit_log.settle_finished_work,
    notifications.recover,
    notices.recover,
)


def run() -> None:
    # PostgreSQL can be restored under a running site, and its old requests must not be sent again.
    if connection.vendor == "postgresql":
        restores.detect()
    for step in STEPS:
        step()
