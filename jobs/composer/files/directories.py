"""Makes, copies and recognises the directories that hold jobs and templates."""

import posixpath
import secrets
import stat
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from django.conf import settings
from django.contrib.auth.models import User
from django.db import DatabaseError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.text import slugify

from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections, unfinished_writes
from jobs.clusters.connecting.connections import Connection
from jobs.composer.files import own_folders
from jobs.composer.files.kept_names import RESULTS, original_of
from jobs.composer.models import ChildJob, Job, JobForm, MadeDirectory
from scheduler.adapters.capabilities import Dags
from scheduler.model.errors import ClusterError, Conflict, NotFound, Refused
from scheduler.model.requests import PRIVATE_NAME
from scheduler.model.states import QUEUE_STATES
from scheduler.transports.files import FileInfo, Kind, draft_beside
from scheduler.transports.permissions import PRIVATE
from scheduler.workspace import copy_permissions, copying
from scheduler.workspace.copy_links import adjust_links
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
    return folder, plan_copy(folder, output_filter(job))


def output_filter(job: Job) -> Callable[[FileInfo], bool]:
    """Return a function that recognises the job's logs and results, which no copy includes."""
    runs = job.runs.filter(directory=job.directory).only("log_pattern_values", "job")
    patterns = {each for run in runs for each in run.log_patterns}
    form = JobForm.objects.filter(job=job).first()
    own_folder = form.own_folder if form else ""
    has_results = form and not own_folder and not job.script_path.startswith(f"{RESULTS}/")
    cluster = registry.find(job.cluster) if job.is_dag else None
    dags = cluster.adapter_class.implementation(Dags) if cluster else None

    def is_output(entry: FileInfo) -> bool:
        path = entry.name
        if has_results and original_of(path.partition("/")[0]) == RESULTS:
            return True  # Copied results would be mistaken for those of the copy.
        if own_folders.holds_output(path, own_folder):
            return True
        is_file = entry.kind is Kind.FILE and path != job.script_path
        if dags and is_file and (dags.is_left_by_a_run(path) or original_of(path) != path):
            return True  # A copy must not continue from this job's rescue file.
        return is_file and is_log(f"{job.directory}/{original_of(path)}", patterns)

    return is_output


def plan_copy(
    source: Folder, leave: Callable[[FileInfo], bool] = lambda entry: False
) -> list[FileInfo]:
    return copying.plan_copy(source, settings.COPY_LIMIT_BYTES, leave)


def new_path(parent: str, name: str) -> str:
    """Return a path for the directory of a new job with this name."""
    label = f"{timezone.now():%Y-%m-%d}-{slugify(name)[:40] or 'job'}-{secrets.token_hex(3)}"
    return f"{parent}/{label}"


@contextmanager
def make_job_directory(
    connection: Connection,
    job: Job,
    source: Folder,
    entries: Sequence[FileInfo],
    written: Mapping[str, str] | None = None,
    *,
    ignore_parents: bool = False,
) -> Iterator[Folder]:
    """Make a directory for the job, filled from `source` and `written` and marked as the job's.

    It is made in the jobs directory. An app's session has chosen its path already.

    The `with` block is a transaction, in which the caller must store the directory as a
    `MadeDirectory`. If that fails, or this process dies first, the directory is removed.
    """
    unstored = unstored_job_directory(
        connection, job, source, entries, written, ignore_parents=ignore_parents
    )
    with unstored as (folder, forget), transaction.atomic():
        yield folder
        forget()


class UnstoredDirectory(NamedTuple):
    folder: Folder
    forget: Callable[[], object]  # This must be called in the transaction that stores the folder.


@contextmanager
def unstored_job_directory(
    connection: Connection,
    job: Job,
    source: Folder,
    entries: Sequence[FileInfo],
    written: Mapping[str, str] | None = None,
    *,
    ignore_parents: bool = False,
) -> Iterator[UnstoredDirectory]:
    """Do what `make_job_directory` does, but leave the transaction to the caller.

    Several directories can then be copied first, and stored together afterwards.
    """
    is_chosen = job.is_app_session and job.pk is None
    folder = connection.folder(
        job.directory if is_chosen else new_path(connection.jobs_directory(), job.name)
    )
    cluster_id = connection.cluster.id
    with unfinished_writes.recorded(job.owner.pk, cluster_id, folder.root, job.token) as forget:
        with new_copy(
            folder, source, entries, job.script_path, written, ignore_parents=ignore_parents
        ) as copy:
            if job.is_app_session:
                copy.mode &= 0o700  # It will hold the way into the app.
            write_marker(copy.draft, job.token, copy.mode)
        with _removed_on_failure(folder, job):
            yield UnstoredDirectory(folder, forget)


@contextmanager
def make_filled_directory(
    connection: Connection, job: Job, fill: Callable[[Folder], None]
) -> Iterator[Folder]:
    """Do as `make_job_directory` does, with a private directory whose files `fill` writes."""
    folder = connection.folder(new_path(connection.jobs_directory(), job.name))
    files, cluster_id = folder.files, connection.cluster.id
    draft = Folder(files, draft_beside(folder.root))
    with unfinished_writes.recorded(job.owner.pk, cluster_id, folder.root, job.token) as forget:
        with folder.record_draft(draft.root):
            try:
                files.make_directory(draft.root, mode=0o700)
                fill(draft)
                write_marker(draft, job.token, 0o700)
                files.rename(draft.root, folder.root)
            except ClusterError:
                with suppress(ClusterError):
                    files.remove(draft.root)
                raise
        with _removed_on_failure(folder, job), transaction.atomic():
            yield folder
            forget()


@contextmanager
def _removed_on_failure(folder: Folder, job: Job) -> Iterator[None]:
    """Remove a new directory if the block, which is to store it, fails."""
    try:
        yield
    except (ClusterError, DatabaseError):
        # The commit may have happened even though its reply was lost, so the database is asked
        # before the directory is removed.
        with suppress(ClusterError, DatabaseError):
            if is_unused(folder, job.token):
                folder.files.remove(folder.root)
        raise


@dataclass
class DraftCopy:
    draft: Folder
    mode: int  # The directory gets this mode once it is complete.


@contextmanager
def new_copy(
    folder: Folder,
    source: Folder,
    entries: Sequence[FileInfo],
    script: str = "",
    written: Mapping[str, str] | None = None,
    *,
    ignore_parents: bool = False,
    more_scripts: Sequence[str] = (),
) -> Iterator[DraftCopy]:
    """Make `folder` as a copy of the entries in `source`.

    The `with` block completes a private draft, which is then renamed to `folder`.

    `written` maps file names to texts that replace the source's files. Nothing becomes more open
    than it was. The permissions of the directories above `source` count too, unless
    `ignore_parents` is set.
    """
    files, written = folder.files, written or {}
    is_same_machine = source.files is files
    entries = adjust_links(
        source,
        entries,
        is_same_machine=is_same_machine,
        scripts=[script, *more_scripts, *written],
        limit=settings.COPY_LIMIT_BYTES,
    )
    entries = [entry for entry in entries if entry.name not in written]
    entries += [entry for name in written if (entry := _replaced_file(source, name))]
    draft = Folder(files, draft_beside(folder.root))
    with folder.record_draft(draft.root):
        try:
            files.make_directory(draft.root, mode=0o700)
            made = files.permissions([draft.root]).get(draft.root, PRIVATE)
            usual = copy_permissions.of_new_directory(made, made.group, files.umask())
            limits = copy_permissions.limits(
                source,
                entries,
                copy_permissions.audience_of(usual)
                if is_same_machine
                else copy_permissions.UNKNOWN_AUDIENCE,
                target=posixpath.dirname(draft.real_root) if is_same_machine else "/",
                ignore_parents=ignore_parents,
            )
            _fill(draft, source, limits.entries, written)
            copy = DraftCopy(draft, usual.mode & limits.top)
            yield copy
            files.set_mode(draft.root, copy.mode | made.mode & stat.S_ISGID)
            files.rename(draft.root, folder.root)
        except ClusterError as problem:
            with suppress(ClusterError):
                files.remove(draft.root)
            # The message should name the folder that the user knows, and not the draft.
            problem.args = (str(problem).replace(draft.root, folder.root),)
            raise


def _replaced_file(source: Folder, name: str) -> FileInfo | None:
    """Describe the source's file that a written file replaces and takes its mode from."""
    try:
        place, info = source.follow(name)
    except Refused:
        return None
    is_link = place != posixpath.join(source.root, name)
    return replace(info, name=name, link_target=place if is_link else "")


def _fill(
    draft: Folder, source: Folder, entries: Sequence[FileInfo], written: Mapping[str, str]
) -> None:
    copying.copy(source, [entry for entry in entries if entry.name not in written], draft)
    mode_of = {entry.name: entry.mode & 0o777 for entry in entries}
    for name, text in written.items():
        mode = mode_of.get(name, 0o644) | (0o700 if text.startswith("#!") else 0o600)
        draft.write(name, [text.encode(errors="surrogateescape")], mode=mode)


def write_marker(folder: Folder, token: uuid.UUID, mode: int) -> None:
    """Write the marker which shows that Jobdeck made the directory for the job with this token.

    `mode` is the directory's mode. `.jobdeck/` gets it too, because whoever can write to the
    directory may also submit from it.
    """
    private = f"{folder.root}/{PRIVATE_NAME}"
    folder.files.make_directory(private, exist_ok=True, within=folder.root, mode=mode)
    folder.files.write(f"{private}/.gitignore", [b"*\n"], mode=mode & 0o644)
    folder.files.write(f"{folder.root}/{MARKER}", [token.hex.encode()], mode=mode & 0o644)


def is_unused(folder: Folder, token: uuid.UUID) -> bool:
    """Return whether the directory was made for a job that was never stored, and is untouched.

    The files' times are checked too, because a database that was restored from a backup can lack a
    job that has long had results.
    """
    is_stored = MadeDirectory.objects.filter(path=folder.root).exists()
    if is_stored or _jobs_in(folder.root).exists() or not _is_marked(folder, token):
        return False
    # The marker is the last file that is written.
    marked_at = folder.files.stat(f"{folder.root}/{MARKER}").modified
    with closing(folder.walk()) as walk:
        return all(entry.modified <= marked_at for entry in walk)


def refuse_if_in_use(path: str, user: User, except_by: Job | None = None) -> None:
    """Refuse to delete a directory in which another job runs.

    A job can be run in place in any directory, including that of another job or of a template. A
    job that has ended and is being deleted no longer counts.
    """
    others = (each for each in _jobs_in(path).order_by("pk") if each != except_by)
    staying = (each for each in others if not each.deletion or each.unfinished_runs.exists())
    if other := next(staying, None):
        whose = f"The job “{other.name}”" if other.owner == user else "Another user's job"
        raise Conflict(f"{whose} runs in {path}, so the files cannot be deleted.")
    children = ChildJob.objects.filter(run__job__owner=user, state__in=QUEUE_STATES)
    there = Q(directory=path) | Q(directory__startswith=f"{path}/")
    if entry := QueueEntry.with_batches.filter(there, key__in=children.values("entry_key")).first():
        raise Conflict(f"Job {entry.scheduler_id} runs in {path}, so the files cannot be deleted.")


def was_made_for(job: Job, folder: Folder) -> bool:
    """Return whether the folder is still the directory that Jobdeck made for the job."""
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
