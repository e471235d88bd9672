"""Changing a job's name, script, options and cluster, and reading its script."""

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from jobs.clusters import connections
from jobs.composer import directories, queries
from jobs.composer.models import Job, stored_options
from jobs.pages import names
from scheduler.errors import Conflict, Refused
from scheduler.requests import JobOptions
from scheduler.transports.files import Kind
from scheduler.workspace.folder import is_within, normalize, renamed
from scheduler.workspace.text import Script, read_job_script


def update(job: Job, *, name: str, script: str, options: JobOptions, cluster_id: str) -> Job:
    """A run that is under way keeps what it was submitted with."""
    script = normalize(script)
    is_new = script not in ("", job.script)
    if is_new and directories.folder_of(job).stat(names.native(script)).kind is not Kind.FILE:
        raise Refused(f"{script} is not a file, so it cannot be the script.")
    if cluster_id != job.cluster:
        _move(job, cluster_id)
    Job.objects.filter(pk=job.pk).update(
        name=name, script=script, option_values=stored_options(options), updated_at=timezone.now()
    )
    return queries.get_job(job.owner, job.pk)


def _move(job: Job, cluster_id: str) -> None:
    """The old directory stays, as it holds the output of earlier runs."""
    target = connections.connect(cluster_id, job.owner)
    _refuse_move_if_active(job)
    if job.made_directories.filter(path=job.directory).exists():
        stays = is_within(job.directory, target.jobs_directory()) and directories.was_made_for(
            job, target.folder(job.directory)
        )
    else:
        stays = directories.folder_of(job).files is target.files
    directory = job.directory
    if not stays:
        source, entries = directories.plan_copy_without_logs(job)
        directory = directories.make(target, job.name, job.token, source, entries).root
        job.made_directories.create(cluster=cluster_id, path=directory)
    with transaction.atomic():
        _refuse_move_if_active(queries.lock(job))
        Job.objects.filter(pk=job.pk).update(cluster=cluster_id, directory=directory)
        if stays:
            job.made_directories.filter(cluster=job.cluster, path=directory).update(
                cluster=cluster_id
            )


def _refuse_move_if_active(job: Job) -> None:
    if job.is_active:
        raise Conflict("The job cannot change cluster while it is in a queue. Stop it first.")


def follow_rename(job: Job, path: str, new_path: str) -> None:
    if script := renamed(job.script_path, path, new_path):
        Job.objects.filter(pk=job.pk).update(script=names.portable(script))


def read_script(job: Job) -> Script:
    folder = directories.folder_of(job)
    try:
        if not job.script:
            raise Refused("This job has no script yet. Choose one in Job Options.")
        return read_job_script(folder, job.script_path, settings.EDITOR_LIMIT_BYTES)
    except Refused:
        directories.existing_folder_of(job)  # a missing directory is the better explanation
        raise
