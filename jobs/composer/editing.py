"""Changing a job's name, script, options and cluster, and seeing what that would do."""

from contextlib import suppress
from dataclasses import dataclass

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from jobs.clusters import connections
from jobs.composer import directories, queries
from jobs.composer.carrying import Misfit
from jobs.composer.checking import Checks
from jobs.composer.models import Job, stored_options
from jobs.pages import names
from scheduler.checks.findings import edited
from scheduler.commands import Command
from scheduler.errors import ClusterError, Conflict, Refused
from scheduler.requests import JobOptions, ScriptReading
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


@dataclass(frozen=True)
class Preview:
    """What submitting the job now would do."""

    script: Script | None
    reading: ScriptReading
    command: str
    problem: str
    checks: Checks | None = None

    @property
    def foreign(self) -> Misfit | None:
        return self.checks.foreign if self.checks else None


def preview(job: Job, cluster_id: str = "") -> Preview:
    connection = connections.connect(cluster_id or job.cluster, job.owner)
    try:
        script = read_script(job)
    except ClusterError as problem:
        return Preview(None, ScriptReading(), "", names.readable(str(problem)))
    checks = Checks(job, connection, script)
    try:
        command = connection.adapter.submit_command(checks.submission)
    except ClusterError as problem:
        return Preview(script, checks.reading, "", names.readable(str(problem)), checks)
    return Preview(script, checks.reading, names.readable(str(command)), "", checks)


def check(job: Job, cluster_id: str = "", unsaved_text: str | None = None) -> Checks:
    connection = connections.connect(cluster_id or job.cluster, job.owner)
    if unsaved_text is None:
        return Checks(job, connection, read_script(job))
    mended: tuple[str, ...] = ()
    with suppress(Refused):  # saving will give the text the file's line ends
        mended = read_script(job).mended
    return Checks(job, connection, Script(unsaved_text.encode(), mended))


def apply_fix(checks: Checks, fix_id: str) -> None:
    """Raises `Conflict` if the checks no longer offer it."""
    job, fix = checks.job, checks.fix_with(fix_id)
    folder = directories.folder_of(job)
    if fix.set_option:
        with transaction.atomic():
            values = queries.lock(job).option_values | dict([fix.set_option])
            Job.objects.filter(pk=job.pk).update(option_values=values, updated_at=timezone.now())
    elif fix.make_executable:
        command = Command(("chmod", "+x", "--", folder.locate(fix.make_executable)))
        reply = connections.connect(job.cluster, job.owner).transport.run(command)
        if reply.exit_code:
            raise Refused(reply.complaint)
    else:
        script = read_script(job)  # again, because the checks may have taken seconds
        if fix.edits and script.data != checks.script.data:
            raise Conflict(f"{job.script} was changed elsewhere, so the fix was not made.")
        lines = script.data.decode(errors="surrogateescape").split("\n")
        folder.write(job.script_path, [edited(lines, fix.edits).encode(errors="surrogateescape")])


def read_script(job: Job) -> Script:
    folder = directories.folder_of(job)
    try:
        if not job.script:
            raise Refused("This job has no script yet. Choose one in Job Options.")
        return read_job_script(folder, job.script_path, settings.EDITOR_LIMIT_BYTES)
    except Refused:
        directories.existing_folder_of(job)  # a missing directory is the better explanation
        raise
