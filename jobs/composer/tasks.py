from celery import shared_task

from jobs.background import in_turn
from jobs.clusters.models import UnfinishedWrite
from jobs.composer import notifications
from jobs.composer.chains import dependencies
from jobs.composer.checks import dry_run
from jobs.composer.files import leftovers
from jobs.composer.jobs import deletion
from jobs.composer.models import Job, Run
from jobs.composer.ondemand import importing
from jobs.composer.output import log_records
from jobs.composer.runs import exit_codes, submit_worker


@shared_task
def submit_run(run_id: int) -> None:
    in_turn(_whose_run(run_id), lambda: submit_worker.perform(run_id), at_once=3)


@shared_task
def finish_deletion(job_id: int) -> None:
    whose = Job.objects.filter(pk=job_id).values_list("owner", "cluster").first()
    in_turn(whose, lambda: deletion.finish(job_id), at_once=1)


@shared_task
def remove_leftover(write_id: int) -> None:
    whose = UnfinishedWrite.objects.filter(pk=write_id).values_list("user", "cluster").first()
    in_turn(whose, lambda: leftovers.remove(write_id), at_once=1)


@shared_task
def record_logs(run_id: int) -> None:
    in_turn(_whose_run(run_id), lambda: log_records.record_end_of(run_id), at_once=1)


@shared_task
def follow_reruns(run_id: int) -> None:
    in_turn(_whose_run(run_id), lambda: dependencies.follow_reruns(run_id), at_once=1)


@shared_task
def collect_exit_codes(run_id: int) -> None:
    in_turn(_whose_run(run_id), lambda: exit_codes.collect(run_id), at_once=1)


@shared_task
def answer_dry_run(inquiry_id: int, topic: str) -> None:
    dry_run.DRY_RUN.answer(inquiry_id)


@shared_task
def import_from_ondemand(home_id: int) -> None:
    in_turn(home_id, lambda: importing.perform(home_id), at_once=1)


@shared_task
def send_mails() -> None:
    notifications.send_mails()


def _whose_run(run_id: int) -> tuple[int, str] | None:
    return Run.objects.filter(pk=run_id).values_list("job__owner", "cluster").first()
