"""The directories that hold jobs."""

import secrets
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress

from django.conf import settings
from django.contrib.auth.models import User
from django.db import DatabaseError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.text import slugify

from jobs.clusters import connections, unfinished_writes
from jobs.clusters.connections import Connection
from jobs.composer.models import Job, JobForm, MadeDirectory
from jobs.composer.output.kept_names import RESULTS, original_of
from scheduler.errors import ClusterError, Conflict, NotFound
from scheduler.requests import PRIVATE_NAME
from scheduler.transports.files import FileInfo, Kind, draft_beside
from scheduler.workspace import copying
from scheduler.workspace.folder import Folder
from scheduler.workspace.links import adjust_links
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
    has_results = has_form and not job.script_path.startswith(f"{RESULTS}/")

    def is_result(path: str) -> bool:
        """It would pass for the copy's own."""
        return has_results and original_of(path.partition("/")[0]) == RESULTS

    def leave(path: str) -> bool:
        is_output = is_result(path) or is_log(f"{job.directory}/{original_of(path)}", patterns)
        return is_output and path != job.script_path

    return folder, [each for each in plan_copy(folder, leave) if not is_result(each.name)]


def plan_copy(source: Folder, leave: Callable[[str], bool] = lambda path: False) -> list[FileInfo]:
    return copying.plan_copy(source, settings.COPY_LIMIT_BYTES, leave)


@contextmanager
def make(
    connection: Connection,
    job: Job,
    source: Folder,
    entries: Sequence[FileInfo],
    written: Mapping[str, str] | None = None,
) -> Iterator[Folder]:
    """A new directory, marked as the job's and filled from `source` and `written`.

    The block is a transaction, in which the directory must be stored as a `MadeDirectory`. If that
    fails or this process dies first, the directory is removed.
    """
    label = f"{timezone.now():%Y-%m-%d}-{slugify(job.name)[:40] or 'job'}-{secrets.token_hex(3)}"
    folder = connection.folder(f"{connection.jobs_directory()}/{label}")
    written, cluster_id = written or {}, connection.cluster.id
    with unfinished_writes.recorded(job.owner.pk, cluster_id, folder.root, job.token) as forget:
        with new_copy(folder, source, entries, [job.script_path, *written]) as draft:
            for file_name, text in written.items():
                mode = 0o777 if text.startswith("#!") else 0o666
                draft.write(file_name, [text.encode(errors="surrogateescape")], mode=mode)
            mark(draft, job.token)
        try:
            with transaction.atomic():
                yield folder
                forget()
        except (ClusterError, DatabaseError):
            # A commit whose answer was lost may have happened, so the database is asked.
            with suppress(ClusterError, DatabaseError):
                if is_unused(folder, job.token):
                    folder.files.remove(folder.root)
            raise


@contextmanager
def new_copy(
    folder: Folder, source: Folder, entries: Sequence[FileInfo], scripts: Sequence[str] = ()
) -> Iterator[Folder]:
    """Make `folder` as a copy. The block completes a hidden draft, which then gets that name."""
    entries = adjust_links(
        source,
        entries,
        is_same_machine=source.files is folder.files,
        scripts=scripts,
        limit=settings.COPY_LIMIT_BYTES,
    )
    draft = Folder(folder.files, draft_beside(folder.root))
    with folder.record_draft(draft.root):
        try:
            folder.files.make_directory(draft.root)
            copying.copy(source, entries, draft)
            yield draft
            folder.files.rename(draft.root, folder.root)
        except ClusterError as problem:
            with suppress(ClusterError):
                folder.files.remove(draft.root)
            problem.args = (str(problem).replace(draft.root, folder.root),)  # which the user knows
            raise


def mark(folder: Folder, token: uuid.UUID) -> None:
    private = f"{folder.root}/{PRIVATE_NAME}"
    folder.files.make_directory(private, exist_ok=True, within=folder.root)
    folder.files.write(f"{folder.root}/{MARKER}", [token.hex.encode()])


def is_unused(folder: Folder, token: uuid.UUID) -> bool:
    """Whether `make` made the directory for a job that was not stored, and nobody has used it.

    A database that was restored from a backup can lack a job that has long had results.
    """
    is_stored = MadeDirectory.objects.filter(path=folder.root).exists()
    if is_stored or _jobs_in(folder.root).exists() or not _is_marked(folder, token):
        return False
    marked_at = folder.files.stat(f"{folder.root}/{MARKER}").modified  # it is written last
    with closing(folder.walk()) as walk:
        return all(entry.modified <= marked_at for entry in walk)


def refuse_if_in_use(path: str, user: User, except_by: Job | None = None) -> None:
    """A job can be run where it is in any directory, so another may depend on this one."""
    inside = _jobs_in(path)
    if other := (inside.exclude(pk=except_by.pk) if except_by else inside).first():
        whose = f"The job “{other.name}”" if other.owner == user else "Another user's job"
        raise Conflict(f"{whose} runs in {path}, so the files cannot be deleted.")


def was_made_for(job: Job, folder: Folder) -> bool:
    """Whether what is at that path now is still the directory that was made for the job."""
    return _is_marked(folder, job.token)


def _jobs_in(path: str) -> QuerySet[Job]:
    return Job.objects.filter(Q(directory=path) | Q(directory__startswith=f"{path}/"))


def _is_marked(folder: Folder, token: uuid.UUID) -> bool:
    try:
        if folder.files.stat(folder.root).kind is not Kind.DIRECTORY:
            return False
        marker = b"".join(folder.files.read(f"{folder.root}/{MARKER}", 0, 100))
    except NotFound:
        return False
    return marker == token.hex.encode()
