"""Choosing the jobs that a job starts after."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

from django.db import transaction
from django.db.models import QuerySet

from jobs.active.models import QueueEntry, in_queue
from jobs.active.viewer import Viewer
from jobs.clusters import registry
from jobs.composer import queries
from jobs.composer.models import Job, Prerequisite, Run
from jobs.pages.trees import CONDITIONS
from scheduler.dependencies import After
from scheduler.errors import Conflict, TooLarge, Unsupported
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
        check(job, after, earlier)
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


def check(job: Job, after: After, earlier: Earlier) -> None:
    cluster = registry.get(job.cluster, job.owner)
    if after not in kinds_for(job):
        raise Unsupported(
            f"A job on {cluster.title} cannot wait until another {CONDITIONS[after]}. "
            f"{cluster.adapter_class.dependency_note}".strip()
        )
    if earlier.cluster != job.cluster:
        raise Conflict(f"“{job.name}” cannot wait for “{earlier.name}”, on another cluster.")
