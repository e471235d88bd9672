"""The Celery tasks of My Jobs. Each calls one service, within its user's limit."""

from celery import shared_task

from jobs.background.limits import UserLimit
from jobs.background.sending import Task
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

SUBMITS = UserLimit(3)
DELETIONS = UserLimit(1)
LEFTOVERS = UserLimit(1)
LOG_RECORDS = UserLimit(1)
MARKERS = UserLimit(2)
RERUNS = UserLimit(1)
EXIT_CODES = UserLimit(1)
IMPORTS = UserLimit(1)
MEASUREMENTS = UserLimit(1)


@shared_task(name=Task.SUBMIT_RUN.value)
def submit_run(run_id: int) -> None:
    SUBMITS.run_task(_owner_of_run(run_id), lambda: submit_worker.perform(run_id))


@shared_task(name=Task.FINISH_DELETION.value)
def finish_deletion(job_id: int) -> None:
    owner = Job.objects.filter(pk=job_id).values_list("owner", "cluster").first()
    DELETIONS.run_task(owner, lambda: deletion.finish(job_id))


@shared_task(name=Task.REMOVE_LEFTOVER.value)
def remove_leftover(write_id: int) -> None:
    owner = UnfinishedWrite.objects.filter(pk=write_id).values_list("user", "cluster").first()
    LEFTOVERS.run_task(owner, lambda: leftovers.remove(write_id))


@shared_task(name=Task.RECORD_LOGS.value)
def record_logs(run_id: int) -> None:
    def record() -> None:
        log_records.record_end_of(run_id)
        produced_files.record_end_of(run_id)

    LOG_RECORDS.run_task(_owner_of_run(run_id), record)


@shared_task(name=Task.READ_MARKER.value)
def read_marker(run_id: int) -> None:
    MARKERS.run_task(_owner_of_run(run_id), lambda: reading.read(run_id))


@shared_task(name=Task.FOLLOW_RERUNS.value)
def follow_reruns(run_id: int) -> None:
    RERUNS.run_task(_owner_of_run(run_id), lambda: dependencies.follow_reruns(run_id))


@shared_task(name=Task.COLLECT_EXIT_CODES.value)
def collect_exit_codes(run_id: int) -> None:
    EXIT_CODES.run_task(_owner_of_run(run_id), lambda: exit_codes.collect(run_id))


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


def _owner_of_run(run_id: int) -> tuple[int, str] | None:
    return Run.objects.filter(pk=run_id).values_list("job__owner", "cluster").first()
