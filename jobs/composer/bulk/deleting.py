"""Works out what deleting many jobs would destroy, and leaves the deletions to workers."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db import transaction

from jobs.clusters.config import registry
from jobs.composer.bulk import plans
from jobs.composer.bulk.plans import BEING_DELETED, GONE, SUBMITTED_MEANWHILE, Plan
from jobs.composer.jobs import deletion
from jobs.composer.models import Job, MadeDirectory, Prerequisite, Run
from jobs.composer.projects import disk_use
from jobs.composer.projects.disk_use import Place
from jobs.pages import changes
from scheduler.transports.files import parents_within
from scheduler.workspace.disk_use import DiskUse

MEASURE_SECONDS = 5  # The user waits for this.
ACTIVE = "The job is queued or running. Stop it first."


@dataclass(frozen=True)
class JobFiles:
    """What would become of the files of the jobs, if they were deleted with their files."""

    removable: dict[int, list[Place]]  # These are the directories to remove, by the job's key.
    kept: list[tuple[Job, str]]  # These jobs' files stay, each for the given reason.

    @property
    def places(self) -> set[Place]:
        return {place for some in self.removable.values() for place in some}


def plan(chosen: Plan) -> Plan:
    return chosen.narrowed(_why_not)


def count_runs(jobs: Sequence[Job]) -> int:
    return Run.objects.filter(job__in=jobs).count()


def waiting_jobs(jobs: Sequence[Job]) -> list[Job]:
    """Return the other jobs that start after one of these."""
    conditions = Prerequisite.objects.filter(earlier_job__in=jobs).exclude(job__in=jobs)
    return list(Job.objects.filter(pk__in=conditions.values("job")).order_by("pk"))


def files_of(user: User, jobs: Sequence[Job]) -> JobFiles:
    made = defaultdict(list)
    for each in MadeDirectory.objects.filter(job__in=jobs):
        made[each.job_id].append((each.cluster, each.path))
    others = user.jobs.exclude(pk__in=[job.pk for job in jobs]).values_list("name", "directory")
    used_by = {path: name for name, own in others for path in (own, *parents_within("/", own))}
    usable = {cluster.id for cluster in registry.usable_by(user)}

    def why_kept(job: Job) -> str:
        for cluster_id, path in made[job.pk]:
            if cluster_id not in usable:
                return f"You cannot use {registry.title_of(cluster_id)} now."
            if path in used_by:
                return f"The job “{used_by[path]}” runs in {path}."
        return "" if made[job.pk] else f"Jobdeck did not make {job.directory}."

    reasons = [(job, why_kept(job)) for job in jobs]
    removable = {job.pk: made[job.pk] for job, reason in reasons if not reason}
    removed = {path for places in removable.values() for _, path in places}
    # A job that runs in the directory of another loses its files together with that job.
    kept = [
        (job, reason)
        for job, reason in reasons
        if reason and removed.isdisjoint([job.directory, *parents_within("/", job.directory)])
    ]
    return JobFiles(removable, kept)


def measure(user: User, files: JobFiles) -> DiskUse:
    return disk_use.measure(user, files.places, MEASURE_SECONDS)


@transaction.atomic
def perform(user: User, planned: Plan, with_files: Collection[int]) -> Plan:
    """Mark the jobs for deletion. `with_files` has the keys of those whose files go too.

    All are marked before a worker begins, because a directory is removed only if every job that
    runs in it is marked.
    """
    present = plans.lock(user, planned)

    def why_not_now(job: Job) -> str:
        if job.pk not in present:
            return GONE
        is_same = present[job.pk].current_run_id == job.current_run_id
        return _why_not(present[job.pk]) or ("" if is_same else SUBMITTED_MEANWHILE)

    done = planned.narrowed(why_not_now)
    removed = files_of(user, done.jobs).removable.keys() & with_files
    deletion.delete_later([job for job in done.jobs if job.pk in removed], files=True)
    deletion.delete_later([job for job in done.jobs if job.pk not in removed], files=False)
    changes.announce(changes.JOBS, user=user.pk)
    return done


def _why_not(job: Job) -> str:
    if job.deletion:
        return BEING_DELETED
    return ACTIVE if job.is_active else ""
