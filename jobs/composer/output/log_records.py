"""Records the size and time of a run's logs, so that a later change to them can be detected."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from jobs.clusters.connecting import connections
from jobs.composer.models import LogRecord, Run
from jobs.composer.output.job_logs import JobLogs
from jobs.pages import non_utf8
from scheduler.model.errors import ClusterError
from scheduler.transports.files import Files
from scheduler.workspace.logs import Log, checksum

# A checksum takes two reads, so an array's many files are recorded by size and time only.
MAX_CHECKSUMS = 8
# This soon after a run's end, a file can seem much later only because the file server's clock is
# off.
PROMPTLY_WITHIN = timedelta(minutes=1)


def before_submit(run: Run, logs: Iterable[Log], *, appends: bool) -> LogRecord:
    before = {non_utf8.portable(log.path): [log.size, log.modified] for log in logs}
    return LogRecord(run=run, appends=appends, before=before)


def record_end_of(run_id: int) -> None:
    runs = Run.objects.select_related("job__owner").defer("script_text")
    if run := runs.filter(pk=run_id).first():
        with suppress(ClusterError):  # Without a record, the files' times are used instead.
            record_end(connections.connect(run.cluster, run.job.owner).files, run)


def record_end(files: Files, run: Run) -> None:
    """Record the state of a run's logs now that it has ended, unless that has been done."""
    if not run.is_final or LogRecord.objects.filter(run=run, after__isnull=False).exists():
        return
    found = JobLogs.of_run(files, run).find()
    is_prompt = run.ended_at and timezone.now() - run.ended_at < PROMPTLY_WITHIN
    unsure = found.overwritten + ([] if is_prompt else found.doubtful)
    # A log that may belong to another job is listed without a size or time to compare with.
    after: dict[str, object] = {non_utf8.portable(log.path): None for log in unsure}
    for log in found.own:
        known = checksum(files, log, log.size) if len(found.own) <= MAX_CHECKSUMS else None
        after.setdefault(non_utf8.portable(log.path), [log.size, log.modified, known])
    with transaction.atomic():
        if Run.objects.select_for_update().filter(pk=run.pk, state=run.state).first():
            LogRecord.objects.update_or_create(run=run, defaults={"after": after})
