"""Describes files and file tasks to the audit log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.http import HttpRequest

from jobs import auditing
from jobs.auditing import Outcome, Subject, Work, WorkKind
from jobs.files.models import Action, FileTask

WRITE = "Write file"
MAX_NAMED = 20
ACTIONS = {
    Action.COPY: "Copy files",
    Action.MOVE: "Move files",
    Action.DELETE: "Delete file",
    Action.ARCHIVE: "Archive files",
    Action.EXTRACT: "Extract archive",
    Action.PERMISSIONS: "Change permissions",
    Action.RESTORE: "Restore files",
    Action.PURGE: "Delete file",
}


def of_cluster(cluster_id: str) -> Subject:
    return Subject(name="files", cluster=cluster_id[:50])


def describe_file(request: HttpRequest, arguments: Mapping[str, Any]) -> None:
    cluster_id = arguments.get("cluster_id", arguments.get("id", ""))
    auditing.about(of_cluster(cluster_id), detail=request.GET.get("path", ""))


def listed(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - MAX_NAMED:,} more" * (len(paths) > MAX_NAMED)
    return ", ".join(paths[:MAX_NAMED]) + more


def record_request(task: FileTask) -> None:
    """Name the paths in an event whose outcome a worker records. A job stays its subject."""
    cluster = f"{task.to_cluster}:" * (task.to_cluster != task.cluster)
    detail = listed(task.paths) + f" to {cluster}{task.to}" * bool(task.to)
    subject = auditing.subject_so_far() or of_cluster(task.cluster)
    waiting = replace(subject, work=Work(WorkKind.FILE_TASK, task.pk), outcome=Outcome.WAITING)
    auditing.requested(ACTIONS[Action(task.action)], [waiting], detail)
