"""Stores what a file task has done."""

from collections.abc import Mapping

from django.db import transaction
from django.utils import timezone

from jobs import auditing
from jobs.auditing import Outcome, Work, WorkKind
from jobs.files.models import Action, DeletedItem, FileTask, TaskState
from jobs.pages import changes, non_utf8
from scheduler.file_agent.remote.wire import Message
from scheduler.transports.files import parents_within
from scheduler.workspace.folder import is_within

_AUDITED = {
    TaskState.DONE: (Outcome.DONE, ""),
    TaskState.FAILED: (Outcome.FAILED, "Not all of it could be done."),
    TaskState.CANCELLED: (Outcome.FAILED, "It was cancelled."),
}


def note_progress(task: FileTask, progress: Message) -> bool:
    """Return whether the task is to go on."""
    running = FileTask.objects.filter(pk=task.pk, state=TaskState.RUNNING)
    running.update(progress=progress, problem="", heard_at=timezone.now())
    changes.announce(changes.FILE_TASKS, user=task.owner_id)
    return running.filter(is_cancelling=False).exists()


def note_waiting(task: FileTask, reason: str) -> None:
    running = FileTask.objects.filter(pk=task.pk, state=TaskState.RUNNING)
    running.update(problem=non_utf8.readable(reason))


@transaction.atomic
def end(task: FileTask, state: TaskState, problem: str = "", result: Message | None = None) -> None:
    result, now = result or {}, timezone.now()
    stored = {name: result[name] for name in ("progress", "report") if name in result}
    if state is TaskState.DONE and (failed := result["progress"]["failed"]):
        name, _, reason = result["report"][0]
        more = f" {failed - 1:,} more failed too." * (failed > 1)
        state, problem = TaskState.FAILED, f"{name}: {reason}{more}"
    running = FileTask.objects.filter(pk=task.pk, state=TaskState.RUNNING)
    if not running.update(state=state, problem=non_utf8.readable(problem), ended_at=now, **stored):
        return
    trashed = result.get("trashed", [])
    if task.action == Action.DELETE:
        DeletedItem.objects.bulk_create(
            DeletedItem(
                owner_id=task.owner_id,
                cluster=task.cluster,
                deleted_by=task,
                **{name: each[name] for name in ("path", "kept", "is_directory", "size", "files")},
            )
            for each in trashed
        )
    elif task.action == Action.MOVE:
        follow_moves(task.owner_id, task.cluster, dict(each["moved"] for each in trashed))
    elif gone := {each["kept"] for each in trashed}:
        task.claimed.filter(pk__in=[x.pk for x in task.claimed.all() if x.kept in gone]).delete()
    task.claimed.update(busy_with=None)
    auditing.settle(Work(WorkKind.FILE_TASK, task.pk), *_AUDITED[state])
    changes.announce(changes.FILE_TASKS, user=task.owner_id)


def follow_moves(user_id: int, cluster_id: str, moves: Mapping[str, str]) -> None:
    """Update the deleted items whose trash is in a directory that has been renamed."""
    for item in DeletedItem.objects.filter(owner=user_id, cluster=cluster_id) if moves else ():
        for old in filter(moves.__contains__, parents_within("/", item.kept)):
            if is_within(item.path, old):
                item.path = moves[old] + item.path.removeprefix(old)
            item.kept = moves[old] + item.kept.removeprefix(old)
            item.save(update_fields=["path", "kept"])
