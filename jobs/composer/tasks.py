from celery import shared_task

from jobs.composer import deletion, endings, exit_codes, submission, trials


@shared_task
def submit_run(run_id: int) -> None:
    submission.perform(run_id)


@shared_task
def finish_deletion(job_id: int) -> None:
    deletion.finish(job_id)


@shared_task
def collect_exit_codes(run_id: int) -> None:
    exit_codes.collect(run_id)


@shared_task
def answer_dry_run(inquiry_id: int, topic: str) -> None:
    trials.DRY_RUN.answer(inquiry_id)


@shared_task
def send_mails() -> None:
    endings.send_mails()
