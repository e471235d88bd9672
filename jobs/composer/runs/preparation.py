"""Prepares a run for submission: its script, options and values, and the earlier output."""

import posixpath
import uuid
from contextlib import suppress

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from jobs.clusters.connecting.connections import Connection
from jobs.clusters.users import identities
from jobs.composer.arrays import job_tasks
from jobs.composer.chains import dependencies
from jobs.composer.job_templates import script_values
from jobs.composer.models import Run, RunValues, stored_options
from jobs.composer.options.defaults import with_defaults
from jobs.composer.output import preservation
from jobs.composer.output.preservation import PreservedOutput
from jobs.composer.parameters import script_block
from jobs.composer.runs.run_states import lock_job_of, unprepared
from jobs.pages import non_utf8
from scheduler.model.errors import NotFound, Refused
from scheduler.submit_once import marker_name, reserve_submission
from scheduler.workspace import git_status
from scheduler.workspace.folder import Folder, normalize
from scheduler.workspace.text_files import Script, read_job_script


def prepare(run: Run, connection: Connection) -> PreservedOutput | None:
    """Store exactly what the run will submit, reserve its ticket, and rename earlier output.

    Returns None if the user has stopped the run, or another worker prepared it first.
    """
    folder = connection.folder(run.directory)
    if not folder.exists(""):
        raise NotFound(f"The job's directory, {run.directory}, no longer exists.")
    script = read_job_script(folder, run.script_path, settings.EDITOR_LIMIT_BYTES)
    scripts = {run.script_path: script}
    # An HTCondor submit file only names the script, which may also have Windows line ends to mend.
    reading = connection.adapter.read_script(script.text)
    if program := reading.program:
        if run.starts_beside_script:
            program = posixpath.join(posixpath.dirname(run.script_path), program)
        with suppress(Refused):  # The program may be a binary, or lie outside the job's directory.
            named = read_job_script(folder, normalize(program), settings.EDITOR_LIMIT_BYTES)
            if named.text.startswith("#!"):
                scripts[normalize(program)] = named
    program_text = [*scripts.values()][-1].text
    if missing := script_values.missing_files(run.job, folder, program_text):
        more = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise NotFound(f"The job lacks its input {missing[0]}{more}. Choose it again in Values.")
    # Each preparation has its own token, so that a worker that is overtaken here leaves no usable
    # ticket.
    run.token = uuid.uuid4()
    notices = []
    if script.mended and git_status.is_tracked(
        connection.transport.run, folder.root, run.script_path
    ):
        notices.append(_use_mended_copy(run, scripts.pop(run.script_path)))
    notices += [_mend(folder, path, each) for path, each in scripts.items() if each.mended]
    run.notice = non_utf8.readable(" ".join(notices))
    run.script_text = script.text
    run.account_name = identities.of(run.job.owner, connection.cluster).name
    options = with_defaults(run.options, reading, run.job.owner, connection.cluster)
    run.option_values = stored_options(options)
    run.dependency_values = [[each.after, each.id] for each in dependencies.dependencies_of(run)]
    command = connection.adapter.submit_command(run.as_submission(script.text))
    reserve_submission(connection.adapter, run.as_submission(script.text), run.token.hex)
    if run.script_copy:
        place = f"{run.working_directory}/{non_utf8.native(run.script_copy)}"
        connection.files.make_directory(posixpath.dirname(place), within=run.working_directory)
        connection.files.write(place, [script.data], mode=0o700)
    values = _values_in(program_text, run)
    preserved = preservation.preserve_earlier_output(run, values, connection)
    with transaction.atomic():
        lock_job_of(run)
        is_wanted = unprepared(run.pk).update(
            attempted_at=timezone.now(),
            token=run.token,
            account_name=run.account_name,
            script_text=run.script_text,
            script_copy=run.script_copy,
            option_values=run.option_values,
            dependency_values=run.dependency_values,
            command=non_utf8.readable(str(command)),
            notice=run.notice,
        )
        if not is_wanted:
            return None
        preserved.record.save()
        for text in filter(None, [run.notice, preserved.notice]):
            run.events.create(text=text)
        if values:
            values.save()
            job_tasks.update_job_state(run.job_id)
    return preserved


def _values_in(script: str, run: Run) -> RunValues | None:
    if not script_block.block_in(script):
        return None
    tasks = [[number, [*each.items()]] for number, each in script_block.tasks_in(script).items()]
    return RunValues(run=run, tasks=tasks, shared=[*script_block.shared_in(script).items()])


def _use_mended_copy(run: Run, script: Script) -> str:
    """Have a copy submitted, because mending a file that git tracks would change the repository."""
    run.script_copy = f"{marker_name(run.token.hex)}/script/{posixpath.basename(run.script)}"
    return (
        f"{run.script_path} has {' and '.join(script.mended)}, which a Unix shell cannot read. "
        "It is in git, so Jobdeck left it as it is and submitted a mended copy."
    )


def _mend(folder: Folder, path: str, script: Script) -> str:
    faults = " and ".join(script.mended)
    try:
        folder.write(path, [script.data])
    except Refused as problem:
        raise Refused(f"{path} has {faults}, and could not be mended. {problem}") from None
    return f"{path} had {faults}, which a Unix shell cannot read. Jobdeck mended the file."
