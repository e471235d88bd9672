"""Finds the script and logs of any queue entry of the user's, and makes a job from them."""

import posixpath
from contextlib import suppress
from dataclasses import replace

from django.conf import settings

from jobs.active.access.viewer import Viewer
from jobs.active.models import QueueEntry
from jobs.active.queries import topics
from jobs.active.queries.query_requests import Answer
from jobs.clusters.connecting import connections
from jobs.composer import selectors
from jobs.composer.models import Job, stored_options
from jobs.composer.output.job_logs import JobLogs
from jobs.pages import non_utf8
from scheduler.adapters.shared.names import plain_name
from scheduler.model.errors import Conflict, NotFound, Refused
from scheduler.model.reports import Origin
from scheduler.transports.files import Files
from scheduler.workspace.folder import Folder, is_within
from scheduler.workspace.text_files import read_job_script


def origin_of(entry: QueueEntry, viewer: Viewer) -> Answer[Origin]:
    """Return the script, directory, options and logs that the entry was submitted with.

    A run has these itself. The scheduler is asked about a job from a shell, and about a task,
    because only it knows which of an array's logs belong to that task.
    """
    run = selectors.run_of_entry(viewer.user, entry.key)
    if run and not entry.batch_id:
        return Answer(
            Origin(
                directory=run.working_directory,
                script=posixpath.join(run.directory, run.script_path),
                script_text=run.script_text,
                logs=tuple(run.log_patterns),
                options=run.options,
            )
        )
    if not entry.is_batch:
        return topics.ask_about_job(entry, topics.ORIGIN, viewer)
    if (task := entry.tasks.order_by("-is_active", "task_number").first()) is None:
        return Answer(None, problem="None of its tasks has been listed.")
    answer = topics.ask_about_job(task, topics.ORIGIN, viewer)
    return replace(answer, value=answer.value and replace(answer.value, logs=()))


def script_of(origin: Origin, files: Files) -> str:
    """Return the script as it was submitted if that was kept, or else the file as it is now."""
    if origin.script_text:
        return origin.script_text
    if not origin.script:
        raise NotFound("The scheduler has kept neither the script nor its name.")
    return _read(files, origin.script)


def logs_of(entry: QueueEntry, origin: Origin, viewer: Viewer) -> JobLogs:
    files = connections.connect(entry.cluster, viewer.user).files
    run = selectors.run_of_entry(viewer.user, entry.key)
    return JobLogs(files, origin.logs, entry if entry.batch_id else run or entry, run)


def adopt(entry: QueueEntry, viewer: Viewer, name: str = "") -> Job:
    """Create a draft job from a queue entry.

    The job runs in the entry's directory, because its script relies on the files there.
    """
    answer = origin_of(entry, viewer)
    if (origin := answer.value) is None:
        raise Conflict(
            "The scheduler is being asked about the job. Try again in a second."
            if answer.is_pending
            else answer.problem
        )
    connection = connections.connect(entry.cluster, viewer.user)
    if not (directory := origin.directory or entry.directory):
        raise NotFound("The scheduler does not say in which directory the job ran.")
    folder = connection.folder(directory)
    folder.stat("")
    script = _script_in(folder, origin, plain_name(f"{entry.name}-{entry.number}", 100))
    return Job.objects.create(
        owner=viewer.user,
        name=name or entry.name.strip()[:200] or f"Job {entry.submission_id}",
        is_named=True,
        cluster=entry.cluster,
        directory=directory,
        script=non_utf8.portable(script),
        adopted_key=entry.key,
        option_values=stored_options(origin.options),
    )


def _script_in(folder: Folder, origin: Origin, stem: str) -> str:
    """Return the name of the submitted script in the folder, and save it there if it is missing.

    Saving never replaces a file.
    """
    if origin.script and is_within(origin.script, folder.root):
        with suppress(Refused):
            _read(folder.files, origin.script)
            return posixpath.relpath(origin.script, folder.root)
    text = script_of(origin, folder.files)
    name = stem + (posixpath.splitext(origin.script)[1] or ".sh")
    if not folder.exists(name):
        # The scheduler showed the script to its owner alone, and others may read this directory.
        folder.write(name, [text.encode()], mode=0o700)
    elif _read(folder.files, f"{folder.root}/{name}") != text:
        raise Conflict(f"The script would be saved as {name}, but there is another such file.")
    return name


def _read(files: Files, path: str) -> str:
    directory, name = posixpath.split(path)
    return read_job_script(Folder(files, directory), name, settings.EDITOR_LIMIT_BYTES).text
