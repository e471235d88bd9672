"""The folder for the inputs and results of a job whose directory is not its alone.

Such a directory is often a git repository, so the folder tells git to ignore all that is in it.
"""

import posixpath
import secrets

from django.utils.text import slugify

from jobs.clusters.connecting.connections import Connection
from jobs.composer.files.kept_names import RESULTS, original_of
from jobs.composer.models import Job, JobForm
from scheduler.model.commands import Command
from scheduler.model.errors import Refused
from scheduler.workspace.folder import is_within
from scheduler.workspace.mkdir_with_permissions import MKDIR_LIKE

PARENT = "jobdeck-files"
INPUTS = "inputs"  # A form's uploads go into this folder.

_MAKE = f"""{MKDIR_LIKE}
for folder in "${{1%/*}}" "$1"; do
    [ -d "$folder" ] || mkdir_like "$folder" . || [ -d "$folder" ] || exit
done
[ -s "$1/.gitignore" ] || echo '*' >"$1/.gitignore"
"""


def new_name(job_name: str) -> str:
    """Return a path for a new job's folder. It has no character that a shell would need quoted."""
    return f"{PARENT}/{slugify(job_name)[:40] or 'job'}-{secrets.token_hex(3)}"


def make(connection: Connection, directory: str, own_folder: str) -> None:
    """Make the folder unless it is there, no more open than the job's directory."""
    command = Command(("bash", "-c", _MAKE, "jobdeck", own_folder), directory=directory)
    if (reply := connection.transport.run(command)).exit_code:
        raise Refused(
            f"The folder for the job's inputs and results cannot be made in {directory}. "
            f"{reply.complaint}"
        )


def of_job(job: Job) -> str:
    """Return the job's own folder, or an empty string if the whole directory is the job's."""
    return JobForm.objects.filter(job=job).values_list("own_folder", flat=True).first() or ""


def results_in(own_folder: str) -> str:
    return posixpath.join(own_folder, RESULTS)


def inputs_in(own_folder: str) -> str:
    return posixpath.join(own_folder, INPUTS)


def holds_output(path: str, own_folder: str = "") -> bool:
    """Return whether the path is among the job's results, or in the folder of any other job."""
    if not (own_folder and is_within(path, own_folder)):
        return is_within(path, PARENT) and not (own_folder and path == PARENT)
    return original_of(path.removeprefix(f"{own_folder}/").partition("/")[0]) == RESULTS
