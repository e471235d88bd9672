"""Builds the graph of a job's chain, for its overview."""

from django.db.models import QuerySet

from jobs.active.entries import chains
from jobs.active.models import QueueEntry
from jobs.composer.models import ACTIVE_STATES, Job, Prerequisite, Run
from jobs.pages.graphs.graph import MAX_CHAIN, Graph, Node, connected_to, note_in
from jobs.prepared_queries import Prepared
from scheduler.chunks import in_chunks
from scheduler.model.dags import Link
from scheduler.model.dependencies import After

RUN_FIELDS = ("scheduler_id", "state", "cause", "exit_code", "signal")


def graph_of(job: Job) -> Graph:
    """Return the job's chain, which is empty if it has no condition either way.

    A job that is in the queue is shown after the exact runs that it waits for, which its
    conditions may no longer name.
    """
    if not (job.is_active and job.current_run and job.current_run.awaited) and not _is_in_chain(
        job
    ):
        return Graph([], [])
    links, root = _links_of_all_jobs(job.owner_id), f"job-{job.pk}"
    keys, _ = connected_to(root, ((each.parents[0], each.children[0]) for each in links))
    nodes = []
    for some in in_chunks(keys):
        wanted: dict[str, list[str]] = {"job": [], "run": [], "entry": []}
        for kind, _, number in (each.partition("-") for each in some):
            wanted[kind].append(number)
        jobs = Job.objects.filter(pk__in=wanted["job"]).select_related("current_run")
        brief = jobs.only("name", "tasks_state", *(f"current_run__{x}" for x in RUN_FIELDS))
        nodes += [_job_node(each) for each in brief.order_by("pk")]
        runs = Run.objects.filter(pk__in=wanted["run"]).select_related("job")
        nodes += [_run_node(each) for each in runs.defer("script_text")]
        entries = QueueEntry.with_batches.filter(key__in=wanted["entry"])
        nodes += [chains.node_of(each, True, f"entry-{each.key}") for each in entries]
    known, is_cut = {each.key for each in nodes}, len(keys) >= MAX_CHAIN
    whole = [each for each in links if known.issuperset((*each.parents, *each.children))]
    return chains.around(root, nodes, whole, is_cut=is_cut)


def _is_in_chain(job: Job) -> bool:
    return bool(_condition_of(job.pk) or _condition_on(job.pk))


@Prepared
def _condition_of(job_id: int) -> QuerySet[Prerequisite, int]:
    return Prerequisite.objects.filter(job=job_id).values_list("pk", flat=True)[:1]


@Prepared
def _condition_on(job_id: int) -> QuerySet[Prerequisite, int]:
    return Prerequisite.objects.filter(earlier_job=job_id).values_list("pk", flat=True)[:1]


def _links_of_all_jobs(owner_id: int) -> list[Link]:
    submitted = Job.objects.filter(owner=owner_id, current_run__isnull=False)
    job_of_run = dict(submitted.values_list("current_run", "pk"))
    active = submitted.filter(current_run__state__in=ACTIVE_STATES)
    awaited = dict(active.values_list("pk", "current_run__awaited"))
    found = []
    conditions = Prerequisite.objects.filter(job__owner=owner_id).order_by("pk")
    for later, after, job, entry in conditions.values_list(
        "job", "after", "earlier_job", "earlier_entry"
    ):
        if later not in awaited and (job or entry):
            found.append((f"job-{job}" if job else f"entry-{entry}", later, after))
    for later, all_awaited in awaited.items():
        for each in all_awaited:
            if "key" in each:
                earlier = f"entry-{each['key']}"
            elif each["run"] in job_of_run:
                earlier = f"job-{job_of_run[each['run']]}"
            else:
                earlier = f"run-{each['run']}"
            found.append((earlier, later, each["after"]))
    return [Link((earlier,), (f"job-{later}",), After(after)) for earlier, later, after in found]


def _job_node(job: Job) -> Node:
    return Node(
        key=f"job-{job.pk}",
        name=job.name,
        state=job.state,
        note=note_in(job.state_label),
        job_id=job.current_run.scheduler_id if job.current_run else "",
        page=job,
    )


def _run_node(run: Run) -> Node:
    return Node(
        key=f"run-{run.pk}",
        name=f"{run.name}, run {run.number}",
        state=run.state,
        note=note_in(run.state_label),
        job_id=run.scheduler_id,
        page=run.job,
    )
