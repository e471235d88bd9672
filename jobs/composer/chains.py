"""Jobs that start after others: what they wait for, and what the scheduler is told of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from jobs.active.models import QueueEntry, in_queue
from jobs.active.viewer import Viewer
from jobs.clusters import registry
from jobs.composer import queries
from jobs.composer.models import Job, Prerequisite, Run
from jobs.pages import trees
from jobs.pages.trees import CONDITIONS, Node, Tree
from scheduler.adapters.standing import WAITING
from scheduler.dependencies import After, Dependency
from scheduler.errors import Conflict, Refused, TooLarge, Unsupported
from scheduler.states import FINAL_STATES, State

MOST_PREREQUISITES = 100  # of one job
MOST_OFFERED = 200
MET_BY = {
    After.SUCCESS: {State.COMPLETED},
    After.END: set(FINAL_STATES),
    After.FAILURE: {State.FAILED, State.CANCELLED},
}

Earlier = Job | QueueEntry


def kinds_for(job: Job) -> list[After]:
    offered = registry.get(job.cluster, job.owner).adapter_class.dependency_kinds
    return [each for each in MET_BY if each in offered]


def candidates(job: Job) -> tuple[QuerySet[Job], QuerySet[QueueEntry]]:
    """The user's other jobs on that cluster, and those in its queue that came from a shell."""
    viewer = Viewer(job.owner)
    from_here = Run.objects.filter(job__owner=job.owner, entry_key__isnull=False)
    listed = viewer.visible(with_batches=True).filter(
        viewer.own(), in_queue(), cluster=job.cluster, batch=None
    )
    return (
        queries.jobs_of(job.owner).filter(cluster=job.cluster).exclude(pk=job.pk),
        listed.exclude(key__in=from_here.values("entry_key")).order_by("-number"),
    )


@transaction.atomic
def set_prerequisites(job: Job, wanted: list[tuple[After, Earlier]]) -> None:
    """A run that is under way keeps those that it was submitted with."""
    if len(wanted) > MOST_PREREQUISITES:
        raise TooLarge(f"A job can wait for at most {MOST_PREREQUISITES} others.")
    for after, earlier in wanted:
        _check(job, after, earlier)
    queries.lock(job).prerequisites.all().delete()
    for earlier, after in {earlier: after for after, earlier in wanted}.items():
        field = "earlier_job" if isinstance(earlier, Job) else "earlier_entry"
        job.prerequisites.create(after=after, **{field: earlier})
    chain_of(job)


def prerequisites_of(job: Job) -> list[tuple[After, Earlier]]:
    found = job.prerequisites.select_related("earlier_job__current_run", "earlier_entry")
    return [(After(each.after), each.earlier) for each in found.order_by("pk")]


def chain_of(job: Job) -> list[Job]:
    """All the jobs that are joined to this one, each after those that it waits for."""
    joins = Prerequisite.objects.filter(job__owner=job.owner_id, earlier_job__isnull=False)
    before, near = defaultdict(set), defaultdict(set)
    for later, earlier in joins.values_list("job", "earlier_job"):
        before[later].add(earlier)
        near[later].add(earlier)
        near[earlier].add(later)
    members, newest = set[int](), {job.pk}
    while newest:
        members |= newest
        newest = {other for each in newest for other in near[each]} - members
    try:
        order = list(
            TopologicalSorter({each: before[each] for each in sorted(members)}).static_order()
        )
    except CycleError:
        raise Conflict("Then the jobs would wait for each other, and none would start.") from None
    jobs = queries.jobs_of(job.owner).in_bulk(order)
    return [jobs[each] for each in order if each in jobs]


def still_to_run(chain: list[Job]) -> list[Job]:
    """Those that have not completed and what comes after them; or all, if all have."""
    idle = [job for job in chain if not job.is_active]
    again: dict[int, Job] = {}
    for job in idle:
        if job.state != State.COMPLETED or job.prerequisites.filter(earlier_job__in=again).exists():
            again[job.pk] = job
    return list(again.values()) or (idle if len(idle) == len(chain) else [])


def refuse_if_stranded(chosen: Sequence[Job]) -> None:
    """The scheduler has such a job wait for the old run, whatever becomes of a new one."""
    waiting = Run.objects.filter(job__prerequisites__earlier_job__in=chosen, state__in=WAITING)
    for run in waiting.only("name", "awaited", "job"):
        for after, earlier in _awaited(run):
            if earlier.state in FINAL_STATES and earlier.state not in MET_BY[after]:
                raise Conflict(
                    f"“{run.name}” is still in the queue, and waits for an earlier run of "
                    f"“{earlier.name}”. Stop it, then submit the chain."
                )


def awaited_by(job: Job) -> list[dict[str, Any]]:
    """For a new run to keep: the very runs and entries that it is to wait for."""
    awaited = []
    for after, earlier in prerequisites_of(job):
        _check(job, after, earlier)
        if isinstance(earlier, QueueEntry):
            awaited.append({"after": after, "name": earlier.name, "key": earlier.key})
        elif earlier.current_run_id is None:
            raise Conflict(
                f"“{job.name}” starts after “{earlier.name}”, which has not been submitted. "
                "Submit the chain, or that job first."
            )
        else:
            awaited.append({"after": after, "name": earlier.name, "run": earlier.current_run_id})
    return awaited


def is_too_early(run: Run) -> bool:
    """A job that it waits for has no id yet."""
    runs = [each["run"] for each in run.awaited if "run" in each]
    return bool(runs) and Run.objects.filter(pk__in=runs, state=State.SUBMITTING).exists()


def dependencies_of(run: Run) -> Iterator[Dependency]:
    """Schedulers soon forget a job that has ended, so those are judged here."""
    for each in run.awaited:
        after, name = After(each["after"]), each["name"]
        if (earlier := _find(each)) is None or not earlier.scheduler_id:
            raise Refused(f"It starts after “{name}”, which did not reach the scheduler.")
        if earlier.state not in FINAL_STATES:
            yield Dependency(after, earlier.scheduler_id)
        elif earlier.state not in MET_BY[after]:
            raise Refused(
                f"It starts only if “{name}” {CONDITIONS[after]}, and that job's outcome is "
                f"“{earlier.state_label}”. Submit that again first, or remove the condition."
            )


def tree_of(job: Job) -> Tree:
    """A job that is in the queue is shown with the very runs that it waits for."""

    def earlier(later: Earlier | Run) -> Sequence[tuple[After, Earlier | Run]]:
        if not isinstance(later, Job):
            return []
        if not (later.is_active and later.current_run):
            return prerequisites_of(later)
        return [(after, _job_if_current(each)) for after, each in _awaited(later.current_run)]

    def later(earlier: Earlier | Run) -> list[tuple[str, Earlier]]:
        found = Prerequisite.objects.filter(earlier_job=earlier.pk).order_by("pk")
        return [(each.after, each.job) for each in found.select_related("job__current_run")]

    root: Earlier | Run = job
    return trees.grow(root, earlier, later, _node)


def _awaited(run: Run) -> Iterator[tuple[After, Run | QueueEntry]]:
    for each in run.awaited:
        if earlier := _find(each):
            yield After(each["after"]), earlier


def _find(awaited: dict[str, Any]) -> Run | QueueEntry | None:
    if "run" in awaited:
        return Run.objects.defer("script_text").filter(pk=awaited["run"]).first()
    return QueueEntry.with_batches.filter(key=awaited["key"]).first()


def _job_if_current(earlier: Run | QueueEntry) -> Earlier | Run:
    is_current = isinstance(earlier, Run) and earlier.job.current_run_id == earlier.pk
    return earlier.job if isinstance(earlier, Run) and is_current else earlier


def _node(job: Earlier | Run) -> Node:
    seen = job.current_run if isinstance(job, Job) else job
    job_id, label = (seen.scheduler_id, seen.state_label) if seen else ("", "")
    page = job.job if isinstance(job, Run) else job
    return Node(job_id, job.name, page.get_absolute_url(), job.state, label)


def _check(job: Job, after: After, earlier: Earlier) -> None:
    cluster = registry.get(job.cluster, job.owner)
    if after not in kinds_for(job):
        raise Unsupported(
            f"A job on {cluster.title} cannot wait until another {CONDITIONS[after]}. "
            f"{cluster.adapter_class.dependency_note}".strip()
        )
    if earlier.cluster != job.cluster:
        raise Conflict(f"“{job.name}” cannot wait for “{earlier.name}”, on another cluster.")
