"""Starts a file task on its cluster, and follows it there until it ends."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from jobs.background.leases import LOST_AFTER, Leases
from jobs.background.sending import Task, enqueue
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.files import places
from jobs.files.file_tasks import between_clusters, outcomes
from jobs.files.models import Action, FileTask, TaskState
from scheduler.file_agent.client import Bounds, FileAgent
from scheduler.file_agent.remote.wire import Message
from scheduler.model.errors import ClusterError, Refused, Unreachable

LEASES = Leases("file-task", timedelta(seconds=15))
WAIT_SECONDS = 1  # Each check waits so long for the task's end.
GIVE_UP_AFTER = timedelta(days=2)
# A request that could not even be started must not surprise its user long afterwards.
START_WITHIN = timedelta(minutes=10)
KEPT_FOR = timedelta(days=7)
INTERRUPTED = (
    "It was interrupted on {node}, which may have been restarted. Look at what it has left."
)


def is_between_clusters(task: FileTask) -> bool:
    """Tell whether it needs two connections. Clusters can share a login node."""
    if task.cluster == task.to_cluster or task.node:
        return False
    here, there = registry.find(task.cluster), registry.find(task.to_cluster)
    return not (here and there and (here.host, here.port) == (there.host, there.port))


def advance(task_id: int) -> None:
    with LEASES.hold(task_id) as is_held:
        if not (is_held and (task := _running().filter(pk=task_id).first())):
            return
        has_begun = bool(task.node or task.plan)
        try:
            if task.is_cancelling and not has_begun:
                outcomes.end(task, TaskState.CANCELLED)
            elif task.problem and not has_begun and task.created_at < timezone.now() - START_WITHIN:
                outcomes.end(task, TaskState.FAILED, f"It could not be started. {task.problem}")
            elif is_between_clusters(task):
                between_clusters.run(task)
            else:
                _check(task)
        except Refused as problem:
            outcomes.end(task, TaskState.FAILED, str(problem))
        except Unreachable as problem:
            if timezone.now() - task.heard_at > GIVE_UP_AFTER:
                outcomes.end(task, TaskState.FAILED, f"Its outcome is unknown. {problem}")
            elif task.is_cancelling and task.plan:
                outcomes.end(task, TaskState.CANCELLED)
            outcomes.note_waiting(task, str(problem))
            return  # Recovery tries again.
        except (LookupError, TypeError, ValueError):
            outcomes.end(task, TaskState.FAILED, "The answer from the login node cannot be read.")
            raise
    if _running().filter(pk=task_id).exists():
        enqueue(Task.ADVANCE_FILE_TASK, task_id)


def _check(task: FileTask) -> None:
    connection = connections.connect(task.cluster, task.owner)
    agent = FileAgent(connection.transport, Bounds([]))
    row = FileTask.objects.filter(pk=task.pk)
    if not task.node:
        task.node = str(agent.ask("task_state.forget", key=task.key)["node"])
        row.update(node=task.node)
    request: dict[str, Any] = {"seconds": WAIT_SECONDS, "cancel": task.is_cancelling}
    may_start = not (task.is_started or task.is_cancelling)
    if may_start:
        needs_room = task.action in (Action.COPY, Action.MOVE, Action.EXTRACT)
        request["task"] = task.details | {
            **{name: getattr(task, name) for name in ("key", "action", "paths", "to")},
            "quota_left": places.quota_left(connection, task.to) if needs_room else None,
        }
    status = _on_its_node(
        agent, task, "actions.start" if may_start else "task_state.check", request
    )
    if status.get("state") == TaskState.RUNNING:
        row.update(is_started=True)
        outcomes.note_progress(task, status.get("progress", {}))
        return
    if "state" in status:
        outcomes.end(task, TaskState(status["state"]), status["problem"], status)
    elif task.is_cancelling and not task.is_started:
        outcomes.end(task, TaskState.CANCELLED, "", status)
    else:
        outcomes.end(task, TaskState.FAILED, INTERRUPTED.format(node=task.node), status)
    with suppress(ClusterError):
        _on_its_node(agent, task, "task_state.forget", {})


def _on_its_node(agent: FileAgent, task: FileTask, operation: str, request: Message) -> Message:
    """A cluster's address may stand for several login nodes, and only one has the task."""
    request = request | {"key": task.key, "node": task.node}
    if (answer := agent.ask(operation, **request))["node"] == task.node:
        return answer
    return replace(agent, node=task.node).ask(operation, **request)


def _running() -> QuerySet[FileTask]:
    return FileTask.objects.filter(state=TaskState.RUNNING)


def recover() -> None:
    unfinished = _running().filter(heard_at__lt=timezone.now() - LOST_AFTER)
    LEASES.send_again(Task.ADVANCE_FILE_TASK, unfinished.values_list("pk"))


def cancel_after_restore() -> None:
    for task in _running():
        outcomes.end(task, TaskState.FAILED, "The portal's database was restored from a backup.")


def forget_old() -> None:
    FileTask.objects.filter(ended_at__lt=timezone.now() - KEPT_FOR).delete()
