"""Stores a user's request for an import, and carries it out in a worker. It is safe to repeat."""

from collections.abc import Iterator
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs import auditing
from jobs.auditing import Outcome, Subject, Work, WorkKind
from jobs.background.leases import LOST_AFTER, Leases
from jobs.background.sending import Task, enqueue
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.composer.models import OnDemandHome
from jobs.composer.ondemand import database, template_copies, workflows
from jobs.composer.ondemand.report import Report
from jobs.pages import non_utf8
from scheduler.model.errors import ClusterError, Conflict, NotFound, Refused
from scheduler.workspace.folder import Folder, expand_home

USUAL_DIRECTORY = "~/ondemand/data/sys/myjobs"
LEASES = Leases("import", timedelta(seconds=45))


@transaction.atomic
def request(user: User, cluster_id: str, directory: str) -> OnDemandHome:
    cluster = registry.get(cluster_id, user)
    home, _ = OnDemandHome.objects.select_for_update().get_or_create(user=user, cluster=cluster.id)
    if home.is_pending and home.directory != directory:
        raise Conflict(f"{home.directory} is being imported. Try again when that has ended.")
    if not home.is_pending:
        home.directory, home.pending_since = directory, timezone.now()
        home.finished_at, home.report, home.problem = None, {}, ""
        home.save()
        enqueue(Task.IMPORT_FROM_ONDEMAND, home.pk)
    subject = Subject(
        cluster=cluster.id, work=Work(WorkKind.IMPORT, home.pk), outcome=Outcome.WAITING
    )
    auditing.requested("Import from OnDemand", [subject], directory)
    return home


def latest(user: User, cluster_id: str) -> OnDemandHome:
    cluster = registry.get(cluster_id, user)
    if home := requested_by(user).filter(cluster=cluster.id).first():
        return home
    raise NotFound(f"You have imported nothing on {cluster.title}.")


def requested_by(user: User) -> QuerySet[OnDemandHome]:
    return OnDemandHome.objects.filter(user=user).exclude(directory="")


def recover() -> None:
    """Send the task again for each import that is unfinished and has no worker."""
    homes = OnDemandHome.objects.filter(pending_since__lt=timezone.now() - LOST_AFTER)
    LEASES.send_again(Task.IMPORT_FROM_ONDEMAND, homes.values_list("pk"))


def perform(home_id: int) -> None:
    with LEASES.hold(home_id) as is_held:
        if is_held:
            _import(home_id)


def _import(home_id: int) -> None:
    pending = OnDemandHome.objects.filter(pk=home_id, pending_since__isnull=False)
    if (home := pending.select_related("user").first()) is None:
        return
    report = Report()
    # A fault must end the import too, or recovery would repeat it for ever.
    problem = "The import broke off. The portal's log has the details."
    try:
        for _ in _steps(home, report):
            pending.update(report=report.model_dump())
        problem = ""
    except ClusterError as error:
        problem = non_utf8.readable(str(error))
    finally:
        is_complete = not (problem or report.jobs.left_out or report.templates.left_out)
        outcome = Outcome.DONE if is_complete else Outcome.FAILED
        reason = "" if is_complete else "Not all was imported. The user's report says why."
        auditing.settle(Work(WorkKind.IMPORT, home_id), outcome, reason)
        pending.update(
            report=report.model_dump(),
            problem=problem,
            pending_since=None,
            finished_at=timezone.now(),
            is_settled=home.is_settled or is_complete or report.jobs.added > 0,
        )


def data_folder(connection: Connection, directory: str) -> Folder:
    """Return Job Composer's data folder. `directory` may also name the database file in it."""
    path = directory.removesuffix(f"/{database.FILE_NAME}")
    folder = connection.folder(expand_home(connection.files, path))
    if not (folder.exists(database.FILE_NAME) or template_copies.names_in(folder)):
        raise NotFound(
            f"Job Composer has no data in {folder.root} on {connection.cluster.title}: "
            f"there is neither {database.FILE_NAME} nor a template."
        )
    return folder


def _steps(home: OnDemandHome, report: Report) -> Iterator[None]:
    """Import the jobs and then the templates, and yield whenever the report has changed."""
    connection = connections.connect(home.cluster, home.user)
    data = data_folder(connection, home.directory)
    problems = []
    # A problem with the jobs does not keep the templates from being imported.
    for part in (_import_jobs, template_copies.import_templates):
        try:
            yield from part(home.user, connection, data, report)
        except Refused as problem:
            problems.append(str(problem))
    if problems:
        raise Refused("\n".join(problems))


def _import_jobs(
    user: User, connection: Connection, data: Folder, report: Report
) -> Iterator[None]:
    found = database.read(data) if data.exists(database.FILE_NAME) else []
    report.jobs_found = len(found)
    yield
    yield from workflows.import_workflows(user, connection, found, report)
