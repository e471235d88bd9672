"""Previews what submitting a job would do, starts its checks, and applies their fixes."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from jobs.clusters.connecting import connections
from jobs.composer import selectors
from jobs.composer.checks import dry_run_cache
from jobs.composer.checks.dry_run_cache import DryRunPolicy
from jobs.composer.checks.job_checks import JobChecks
from jobs.composer.files import directories
from jobs.composer.jobs import editing
from jobs.composer.models import Job
from jobs.composer.options.script_conversion import ForeignScript
from jobs.pages import non_utf8
from scheduler.checks.findings import apply_edits
from scheduler.model.commands import Command
from scheduler.model.errors import ClusterError, Conflict, Refused
from scheduler.model.requests import ScriptReading
from scheduler.submit_once import submit_command
from scheduler.workspace.folder import expand_home
from scheduler.workspace.text_files import Script


@dataclass(frozen=True)
class Preview:
    """The script and the command that submitting the job now would use."""

    script: Script | None
    reading: ScriptReading
    command: str
    problem: str
    checks: JobChecks | None = None

    @property
    def foreign(self) -> ForeignScript | None:
        return self.checks.foreign if self.checks else None


def preview(job: Job, cluster_id: str = "") -> Preview:
    """Return what submitting the job now would do.

    Job Options passes the cluster that its form shows, and an unsaved job with the form's values.
    """
    connection = connections.connect(cluster_id or job.cluster, job.owner)
    try:
        script = editing.read_script(job)
    except ClusterError as problem:
        return Preview(None, ScriptReading(), "", non_utf8.readable(str(problem)))
    checks = JobChecks(
        job, connection, script, dry_run_cache.TYPING if cluster_id else dry_run_cache.PAGE
    )
    try:
        command = submit_command(connection.adapter, checks.submission, token="N")
    except ClusterError as problem:
        return Preview(script, checks.reading, "", non_utf8.readable(str(problem)), checks)
    return Preview(script, checks.reading, non_utf8.readable(str(command)), "", checks)


def check(
    job: Job, policy: DryRunPolicy, cluster_id: str = "", unsaved_text: str | None = None
) -> JobChecks:
    """Return the checks of the job's saved script, or of `unsaved_text` from the editor."""
    connection = connections.connect(cluster_id or job.cluster, job.owner)
    if unsaved_text is None:
        return JobChecks(job, connection, editing.read_script(job), policy)
    mended: tuple[str, ...] = ()
    with suppress(Refused):  # Saving will give the text the line ends that the file has.
        mended = editing.read_script(job).mended
    return JobChecks(job, connection, Script(unsaved_text.encode(), mended), policy)


def apply_fix(checks: JobChecks, fix_id: str) -> None:
    """Apply one fix, or raise `Conflict` if the checks no longer offer it."""
    job, fix = checks.job, checks.find_fix(fix_id)
    folder = directories.folder_of(job)
    if fix.set_option:
        with transaction.atomic():
            values = selectors.lock(job).option_values | dict([fix.set_option])
            Job.objects.filter(pk=job.pk).update(option_values=values, updated_at=timezone.now())
    elif fix.make_executable:
        program = posixpath.join(job.working_directory, fix.make_executable)
        _run(job, "chmod", "u+x", "--", folder.locate(posixpath.relpath(program, job.directory)))
    elif path := fix.make_directory:
        path = expand_home(folder.files, path) if path.startswith("~/") else path
        _run(job, "mkdir", "-p", "--", path)
    else:
        # The script is read again, because the checks may have taken seconds.
        script = editing.read_script(job)
        if fix.edits and script.data != checks.script.data:
            raise Conflict(f"{job.script} was changed elsewhere, so the fix was not made.")
        lines = script.data.decode(errors="surrogateescape").split("\n")
        folder.write(
            job.script_path, [apply_edits(lines, fix.edits).encode(errors="surrogateescape")]
        )


def _run(job: Job, *argv: str) -> None:
    """Run a fix's command in the job's working directory. It fails if that directory is gone."""
    transport = connections.connect(job.cluster, job.owner).transport
    # Only a fresh login has the user's umask. Without it, a new folder could be too open.
    reply = transport.run(Command(argv, directory=job.working_directory, fresh_login=True))
    if reply.exit_code:
        raise Refused(reply.complaint)
