"""Describes a job in one line, in the same way whether it came from My Jobs or from a shell."""

from dataclasses import dataclass

from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.composer.models import Job, Run
from jobs.pages.states import Progress


@dataclass(frozen=True)
class JobRow:
    key: str  # It identifies the row from one refresh to the next.
    name: str
    address: str
    cluster_title: str
    scheduler_id: str
    state: str
    state_label: str
    progress: Progress | None
    timed: QueueEntry | Run | None  # It has the times of the start and the end.


def of_entry(entry: QueueEntry) -> JobRow:
    return JobRow(
        key=f"entry-{entry.key}",
        name=entry.name or entry.scheduler_id,
        address=entry.get_absolute_url(),
        cluster_title=registry.title_of(entry.cluster),
        scheduler_id=entry.scheduler_id,
        state=entry.state,
        state_label=entry.state_label,
        progress=entry.progress,
        timed=entry,
    )


def of_job(job: Job) -> JobRow:
    return JobRow(
        key=f"job-{job.pk}",
        name=job.name,
        address=job.get_absolute_url(),
        cluster_title=job.cluster_title,
        scheduler_id=job.current_run.scheduler_id if job.current_run else "",
        state=job.state,
        state_label=job.state_label,
        progress=job.progress,
        timed=job.current_run,
    )
