"""Submits a failed job again, with more memory or time if it ran out of either."""

from dataclasses import dataclass
from signal import SIGKILL

from django.db import transaction
from django.db.models import Max

from jobs.active.models import QueueEntry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.models import Node
from jobs.clusters.polls import polling
from jobs.composer.models import Job
from jobs.composer.runs import submission
from scheduler.model.states import Cause
from scheduler.notation.quantities import format_duration, format_size


@dataclass(frozen=True)
class LargerRequest:
    option: str
    value: int
    description: str


def larger_request_for(failed: QueueEntry, cluster: Cluster) -> LargerRequest | None:
    """Suggest twice the memory or time that ran out, or as much as the cluster allows.

    Returns None if neither ran out, or the cluster has no more.
    """
    # Without cgroups, a job that runs out of memory is only seen to be killed.
    was_killed = failed.signal == SIGKILL or failed.exit_code == 128 + SIGKILL
    is_memory = failed.cause == Cause.MEMORY or (was_killed and failed.cause != Cause.TIME_LIMIT)
    if is_memory and failed.memory_bytes:
        previous = failed.memory_bytes // (failed.node_count or 1)
        nodes = Node.objects.filter(cluster=cluster.id)
        largest = nodes.aggregate(most=Max("memory_bytes"))["most"]
        value = min(2 * previous, (largest or 2 * previous) // 2**20 * 2**20)
        larger = LargerRequest("memory_bytes", value, f"{format_size(value)} of memory")
    elif failed.cause == Cause.TIME_LIMIT and failed.time_limit_seconds:
        previous = failed.time_limit_seconds
        queues = polling.statuses([cluster])[cluster.id].queues
        limits = [each["time_limit_seconds"] for each in queues if each["name"] == failed.queue]
        value = min([2 * previous, *filter(None, limits)])
        larger = LargerRequest("time_limit_seconds", value, f"a limit of {format_duration(value)}")
    else:
        return None
    return (
        larger
        if larger.value > previous and larger.option in cluster.adapter_class.options
        else None
    )


@transaction.atomic
def submit_again(job: Job, **changed_options: int) -> None:
    submission.request_submit(submission.change_options(job, **changed_options))
