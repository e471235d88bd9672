"""Turns a job's “Start after” conditions into the dependencies that the scheduler is given."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from jobs.active.models import QueueEntry
from jobs.background.sending import Task, enqueue_each
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.polls import polling
from jobs.composer.arrays import job_tasks
from jobs.composer.chains import prerequisites
from jobs.composer.chains.prerequisites import MET_BY, prerequisites_of
from jobs.composer.child_jobs import outcomes
from jobs.composer.models import Job, Run
from jobs.pages.graphs.graph import CONDITIONS
from jobs.pages.states import Progress
from jobs.prepared_queries import Prepared
from scheduler.adapters.capabilities import DependencyChanges
from scheduler.adapters.shared.states import WAITING
from scheduler.model.dependencies import After, Dependency
from scheduler.model.errors import Conflict, Refused, Unreachable
from scheduler.model.states import FINAL_STATES, QUEUE_STATES, State


def still_to_run(chain: list[Job]) -> list[Job]:
    """Return the chain's jobs that have not completed, and the jobs that come after those.

    Active jobs are left out. If every job has completed, the whole chain is returned.
    """
    idle = [job for job in chain if not job.is_active]
    again: dict[int, Job] = {}
    for job in idle:
        if job.state != State.COMPLETED or job.prerequisites.filter(earlier_job__in=again).exists():
            again[job.pk] = job
    return list(again.values()) or (idle if len(idle) == len(chain) else [])


def refuse_if_waiting_for_old_run(chosen: Sequence[Job]) -> None:
    """Refuse to submit jobs while a queued job waits for an ended run that missed its condition.

    Some schedulers keep the queued job waiting for that old run, whatever becomes of a new one.
    """
    if _can_follow_reruns(chosen[0].cluster):
        return
    waiting = Run.objects.filter(job__prerequisites__earlier_job__in=chosen, state__in=WAITING)
    for run in waiting.only("name", "awaited", "job"):
        for after, earlier in _awaited(run):
            if earlier.state in FINAL_STATES and earlier.state not in MET_BY[after]:
                raise Conflict(
                    f"“{run.name}” is still in the queue, and waits for an earlier run of "
                    f"“{earlier.name}”. Stop it, then submit the chain."
                )


def awaited_by(job: Job) -> list[dict[str, Any]]:
    """Return the exact runs and queue entries that a new run of the job must wait for."""
    awaited = []
    for after, earlier in prerequisites_of(job):
        prerequisites.validate(job, after, earlier)
        if isinstance(earlier, QueueEntry):
            awaited.append({"after": after, "name": earlier.name, "key": earlier.key})
        elif earlier.current_run_id is None:
            raise Conflict(
                f"“{job.name}” starts after “{earlier.name}”, which has not been submitted. "
                "Submit the chain, or that job first."
            )
        else:
            awaited.append({"after": after, "name": earlier.name, "run": earlier.current_run_id})
    # This comes last, so that a job which was deleted meanwhile is not missed.
    prerequisites.refuse_if_gone(job)
    return awaited


def must_wait_for_ids(run: Run) -> bool:
    """Return whether a run that this run waits for, or its previous part, has no id yet."""
    runs = [each["run"] for each in run.awaited if "run" in each]
    runs += filter(None, [run.previous_part_id])
    return bool(runs) and Run.objects.filter(pk__in=runs, state=State.SUBMITTING).exists()


def dependencies_of(run: Run) -> Iterator[Dependency]:
    """Yield the dependencies to give the scheduler for the run.

    Schedulers soon forget a job that has ended, so a condition on such a job is judged here
    instead.
    """
    for each in run.awaited:
        after, name = After(each["after"]), each["name"]
        if (earlier := _find(each)) is None or not earlier.scheduler_id:
            raise Refused(f"It starts after “{name}”, which did not reach the scheduler.")
        yield from _dependencies_on(earlier, after, name)
    # Parts that ran side by side would together exceed the array's limit on running tasks.
    part = run.previous_part
    if part and part.scheduler_id and not part.is_final and _has_limit(run):
        yield Dependency(After.END, part.scheduler_id)


def _dependencies_on(earlier: Run | QueueEntry, after: After, name: str) -> list[Dependency]:
    """Return the dependencies for one condition, or refuse if it can no longer be met.

    An array is waited for as a whole, in whichever runs its tasks had their latest attempts.
    """
    ids, ended, label = [earlier.scheduler_id], set[str](), earlier.state_label
    if isinstance(earlier, Run) and earlier.job.task_counts and _is_current(earlier):
        ids = list(earlier.job.active_runs.values_list("scheduler_id", flat=True))
        others = [task for task in job_tasks.tasks_of(earlier.job) if task.latest]
        states = [task.state or State.ENDED for task in others if not task.run or task.run.is_final]
        ended, label = set(states), Progress(Counter(states)).summary
    elif isinstance(earlier, Run) and earlier.job.tasks_state and _is_current(earlier):
        # The run has ended, and the jobs that it has submitted decide.
        active = earlier.children.filter(state__in=QUEUE_STATES)
        ids = list(active.values_list("scheduler_id", flat=True))
        worst = outcomes.worst_child(earlier, list(earlier.children.all()))
        judged = (worst or earlier) if earlier.job.is_active else earlier.job
        ended, label = {judged.state}, judged.state_label
    elif earlier.state in FINAL_STATES:
        ids, ended = [], {earlier.state}

    if after is After.FAILURE and ended & MET_BY[after]:
        after = After.END
    is_unmet = not ids if after is After.FAILURE else not ended <= MET_BY[after]
    if is_unmet:
        raise Refused(
            f"It starts only if “{name}” {CONDITIONS[after]}, and that job's outcome is "
            f"“{label}”. Submit that again first, or remove the condition."
        )
    return [Dependency(after, each) for each in ids]


def _has_limit(run: Run) -> bool:
    adapter = registry.get(run.cluster, run.job.owner).adapter_class
    return "%" in (run.options.array or adapter.read_script(run.script_text).asked.array)


def request_follow_reruns(cluster: Cluster) -> None:
    """Have a worker update each waiting run whose earlier job was run again and has changed."""
    if not _can_follow_reruns(cluster.id):
        return
    enqueue_each(Task.FOLLOW_RERUNS, set(_behind_a_rerun(cluster.id)))


@Prepared
def _behind_a_rerun(cluster_id: str) -> QuerySet[Run, int]:
    return Run.objects.filter(
        cluster=cluster_id,
        state__in=WAITING,
        job__prerequisites__earlier_job__current_run__number__gt=1,
        job__prerequisites__earlier_job__updated_at__gt=F("dependencies_checked_at"),
    ).values_list("pk", flat=True)


def follow_reruns(run_id: int) -> None:
    """Make a run that could never start wait for the earlier job's new run instead."""
    row, now = Run.objects.filter(pk=run_id, state__in=WAITING), timezone.now()
    if (run := row.select_related("job__owner").first()) is None:
        return
    submitted = run.as_submission("").dependencies
    retargeted = [_retarget(each, submitted) for each in run.awaited]
    if any(retargeted):
        run.awaited = [new or old for new, old in zip(retargeted, run.awaited, strict=True)]
        if must_wait_for_ids(run):
            return
        try:
            _update_scheduler(run, submitted)
        except Unreachable:
            return  # The next poll tries again.
        except Refused:
            pass  # The new run does not meet the condition either.
    row.update(dependencies_checked_at=now)


def _retarget(awaited: dict[str, Any], submitted: Sequence[Dependency]) -> dict[str, Any] | None:
    """Return the same condition on the earlier job's current run, if the old one cannot be met."""
    if not isinstance(earlier := _find(awaited), Run) or not earlier.job.current_run_id:
        return None
    ended = earlier.job.runs.filter(cluster=earlier.cluster, state__in=FINAL_STATES)
    states = dict(ended.values_list("scheduler_id", "state"))
    can_never_be_met = any(
        each.id in states and states[each.id] not in MET_BY[each.after] for each in submitted
    )
    is_on_same_cluster = earlier.job.cluster == earlier.cluster
    return (
        awaited | {"run": earlier.job.current_run_id}
        if can_never_be_met and is_on_same_cluster
        else None
    )


def _update_scheduler(run: Run, submitted: Sequence[Dependency]) -> None:
    run.dependency_values = [[each.after, each.id] for each in dependencies_of(run)]
    adapter = connections.connect(run.cluster, run.job.owner).adapter
    adapter.require(DependencyChanges).change_dependencies(
        run.scheduler_id, run.as_submission(run.script_text), submitted
    )
    with transaction.atomic():
        row = Run.objects.filter(pk=run.pk)
        if row.update(awaited=run.awaited, dependency_values=run.dependency_values):
            run.events.create(text="Now depends on the new run of the job before it")
    polling.poll_soon(run.cluster)


def _can_follow_reruns(cluster_id: str) -> bool:
    cluster = registry.find(cluster_id)
    return cluster is not None and cluster.adapter_class.has(DependencyChanges)


def _awaited(run: Run) -> Iterator[tuple[After, Run | QueueEntry]]:
    for each in run.awaited:
        if earlier := _find(each):
            yield After(each["after"]), earlier


def _find(awaited: dict[str, Any]) -> Run | QueueEntry | None:
    if "run" in awaited:
        return Run.objects.defer("script_text").filter(pk=awaited["run"]).first()
    return QueueEntry.with_batches.filter(key=awaited["key"]).first()


def _is_current(run: Run) -> bool:
    return run.job.current_run_id == run.pk
