"""Deletes jobs.

A job that the scheduler still has is stopped first, if its cluster is configured.
"""

from collections.abc import Sequence
from contextlib import suppress

from django.db import transaction
from django.db.models import QuerySet

from jobs import auditing
from jobs.auditing import Outcome, Work, WorkKind
from jobs.background.sending import Task, enqueue_each
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.composer import audit_subjects, selectors
from jobs.composer.chains import prerequisites
from jobs.composer.child_jobs import stopping as child_stopping
from jobs.composer.files import directories
from jobs.composer.models import NOT_DELETED, Job, Prerequisite
from jobs.composer.runs import stopping
from jobs.pages import changes, non_utf8
from jobs.prepared_queries import Prepared
from scheduler.adapters.shared.states import WAITING
from scheduler.model.dependencies import After
from scheduler.model.errors import ClusterError, Conflict, NotFound, Refused
from scheduler.workspace.folder import Folder


def removable_folders(job: Job) -> list[Folder]:
    """Return the folders that deleting the job's files would remove."""
    return _removable(job, _made_folders(job))


def waiting_jobs(job: Job) -> list[tuple[Job, str]]:
    """Return the jobs that start after this one, each with what deleting it means for that job."""
    active = set(job.active_runs.values_list("pk", flat=True))

    def consequence(condition: Prerequisite) -> str:
        later = condition.job
        if not (later.is_active and later.current_run):
            return "will show that this job is gone, and is submitted only once you confirm that."
        for each in later.current_run.awaited if later.state in WAITING else ():
            if each.get("run") in active and each["after"] == After.SUCCESS:
                return "is in the queue, and can never start once this job is stopped."
            if each.get("run") in active:
                return "is in the queue, and may start as soon as this job is stopped."
        return "keeps its present run, and will then show that this job is gone."

    return [(each.job, consequence(each)) for each in prerequisites.conditions_on(job)]


def delete(job: Job, *, files: bool) -> None:
    if files:
        _made_folders(job)  # This refuses a cluster that cannot be used, before anything changes.
    with transaction.atomic():
        if stopping.runs_on_removed_clusters(
            selectors.lock(job)
        ):  # A run on a cluster that was removed can be neither stopped nor waited for.
            stopping.stop_following(job)
        has_begun = bool(_refuse_unless_idle(selectors.lock(job)).deletion)
        _mark_for_deletion([job], files)
    try:
        folders = _removable(job, _made_folders(job)) if files else []
        has_begun = True
        for folder in folders:
            _remove(job, folder)
    except ClusterError as problem:
        if not (has_begun and connections.is_transient(problem)):
            Job.objects.filter(pk=job.pk).update(deletion="")
            auditing.settle(
                Work(WorkKind.DELETION, job.pk),
                Outcome.FAILED if has_begun else Outcome.REFUSED,
                str(problem),
            )
        raise
    # A second request for the same deletion may have finished it, or failed and unmarked the job.
    with suppress(NotFound), transaction.atomic():
        job = _refuse_unless_idle(prerequisites.lock(job))
        prerequisites.conditions_on(job).update(earlier_name=job.name)
        auditing.settle(Work(WorkKind.DELETION, job.pk), Outcome.DONE)
        job.delete()
        changes.announce(changes.JOBS, user=job.owner_id)


@transaction.atomic
def stop_then_delete(job: Job, *, files: bool) -> None:
    stopping.stop_job(selectors.lock(job))
    delete_later([job], files=files)


def delete_later(jobs: Sequence[Job], *, files: bool) -> None:
    """Leave the deletions to workers. The caller must have locked the jobs."""
    if jobs:
        _mark_for_deletion(jobs, files)
    enqueue_each(Task.FINISH_DELETION, (job.pk for job in jobs))


def resume(cluster: Cluster) -> None:
    """Have a worker finish the deletion of each marked job on the cluster."""
    enqueue_each(Task.FINISH_DELETION, _marked(cluster.id))


@Prepared
def _marked(cluster_id: str) -> QuerySet[Job, int]:
    marked = Job.objects.filter(cluster=cluster_id, deletion__in=Job.Deletion.values)
    return marked.values_list("pk", flat=True)


def cancel_after_restore() -> None:
    """Unmark all jobs, because their owners may have kept them after the backup was made."""
    Job.objects.exclude(deletion="").update(
        deletion="",
        problem=f"{NOT_DELETED}\nJobdeck was restored from a backup meanwhile. "
        "Delete it again if you still want to.",
    )


def finish(job_id: int) -> None:
    """Delete a marked job if it has stopped, or unmark it if it cannot be stopped or deleted."""
    marked = Job.objects.filter(pk=job_id).exclude(deletion="")
    if (job := marked.first()) is None:
        return
    try:
        runs = list(job.unfinished_runs)
        if refusals := [run.stop_problem for run in runs if run.stop_problem]:
            raise Conflict(refusals[0])
        if refused := child_stopping.refused_stop(job):
            raise Conflict(refused.problem)
        if not runs:
            delete(job, files=job.deletion == Job.Deletion.FILES)
    except ClusterError as problem:
        if connections.is_transient(problem):
            return  # The next successful poll resumes the deletion.
        message = non_utf8.readable(f"{NOT_DELETED}\n{problem}")
        Job.objects.filter(pk=job_id).update(deletion="", problem=message)
        changes.announce(changes.JOBS, user=job.owner_id)
        auditing.settle(Work(WorkKind.DELETION, job_id), Outcome.REFUSED, str(problem))


def _mark_for_deletion(jobs: Sequence[Job], files: bool) -> None:
    """Mark the jobs, so that they cannot be submitted and their deletion survives a crash."""
    deletion = Job.Deletion.FILES if files else Job.Deletion.RECORD
    Job.objects.filter(pk__in=[job.pk for job in jobs]).update(deletion=deletion, problem="")
    subjects = [
        audit_subjects.of_pending_work(job, Work(WorkKind.DELETION, job.pk)) for job in jobs
    ]
    auditing.requested("Delete job", subjects, "With its files" if files else "")


def _refuse_unless_idle(job: Job) -> Job:
    if job.unfinished_runs.exists():
        raise Conflict("The job is still queued or running. Stop it first.")
    return job


def _made_folders(job: Job) -> list[Folder]:
    made = job.made_directories.all()
    return [connections.connect(each.cluster, job.owner).folder(each.path) for each in made]


def _removable(job: Job, made: list[Folder]) -> list[Folder]:
    folders = [
        folder
        for folder in made
        if directories.was_made_for(job, folder) or _renamed_for_deletion(job, folder).exists("")
    ]
    for folder in folders:
        directories.refuse_if_in_use(folder.root, job.owner, except_by=job)
    return folders


def _renamed_for_deletion(job: Job, folder: Folder) -> Folder:
    """Return the name that a job's directory has while it is being removed.

    The name still identifies the directory after the marker inside it has been deleted.
    """
    return Folder(folder.files, f"{folder.root}.deleting-{job.token.hex}")


def _remove(job: Job, folder: Folder) -> None:
    renamed = _renamed_for_deletion(job, folder)
    if not renamed.exists("") and directories.was_made_for(job, folder):
        try:
            folder.files.rename(folder.root, renamed.root)
        except Refused:  # A full disk may have no room for the new name.
            _remove_or_mark(job, folder)
    try:
        _remove_or_mark(job, renamed)
    except Refused:
        with suppress(ClusterError):
            folder.files.rename(renamed.root, folder.root)
        raise


def _remove_or_mark(job: Job, folder: Folder) -> None:
    try:
        while folder.exists(""):
            # A second request for the same deletion may have removed a file first.
            with suppress(NotFound):
                folder.files.remove(folder.root)
    except Refused:
        # The marker is written again, so that the next try can delete what is left.
        with suppress(ClusterError):
            if folder.exists(""):
                directories.write_marker(folder, job.token, mode=0o700)
        raise
