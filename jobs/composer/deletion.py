"""Deleting a job. One that the scheduler still has is stopped first, and never orphaned."""

from contextlib import suppress

from django.db import transaction
from django.db.models import QuerySet

from jobs.background import enqueue
from jobs.clusters import connections
from jobs.clusters.config import Cluster
from jobs.composer import directories, queries, submission
from jobs.composer.models import ACTIVE_STATES, Job, Run
from jobs.pages import names
from scheduler.errors import ClusterError, Conflict, NotFound, Refused
from scheduler.workspace.folder import Folder


def active_runs(job: Job) -> QuerySet[Run]:
    return job.runs.filter(state__in=ACTIVE_STATES)


def removable_folders(job: Job) -> list[Folder]:
    """What deleting the job's files would remove."""
    folders = []
    for made in job.made_directories.all():
        folder = connections.connect(made.cluster, job.owner).folder(made.path)
        if not directories.was_made_for(job, folder):
            continue
        directories.refuse_if_in_use(made.path, job.owner, except_by=job)
        folders.append(folder)
    return folders


def delete(job: Job, *, files: bool) -> None:
    with transaction.atomic():
        if active_runs(queries.lock(job)).exists():
            raise Conflict("The job is still queued or running. Stop it first.")
        _mark(job, files)
    try:
        for folder in removable_folders(job) if files else []:
            _remove(job, folder)
    except ClusterError:
        Job.objects.filter(pk=job.pk).update(deletion="")
        raise
    Job.objects.filter(pk=job.pk).delete()


@transaction.atomic
def stop_then_delete(job: Job, *, files: bool) -> None:
    for run in active_runs(queries.lock(job)).select_for_update():
        submission.stop_run(run)
    _mark(job, files)
    enqueue("jobs.composer.tasks.finish_deletion", job.pk)


def resume(cluster: Cluster) -> None:
    marked = Job.objects.filter(cluster=cluster.id, deletion__in=Job.Deletion.values)
    for job_id in marked.values_list("pk", flat=True):
        enqueue("jobs.composer.tasks.finish_deletion", job_id)


def finish(job_id: int) -> None:
    """Delete a marked job if it has stopped, or give up if it cannot be."""
    marked = Job.objects.filter(pk=job_id).exclude(deletion="")
    if (job := marked.first()) is None:
        return
    try:
        runs = list(active_runs(job))
        if refusals := [run.stop_problem for run in runs if run.stop_problem]:
            raise Conflict(refusals[0])
        if not runs:
            delete(job, files=job.deletion == Job.Deletion.FILES)
    except ClusterError as problem:
        message = names.readable(f"The job was not deleted.\n{problem}")
        Job.objects.filter(pk=job_id).update(deletion="", problem=message)


def _mark(job: Job, files: bool) -> None:
    """A marked job cannot be submitted, and its deletion is finished even after a crash."""
    deletion = Job.Deletion.FILES if files else Job.Deletion.RECORD
    Job.objects.filter(pk=job.pk).update(deletion=deletion, problem="")


def _remove(job: Job, folder: Folder) -> None:
    try:
        folder.files.remove(folder.root)
    except NotFound:
        pass  # a second request for the same deletion got there first
    except Refused:
        with suppress(ClusterError):  # so that what is left can be deleted at the next try
            if folder.exists(""):
                directories.mark(folder, job.token)
        raise
