"""Works out the script that a run submits, which is the job's own or a copy that Jobdeck writes.

The script of a job with a folder of its own is never changed, nor is one that git tracks. If it
needs a form's values, or has Windows line ends, the scheduler gets a copy from `.jobdeck/`.
"""

import hashlib
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from django.conf import settings

from jobs.clusters.connecting.connections import Connection
from jobs.composer.files import own_folders
from jobs.composer.job_templates import project_manifests
from jobs.composer.job_templates.script_values import ShellScript
from jobs.composer.models import Job, Recipe, Run
from scheduler.model.errors import NotFound, Refused
from scheduler.model.requests import PRIVATE_NAME
from scheduler.workspace import git_status
from scheduler.workspace.folder import Folder, normalize
from scheduler.workspace.text_files import WINDOWS_LINE_ENDS, Script, read_job_script

_EXECUTABLE = re.compile(rb"(?im)^[ \t]*executable[ \t]*=(.*)$")


@dataclass(frozen=True)
class SubmittedScript:
    text: str
    # This is the text of the shell script, which for an HTCondor submit file is its executable.
    program_text: str
    notice: str = ""
    # The paths below begin at the run's working directory. `path` is empty if no copy is needed.
    path: str = ""
    copies: dict[str, bytes] = field(default_factory=dict)

    def write(self, run: Run, connection: Connection) -> None:
        """Write the copies. Call this once the run's ticket is reserved, which makes `.jobdeck`."""
        private = f"{run.working_directory}/{PRIVATE_NAME}"
        for path, data in self.copies.items():
            place = f"{run.working_directory}/{path}"
            parent = posixpath.dirname(place)
            connection.files.make_directory(parent, exist_ok=True, within=private, mode=0o700)
            connection.files.write(place, [data], mode=0o700)


def for_run(run: Run, connection: Connection) -> SubmittedScript:
    """Return what the run submits, after mending the job's script if that may be changed.

    The run's options follow any change to the manifest that the job's form comes from.
    """
    job, folder = run.job, connection.folder(run.directory)
    if not folder.exists(""):
        raise NotFound(f"The job's directory, {run.directory}, no longer exists.")
    if run.is_dag:
        return _of_dag(run, folder)
    scripts = _read_scripts(run, folder, connection)
    program_path, program = [*scripts.items()][-1]
    faulty = {path: each for path, each in scripts.items() if each.mended}
    own_folder = own_folders.of_job(job)
    is_tracked = partial(git_status.is_tracked, connection.transport.run, folder.root)
    if not own_folder and not any(map(is_tracked, faulty)):
        notice = " ".join(_mend(folder, path, each) for path, each in faulty.items())
        return SubmittedScript(scripts[run.script_path].text, program.text, notice)

    data = program.data
    if own_folder:
        data = _with_values(run, program_path, program)
        own_folders.make(connection, run.directory, own_folder)
    path = copy_path(job, program_path, data)
    copies, program_text = {path: data}, data.decode(errors="replace")
    if program_path != run.script_path:
        data = _with_executable(scripts[run.script_path].data, path)
        path = copy_path(job, run.script_path, data)
        copies[path] = data
    notice = " ".join(
        f"{name} has {' and '.join(each.mended)}, which a Unix shell cannot read. "
        "Jobdeck submitted a mended copy, and left the file as it is."
        for name, each in faulty.items()
    )
    return SubmittedScript(data.decode(errors="replace"), program_text, notice, path, copies)


def copy_path(job: Job, path: str, data: bytes) -> str:
    """Return the path for a copy of a script.

    It follows from the content, so that a run never changes what an earlier one has yet to read.
    """
    digest = hashlib.sha256(job.token.bytes + data).hexdigest()[:16]
    return f"{PRIVATE_NAME}/script-{digest}/{posixpath.basename(path)}"


def _of_dag(run: Run, folder: Folder) -> SubmittedScript:
    """Return a DAG file as it is. DAGMan names its rescue files after it, so no copy would do."""
    script = read_job_script(folder, run.script_path, settings.EDITOR_LIMIT_BYTES)
    if faults := [each for each in script.mended if each != WINDOWS_LINE_ENDS]:
        raise Refused(
            f"{run.script_path} has {' and '.join(faults)}, which DAGMan cannot read. "
            "Press “Mend it now” under “Will it run?”, and submit again."
        )
    return SubmittedScript(script.text, script.text)


def _read_scripts(recipe: Recipe, folder: Folder, connection: Connection) -> dict[str, Script]:
    """Return the script by its path, followed by the shell script that it names, if any."""
    script = read_job_script(folder, recipe.script_path, settings.EDITOR_LIMIT_BYTES)
    scripts = {recipe.script_path: script}
    if program := connection.adapter.read_script(script.text).program:
        if recipe.starts_beside_script:
            program = posixpath.join(posixpath.dirname(recipe.script_path), program)
        with suppress(Refused):  # The program may be a binary, or lie outside the job's directory.
            named = read_job_script(folder, normalize(program), settings.EDITOR_LIMIT_BYTES)
            if named.text.startswith("#!"):
                scripts[normalize(program)] = named
    return scripts


def _with_values(run: Run, path: str, program: Script) -> bytes:
    form = project_manifests.current_form(run.job, preparing=run)
    text = program.data.decode(errors="surrogateescape")
    filled = project_manifests.with_values(run.job, form, ShellScript(path, text, form.is_array))
    return filled.encode(errors="surrogateescape")


def _with_executable(submit_file: bytes, path: str) -> bytes:
    """Return an HTCondor submit file in which `path` takes the place of its first executable."""
    named = [each.strip() for each in _EXECUTABLE.findall(submit_file)]
    line = f"executable = {path}".encode(errors="surrogateescape")
    return _EXECUTABLE.sub(lambda old: line if old[1].strip() == named[0] else old[0], submit_file)


def _mend(folder: Folder, path: str, script: Script) -> str:
    faults = " and ".join(script.mended)
    try:
        folder.write(path, [script.data])
    except Refused as problem:
        raise Refused(f"{path} has {faults}, and could not be mended. {problem}") from None
    return f"{path} had {faults}, which a Unix shell cannot read. Jobdeck mended the file."
