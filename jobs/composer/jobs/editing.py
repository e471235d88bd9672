"""Changes a job's name, script, options, cluster and conditions, and reads its script."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from jobs.clusters.connecting import connections
from jobs.composer import notifications
from jobs.composer.chains import prerequisites
from jobs.composer.chains.prerequisites import EarlierJob
from jobs.composer.files import directories
from jobs.composer.models import Job, stored_options
from jobs.composer.projects import grouping
from jobs.pages import changes, non_utf8
from scheduler.model.dependencies import After
from scheduler.model.errors import Conflict, Refused
from scheduler.transports.files import Kind
from scheduler.workspace.folder import Folder, is_within, normalize, renamed
from scheduler.workspace.text_files import Script, read_job_script


@dataclass(frozen=True, kw_only=True)
class Change:
    """The changes to make to a job. A field that is None, or an option left out, stays as it is."""

    name: str | None = None
    script: str | None = None
    cluster: str | None = None
    # The keys are the options' names in JobOptions.
    options: Mapping[str, Any] = field(default_factory=dict)
    starts_after: Sequence[tuple[After, EarlierJob]] | None = None
    notifies: bool | None = None
    is_archived: bool | None = None
    # With `changes_project`, a project of None takes the job out of its project.
    changes_project: bool = False
    project_id: int | None = None

    def applied_to(self, job: Job) -> Job:
        """Return an unsaved copy of the job with the new name, script and options."""
        changed = copy(job)
        if self.name is not None and self.name != job.name:
            changed.name, changed.is_named = self.name, True
        if self.script is not None:
            changed.script = self.script
        changed.option_values = stored_options(replace(job.options, **self.options))
        return changed


def update(job: Job, change: Change, check: Callable[[Job], None] = lambda job: None) -> None:
    """Apply all of a change or none of it.

    A run that is under way is not affected.

    `check` is called with the locked job, and may raise an error to refuse the change. Files are
    examined and copied before the lock is taken, so that a slow cluster never holds it.
    """
    if change.script is not None:
        change = replace(change, script=_checked_script(job, change.script))
    moves_to = "" if change.cluster in (None, job.cluster) else change.cluster
    copying = _copy_for_move(change.applied_to(job), moves_to) if moves_to else nullcontext()
    with copying as new_folder, transaction.atomic():
        present = prerequisites.lock(job)
        check(present)
        if change.cluster and _place_of(present) != _place_of(job):
            raise Conflict("The job has just been moved by another request. Try again.")
        changed = change.applied_to(present)
        if moves_to:
            _move(changed, moves_to, new_folder)
        _organise(changed, change)
        changed.updated_at = timezone.now()
        changed.save()
        changes.announce(changes.JOBS, user=job.owner_id)
        if change.starts_after is not None:
            prerequisites.set_prerequisites(changed, change.starts_after)
        if change.notifies is not None:
            notifications.watch_job(changed, change.notifies)


def why_not_archive(job: Job) -> str:
    return "The job is queued or running, so it stays in the list." if job.is_active else ""


def _organise(job: Job, change: Change) -> None:
    """Set the locked job's project, and whether it is archived."""
    if job.is_app_session and (change.changes_project or change.is_archived):
        raise Refused("An app's session is not in My Jobs, so it has no project or archive.")
    if change.changes_project:
        job.project = grouping.get(job.owner, change.project_id) if change.project_id else None
    if change.is_archived and (reason := why_not_archive(job)):
        raise Conflict(reason)
    if change.is_archived is not None:
        job.is_archived = change.is_archived


def _checked_script(job: Job, typed: str) -> str:
    script = normalize(typed)
    is_new = script not in ("", job.script)
    if is_new and directories.folder_of(job).stat(non_utf8.native(script)).kind is not Kind.FILE:
        raise Refused(f"{script} is not a file, so it cannot be the script.")
    return script


def _place_of(job: Job) -> tuple[str, str]:
    return job.cluster, job.directory


def _copy_for_move(job: Job, cluster_id: str) -> AbstractContextManager[Folder | None]:
    """Copy the job's files to the new cluster, unless that cluster sees the same directory."""
    target = connections.connect(cluster_id, job.owner)
    _refuse_move_if_busy(job)
    if job.made_directories.filter(path=job.directory).exists():
        stays = is_within(job.directory, target.jobs_directory()) and directories.was_made_for(
            job, target.folder(job.directory)
        )
    else:
        stays = directories.folder_of(job).files is target.files
    if stays:
        return nullcontext()
    source, entries = directories.plan_copy_without_logs(job)
    return directories.make_job_directory(target, job, source, entries)


def _move(job: Job, cluster_id: str, new_folder: Folder | None) -> None:
    """Point the job at its new cluster.

    The old directory is kept, because it holds the output of earlier runs.
    """
    _refuse_move_if_busy(job)
    if new_folder:
        job.directory = new_folder.root
        job.made_directories.create(cluster=cluster_id, path=job.directory)
    else:
        shared = job.made_directories.filter(cluster=job.cluster, path=job.directory)
        shared.update(cluster=cluster_id)
    job.cluster = cluster_id


def _refuse_move_if_busy(job: Job) -> None:
    if job.is_active:
        raise Conflict("The job cannot change cluster while it is in a queue. Stop it first.")
    if job.deletion:
        raise Conflict("The job is being deleted, so it cannot change cluster.")


def follow_rename(job: Job, path: str, new_path: str) -> None:
    """Update the job's script path after the script, or a folder above it, was renamed."""
    if script := renamed(job.script_path, path, new_path):
        Job.objects.filter(pk=job.pk, script=job.script).update(script=non_utf8.portable(script))


def read_script(job: Job) -> Script:
    folder = directories.folder_of(job)
    try:
        if not job.script:
            raise Refused("This job has no script yet. Choose one in Job Options.")
        return read_job_script(folder, job.script_path, settings.EDITOR_LIMIT_BYTES)
    except Refused:
        # If the whole directory is missing, that is the more helpful error.
        directories.existing_folder_of(job)
        raise
