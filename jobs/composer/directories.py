"""The directories that hold jobs."""

import secrets
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone
from django.utils.text import slugify

from jobs.clusters import connections
from jobs.clusters.connections import Connection
from jobs.composer.models import Job, JobForm
from scheduler.errors import ClusterError, Conflict, NotFound
from scheduler.requests import PRIVATE_NAME
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace import copying
from scheduler.workspace.folder import Folder
from scheduler.workspace.logs import is_log

MARKER = f"{PRIVATE_NAME}/job"


def folder_of(job: Job) -> Folder:
    return connections.connect(job.cluster, job.owner).folder(job.directory)


def existing_folder_of(job: Job) -> Folder:
    folder = folder_of(job)
    if not folder.exists(""):
        raise NotFound(
            f"This job's directory, {job.directory}, no longer exists. "
            "Put it back, or delete the job."
        )
    return folder


def plan_copy_without_logs(job: Job) -> tuple[Folder, list[FileInfo]]:
    folder = existing_folder_of(job)
    runs = job.runs.filter(directory=job.directory).only("log_pattern_values", "job")
    patterns = {each for run in runs for each in run.log_patterns}
    has_form = JobForm.objects.filter(job=job).exists()
    has_results = has_form and not job.script_path.startswith("results/")

    def is_result(path: str) -> bool:
        """It would pass for the copy's own."""
        return has_results and path.partition("/")[0] == "results"

    def leave(path: str) -> bool:
        is_output = is_result(path) or is_log(f"{job.directory}/{path}", patterns)
        return is_output and path != job.script_path

    return folder, [each for each in plan_copy(folder, leave) if not is_result(each.name)]


def plan_copy(source: Folder, leave: Callable[[str], bool] = lambda path: False) -> list[FileInfo]:
    return copying.plan_copy(source, settings.COPY_LIMIT_BYTES, leave)


def make(
    connection: Connection,
    name: str,
    token: uuid.UUID,
    source: Folder,
    entries: Sequence[FileInfo],
    written: Mapping[str, str] | None = None,
) -> Folder:
    """A new directory for a job, marked as that job's and filled from `source` and `written`."""
    label = f"{timezone.now():%Y-%m-%d}-{slugify(name)[:40] or 'job'}-{secrets.token_hex(3)}"
    folder = connection.folder(f"{connection.jobs_directory()}/{label}")
    with new_copy(folder, source, entries):
        for file_name, text in (written or {}).items():
            mode = 0o777 if text.startswith("#!") else 0o666
            folder.write(file_name, [text.encode(errors="surrogateescape")], mode=mode)
        mark(folder, token)
    return folder


@contextmanager
def new_copy(folder: Folder, source: Folder, entries: Sequence[FileInfo]) -> Iterator[None]:
    """Make `folder` as a copy. Nothing is left of it if that fails, or what follows does."""
    folder.files.make_directory(folder.root)
    try:
        copying.copy(source, entries, folder)
        yield
    except ClusterError:
        with suppress(ClusterError):
            folder.files.remove(folder.root)
        raise


def mark(folder: Folder, token: uuid.UUID) -> None:
    folder.files.make_directory(f"{folder.root}/{PRIVATE_NAME}", exist_ok=True)
    folder.files.write(f"{folder.root}/{MARKER}", [token.hex.encode()])


def refuse_if_in_use(path: str, user: User, except_by: Job | None = None) -> None:
    """A job can be run where it is in any directory, so another may depend on this one."""
    inside = Job.objects.filter(Q(directory=path) | Q(directory__startswith=f"{path}/"))
    if other := (inside.exclude(pk=except_by.pk) if except_by else inside).first():
        whose = f"The job “{other.name}”" if other.owner == user else "Another user's job"
        raise Conflict(f"{whose} runs in {path}, so the files cannot be deleted.")


def was_made_for(job: Job, folder: Folder) -> bool:
    """Whether what is at that path now is still the directory that was made for the job."""
    try:
        if folder.files.stat(folder.root).kind is not Kind.DIRECTORY:
            return False
        marker = b"".join(folder.files.read(f"{folder.root}/{MARKER}", 0, 100))
    except NotFound:
        return False
    return marker == job.token.hex.encode()
