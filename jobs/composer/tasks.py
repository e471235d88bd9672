"""The Celery tasks of My Jobs. Each calls one service, in its user's turn."""

from collections.abc import Iterable

from celery import shared_task

from jobs.background.sending import Task
from jobs.background.task_queues import TaskQueue
from jobs.clusters.models import UnfinishedWrite
from jobs.composer import notifications
from jobs.composer.chains import dependencies
from jobs.composer.files import leftovers
from jobs.composer.jobs import deletion
from jobs.composer.markers import reading
from jobs.composer.models import Job, Project, Run
from jobs.composer.ondemand import importing
from jobs.composer.output import log_records
from jobs.composer.projects import disk_use
from jobs.composer.provenance import produced_files
from jobs.composer.runs import exit_codes, submit_worker

# A submit takes much CPU time, so a flood begins another only while the last waits for its cluster.
SUBMITS = TaskQueue(per_user=3, for_busy_users=1, slow_seconds=0.3)
DELETIONS = TaskQueue(per_user=1)
LEFTOVERS = TaskQueue(per_user=1)
LOG_RECORDS = TaskQueue(per_user=1)
MARKERS = TaskQueue(per_user=2)
RERUNS = TaskQueue(per_user=1)
EXIT_CODES = TaskQueue(per_user=1)
IMPORTS = TaskQueue(per_user=1)
MEASUREMENTS = TaskQueue(per_user=1)


@shared_task(name=Task.SUBMIT_RUN.value)
def submit_run(*run_ids: int) -> None:
    SUBMITS.run_each(submit_worker.perform, _with_owners(run_ids))


@shared_task(name=Task.FINISH_DELETION.value)
def finish_deletion(*job_ids: int) -> None:
    jobs = Job.objects.filter(pk__in=job_ids).order_by("pk")
    DELETIONS.run_each(deletion.finish, jobs.values_list("pk", "owner", "cluster"))


@shared_task(name=Task.REMOVE_LEFTOVER.value)
def remove_leftover(write_id: int) -> None:
    owner = UnfinishedWrite.objects.filter(pk=write_id).values_list("user", "cluster").first()
    LEFTOVERS.run_task(owner, lambda: leftovers.remove(write_id))


@shared_task(name=Task.RECORD_LOGS.value)
def record_logs(*run_ids: int) -> None:
    def record(run_id: int) -> None:
        log_records.record_end_of(run_id)
        produced_files.record_end_of(run_id)

    LOG_RECORDS.run_each(record, _with_owners(run_ids))


@shared_task(name=Task.READ_MARKER.value)
def read_marker(*run_ids: int) -> None:
    MARKERS.run_each(reading.read, _with_owners(run_ids))


@shared_task(name=Task.FOLLOW_RERUNS.value)
def follow_reruns(*run_ids: int) -> None:
    RERUNS.run_each(dependencies.follow_reruns, _with_owners(run_ids))


@shared_task(name=Task.COLLECT_EXIT_CODES.value)
def collect_exit_codes(*run_ids: int) -> None:
    EXIT_CODES.run_each(exit_codes.collect, _with_owners(run_ids))


@shared_task(name=Task.IMPORT_FROM_ONDEMAND.value)
def import_from_ondemand(home_id: int) -> None:
    IMPORTS.run_task(home_id, lambda: importing.perform(home_id))


@shared_task(name=Task.MEASURE_PROJECT.value)
def measure_project(project_id: int) -> None:
    owner = Project.objects.filter(pk=project_id).values_list("owner").first()
    MEASUREMENTS.run_task(owner, lambda: disk_use.perform(project_id))


@shared_task(name=Task.SEND_MAILS.value)
def send_mails() -> None:
    notifications.send_mails()


def _with_owners(run_ids: Iterable[int]) -> Iterable[tuple[int, int, str]]:
    runs = Run.objects.filter(pk__in=run_ids).order_by("pk")
    return runs.values_list("pk", "job__owner", "cluster")
