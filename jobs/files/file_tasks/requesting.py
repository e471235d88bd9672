"""Stores a user's request for a file task, or for its end. A worker carries it out."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from jobs.background.sending import Task, enqueue
from jobs.files import audit_subjects, workspaces
from jobs.files.file_tasks import outcomes, worker
from jobs.files.models import Action, Clash, FileTask, TaskState
from jobs.files.workspaces import Workspace
from jobs.pages import changes
from scheduler.file_agent.remote.archives import SUFFIXES
from scheduler.model.errors import NotFound, Refused, TooLarge
from scheduler.transports.files import check_path
from scheduler.workspace.folder import is_within

MAX_PATHS = 10_000
MAX_RUNNING = 20  # for each user
_CLAUSE = "[ugoa]+[-+=][rwxXst]*"
_MODE = re.compile(f"[0-7]{{3,4}}|{_CLAUSE}(,{_CLAUSE})*")


@dataclass(frozen=True, kw_only=True)
class Order:
    action: Action
    paths: Sequence[str]  # These are in the form of the workspace.
    to: str = ""  # This is as typed on `to_cluster`. A slash at its end demands a directory.
    to_cluster: str = ""
    clash: Clash = Clash.FAIL
    now: bool = False  # Whether to delete for good.
    mode: str = ""
    group: str = ""
    recursive: bool = False


def destination(workspace: Workspace, to: str, cluster_id: str) -> tuple[Workspace, str]:
    """Return the workspace that has a typed destination, and the destination's absolute path."""
    target = workspace
    is_here = cluster_id in ("", workspace.cluster.id)
    root = workspace.folder.root
    if not (is_here and is_within(to, root) and ".." not in to.split("/")):
        target = workspaces.of_cluster(workspace.user, cluster_id or workspace.cluster.id)
    elif not workspace.is_whole_cluster:
        to = to.removeprefix(root).lstrip("/")
    return target, target.folder.absolute(to)


def request(workspace: Workspace, order: Order) -> FileTask:
    _refuse_mistakes(order)
    target, to = destination(workspace, order.to, order.to_cluster) if order.to else (workspace, "")
    if target.cluster != workspace.cluster and order.action not in (Action.COPY, Action.MOVE):
        raise Refused("Only a copy or a move can go to another cluster.")
    if order.to.endswith("/") and order.action in (Action.COPY, Action.MOVE):
        to = to.rstrip("/") + "/"
    details: dict[str, Any] = {
        "bounds": asdict(workspace.bounds),
        "to_bounds": asdict(target.bounds),
    }
    details |= {name: getattr(order, name) for name in ("now", "mode", "group", "recursive")}
    paths = list(dict.fromkeys(map(workspace.folder.absolute, order.paths)))
    task = FileTask(
        owner=workspace.user,
        cluster=workspace.cluster.id,
        action=order.action,
        paths=paths if order.action is Action.PERMISSIONS else _outermost(paths),
        to=to,
        to_cluster=target.cluster.id,
        details=details | {"clash": order.clash.value},
    )
    running = FileTask.objects.filter(owner=task.owner, state=TaskState.RUNNING)
    if running.count() >= MAX_RUNNING:
        raise TooLarge(f"You have {MAX_RUNNING} file tasks under way. Wait for one, or cancel it.")
    return start(task)


@transaction.atomic
def start(task: FileTask) -> FileTask:
    task.save()
    audit_subjects.record_request(task)
    enqueue(Task.ADVANCE_FILE_TASK, task.pk)
    changes.announce(changes.FILE_TASKS, user=task.owner_id)
    return task


def get(user: User, task_id: int) -> FileTask:
    if task := FileTask.objects.filter(owner=user, pk=task_id).first():
        return task
    raise NotFound("You have no such file task.")


def cancel(task: FileTask) -> None:
    FileTask.objects.filter(pk=task.pk, state=TaskState.RUNNING).update(is_cancelling=True)
    # A copy between clusters may be waiting for its turn, which no worker would end.
    if task.to_cluster != task.cluster and not (
        task.plan or task.node or worker.LEASES.is_held(task.pk)
    ):
        outcomes.end(task, TaskState.CANCELLED)
    changes.announce(changes.FILE_TASKS, user=task.owner_id)


def _refuse_mistakes(order: Order) -> None:
    if not order.paths:
        raise Refused("Choose at least one file.")
    if len(order.paths) > MAX_PATHS:
        raise TooLarge(f"Choose at most {MAX_PATHS:,} at once, or the directory that they are in.")
    has_destination = order.action not in (Action.DELETE, Action.PERMISSIONS)
    if has_destination != bool(order.to):
        raise Refused("Say where it is to go." if has_destination else "This has no destination.")
    if order.action is Action.ARCHIVE and not order.to.lower().endswith(SUFFIXES):
        raise Refused(f"An archive's name must end in one of {', '.join(SUFFIXES)}.")
    if order.action is Action.PERMISSIONS and not check_path(order.mode + order.group):
        raise Refused("Choose something to change.")
    if order.mode and not _MODE.fullmatch(order.mode):
        raise Refused(f"“{order.mode[:40]}” is not a mode. Write it like 750 or g+rX,o-rwx.")


def _outermost(paths: Sequence[str]) -> list[str]:
    """Leave out what is named twice, or lies in a directory that is named too."""
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split("/")):
        if not (kept and is_within(path, kept[-1])):
            kept.append(path)
    return kept
