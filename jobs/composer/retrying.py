"""Submitting again what has failed: with more memory or time, or only the failed tasks."""

from dataclasses import dataclass
from signal import SIGKILL

from django.db import transaction
from django.db.models import Max

from jobs.active.models import QueueEntry
from jobs.clusters import polling
from jobs.clusters.config import Cluster
from jobs.clusters.models import Node
from jobs.composer import queries, submission
from jobs.composer.models import Job, Run
from jobs.composer.values import sweeps
from scheduler.adapters.declarations import Ability
from scheduler.errors import Conflict, Unsupported
from scheduler.quantities import format_duration, format_size
from scheduler.states import Cause, State


@dataclass(frozen=True)
class More:
    option: str
    value: int
    words: str


def more_for(failed: QueueEntry, cluster: Cluster) -> More | None:
    """Twice what ran out, or as much as the cluster has. None if it has no more."""
    # Without cgroups, a job that runs out of memory is only seen to be killed.
    was_killed = failed.signal == SIGKILL or failed.exit_code == 128 + SIGKILL
    is_memory = failed.cause == Cause.MEMORY or (was_killed and failed.cause != Cause.TIME_LIMIT)
    if is_memory and failed.memory_bytes:
        had = failed.memory_bytes // (failed.node_count or 1)
        nodes = Node.objects.filter(cluster=cluster.id)
        largest = nodes.aggregate(most=Max("memory_bytes"))["most"]
        value = min(2 * had, (largest or 2 * had) // 2**20 * 2**20)
        more = More("memory_bytes", value, f"{format_size(value)} of memory")
    elif failed.cause == Cause.TIME_LIMIT and failed.time_limit_seconds:
        had = failed.time_limit_seconds
        queues = polling.statuses([cluster])[cluster.id].queues
        limits = [each["time_limit_seconds"] for each in queues if each["name"] == failed.queue]
        value = min([2 * had, *filter(None, limits)])
        more = More("time_limit_seconds", value, f"a limit of {format_duration(value)}")
    else:
        return None
    return more if more.value > had and more.option in cluster.adapter_class.options else None


def failed_tasks(entry: QueueEntry | None, run: Run | None, cluster: Cluster) -> tuple[str, ...]:
    """A run of only one task has no array around it."""
    if Ability.RERUN not in cluster.adapter_class.abilities:
        raise Unsupported(f"{cluster.title} cannot run only some of a job's tasks again.")
    ids: tuple[str, ...] = ()
    if entry and entry.is_batch:
        failed = entry.tasks.filter(state=State.FAILED).order_by("task_number")
        ids = tuple(failed.values_list("scheduler_id", flat=True))
    elif entry and entry.state == State.FAILED and run and run.only_tasks:
        ids = (entry.scheduler_id,)
    if not ids:
        raise Conflict("The last run has no failed tasks that are still in History.")
    if run:
        sweeps.refuse_if_renumbered(run.job)
    return ids


@transaction.atomic
def submit_again(job: Job, more: More | None = None, only_tasks: tuple[str, ...] = ()) -> Run:
    if more:
        values = queries.lock(job).option_values | {more.option: more.value}
        Job.objects.filter(pk=job.pk).update(option_values=values)
    return submission.request_submit(job, only_tasks)
