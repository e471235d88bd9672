"""Reads and changes a job's “Start after” conditions, which name the jobs that it waits for."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from django.contrib.auth.models import User
from django.core.exceptions import ObjectDoesNotExist
from django.db.models import QuerySet

from jobs.active.access.viewer import Viewer
from jobs.active.models import QueueEntry, in_queue
from jobs.clusters.config import registry
from jobs.composer import selectors
from jobs.composer.models import Job, Prerequisite, Run
from jobs.pages.graphs.graph import CONDITIONS
from jobs.prepared_queries import Prepared
from scheduler.model.dependencies import After
from scheduler.model.errors import Conflict, Refused, TooLarge, Unsupported
from scheduler.model.states import FINAL_STATES, State

MAX_PREREQUISITES = 100  # This is the limit for one job.
MAX_OFFERED_JOBS = 200
MET_BY = {
    After.SUCCESS: {State.COMPLETED},
    After.END: set(FINAL_STATES),
    After.FAILURE: {State.FAILED, State.CANCELLED},
}

EarlierJob = Job | QueueEntry


def supported_conditions(job: Job) -> list[After]:
    offered = registry.get(job.cluster, job.owner).adapter_class.dependency_rules.kinds
    return [each for each in MET_BY if each in offered]


def candidates(job: Job) -> tuple[QuerySet[Job], QuerySet[QueueEntry]]:
    """Return the jobs that this job could wait for.

    They are the owner's other jobs on its cluster, and the owner's queue entries there that were
    submitted from a shell.
    """
    viewer = Viewer(job.owner)
    from_here = Run.objects.filter(job__owner=job.owner, entry_key__isnull=False)
    listed = viewer.visible(with_batches=True).filter(
        viewer.own(), in_queue(), cluster=job.cluster, batch=None
    )
    return (
        selectors.jobs_of(job.owner).filter(cluster=job.cluster).exclude(pk=job.pk),
        listed.exclude(key__in=from_here.values("entry_key")).order_by("-number"),
    )


def lock(job: Job) -> Job:
    """Lock the job, and keep all its owner's conditions as they are until the transaction ends.

    A lock on the job alone would let two jobs be made to wait for each other at the same moment.
    """
    User.objects.select_for_update(no_key=True).get(pk=job.owner_id)
    return selectors.lock(job)


def set_prerequisites(job: Job, wanted: Sequence[tuple[After, EarlierJob]]) -> None:
    """Replace all the job's conditions.

    The caller must have called `lock`. A run that is under way keeps the conditions that it was
    submitted with.
    """
    kinds: dict[EarlierJob, After] = {}
    for after, earlier in wanted:
        if kinds.setdefault(earlier, after) != after:
            raise Refused(f"“{earlier.name}” is named with two conditions. Choose one of them.")
    job.prerequisites.all().delete()
    add(job, [(after, earlier) for earlier, after in kinds.items()])


def add(job: Job, wanted: Sequence[tuple[After, EarlierJob]]) -> None:
    """Give the job further conditions. The caller must have called `lock`."""
    if job.prerequisites.count() + len(wanted) > MAX_PREREQUISITES:
        raise TooLarge(f"A job can wait for at most {MAX_PREREQUISITES} others.")
    for after, earlier in wanted:
        try:
            earlier.refresh_from_db(fields=["cluster"])
        except ObjectDoesNotExist:
            raise Conflict(f"“{earlier.name}” is gone, so no job can start after it.") from None
        validate(job, after, earlier)
        field = "earlier_job" if isinstance(earlier, Job) else "earlier_entry"
        job.prerequisites.create(after=after, earlier_name=earlier.name, **{field: earlier})
    chain_of(job)


def conditions_of(job: Job) -> list[Prerequisite]:
    """Return all the job's conditions, including those on jobs that are gone."""
    conditions = _conditions(job.pk)
    for condition in conditions:
        condition.job = job
    return conditions


@Prepared
def _conditions(job_id: int) -> QuerySet[Prerequisite]:
    found = Prerequisite.objects.filter(job=job_id).order_by("pk")
    return found.select_related("earlier_job__current_run", "earlier_entry")


def prerequisites_of(job: Job) -> list[tuple[After, EarlierJob]]:
    """Return the kind and the earlier job of each condition whose earlier job still exists."""
    return [(After(each.after), each.earlier) for each in conditions_of(job) if each.earlier]


def conditions_on_gone_jobs(job: Job) -> QuerySet[Prerequisite]:
    """Return the job's conditions on jobs that have been deleted or have left History."""
    return job.prerequisites.filter(earlier_job=None, earlier_entry=None).order_by("pk")


def refuse_if_gone(job: Job) -> None:
    if condition := conditions_on_gone_jobs(job).first():
        raise Conflict(
            f"“{job.name}” starts after “{condition.name}”, which is gone. "
            "Remove that condition under “Start after…”, then submit."
        )


def conditions_on(job: Job) -> QuerySet[Prerequisite]:
    """Return the conditions by which other jobs wait for this job."""
    found = Prerequisite.objects.filter(earlier_job=job)
    return found.select_related("job__current_run").order_by("pk")


def for_copy(original: Job, cluster_id: str) -> tuple[list[Prerequisite], list[Prerequisite]]:
    """Return the conditions that a copy on that cluster keeps, and those that it cannot keep."""
    conditions = conditions_of(original)
    if cluster_id == original.cluster:
        return conditions, []
    kinds = registry.get(cluster_id, original.owner).adapter_class.dependency_rules.kinds
    kept = [
        each
        for each in conditions
        if each.earlier and each.earlier.cluster == cluster_id and each.after in kinds
    ]
    return kept, [each for each in conditions if each not in kept]


def copy(original: Job, new: Job) -> None:
    """Give a copy the conditions of its original, in the transaction that saves the copy."""
    # The original and its conditions may have been deleted while its files were copied.
    lock(original)
    for condition in for_copy(original, new.cluster)[0]:
        condition.pk, condition.job = None, new
        condition.save()


def chain_of(job: Job) -> list[Job]:
    """Return all the jobs that are linked to this job, each after the jobs that it waits for.

    Raises `Conflict` if the conditions form a cycle.
    """
    joins = Prerequisite.objects.filter(job__owner=job.owner_id, earlier_job__isnull=False)
    before, neighbours = defaultdict(set), defaultdict(set)
    for later, earlier in joins.values_list("job", "earlier_job"):
        before[later].add(earlier)
        neighbours[later].add(earlier)
        neighbours[earlier].add(later)
    members, newest = set[int](), {job.pk}
    while newest:
        members |= newest
        newest = {other for each in newest for other in neighbours[each]} - members
    try:
        order = list(
            TopologicalSorter({each: before[each] for each in sorted(members)}).static_order()
        )
    except CycleError:
        raise Conflict("Then the jobs would wait for each other, and none would start.") from None
    jobs = selectors.jobs_of(job.owner).in_bulk(order)
    return [jobs[each] for each in order if each in jobs]


def validate(job: Job, after: After, earlier: EarlierJob) -> None:
    """Refuse a condition that the scheduler lacks, or that names a job on another cluster."""
    cluster = registry.get(job.cluster, job.owner)
    if after not in supported_conditions(job):
        raise Unsupported(
            f"A job on {cluster.title} cannot wait until another {CONDITIONS[after]}. "
            f"{cluster.adapter_class.dependency_rules.note}".strip()
        )
    if earlier.cluster != job.cluster:
        raise Conflict(f"“{job.name}” cannot wait for “{earlier.name}”, on another cluster.")
