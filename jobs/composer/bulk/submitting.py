"""Submits many jobs, each after those of them that it waits for."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from graphlib import TopologicalSorter

from django.db import transaction

from jobs.background import limits
from jobs.clusters.config import registry
from jobs.composer import selectors
from jobs.composer.bulk.plans import SUBMITTED_MEANWHILE, Plan
from jobs.composer.chains import dependencies, prerequisites
from jobs.composer.models import Job, Prerequisite
from jobs.composer.runs import submission
from jobs.pages.graphs.graph import CONDITIONS
from jobs.pages.states import UNSUCCESSFUL
from scheduler.model.dependencies import After
from scheduler.model.errors import ClusterError, Conflict, TooLarge

MAX_JOBS = 200  # The request stores a run for each job, which takes some milliseconds.
MAY_HAVE_RESCUE_FILE = "Submit this DAG on its own page, which offers its rescue file."


def plan(chosen: Plan) -> Plan:
    conditions = _conditions_of(chosen.jobs)
    awaited = {each.earlier_job_id for some in conditions.values() for each in some}
    keys = {job.pk for job in chosen.jobs}
    submitted: set[int] = set()

    def why_not(job: Job) -> str:
        limits.pass_turn()
        try:
            registry.get(job.cluster, job.owner)
            if reason := submission.why_not_submit(job):
                return reason
            if job.is_dag and job.state in UNSUCCESSFUL:
                return MAY_HAVE_RESCUE_FILE
            for condition in conditions[job.pk]:
                _check(job, condition, keys, submitted)
            if job.pk in awaited:
                dependencies.refuse_if_waiting_for_old_run([job])
        except ClusterError as problem:
            return str(problem)
        submitted.add(job.pk)
        return ""

    planned = chosen.narrowed(why_not, _in_order(chosen.jobs, conditions))
    if len(planned.jobs) > MAX_JOBS:
        raise TooLarge(
            f"At most {MAX_JOBS} jobs are submitted together, and these are "
            f"{len(planned.jobs):,}. Choose fewer."
        )
    return planned


def perform(planned: Plan) -> Plan:
    """Request each job's submit, and return what was requested and what was skipped after all."""
    conditions = _conditions_of(planned.jobs)
    refused: set[int | None] = set()

    def submit(job: Job) -> str:
        limits.pass_turn()
        try:
            for each in conditions[job.pk]:
                if each.earlier_job_id in refused:
                    raise _earlier_is_skipped(each)
            with transaction.atomic():
                if selectors.lock(job).current_run_id != job.current_run_id:
                    raise Conflict(SUBMITTED_MEANWHILE)
                submission.request_submit(job)
        except ClusterError as problem:
            refused.add(job.pk)
            return str(problem)
        return ""

    return planned.narrowed(submit)


def _conditions_of(jobs: Sequence[Job]) -> dict[int, list[Prerequisite]]:
    found = Prerequisite.objects.filter(job__in=jobs).order_by("pk")
    conditions = defaultdict(list)
    for each in found.select_related("earlier_job__current_run", "earlier_entry"):
        conditions[each.job_id].append(each)
    return conditions


def _in_order(jobs: Sequence[Job], conditions: dict[int, list[Prerequisite]]) -> list[Job]:
    by_key: dict[int | None, Job] = {job.pk: job for job in jobs}
    sorter = TopologicalSorter[int | None](dict.fromkeys(by_key, ()))
    for job in jobs:
        earlier = (each.earlier_job_id for each in conditions[job.pk])
        sorter.add(job.pk, *(key for key in earlier if key in by_key))
    return [by_key[key] for key in sorter.static_order()]


def _check(
    job: Job, condition: Prerequisite, chosen: Collection[int], submitted: Collection[int]
) -> None:
    """Refuse a condition that could not be met, given the jobs that are submitted before."""
    if (earlier := condition.earlier) is None:
        raise Conflict(f"It starts after “{condition.name}”, which is gone.")
    after = After(condition.after)
    prerequisites.validate(job, after, earlier)
    if not isinstance(earlier, Job) or earlier.pk in submitted or earlier.is_active:
        return
    if earlier.pk in chosen:
        raise _earlier_is_skipped(condition)
    if earlier.current_run is None:
        raise Conflict(f"It starts after “{earlier.name}”, which has not been submitted.")
    if earlier.state not in prerequisites.MET_BY[after]:
        raise Conflict(
            f"It starts only if “{earlier.name}” {CONDITIONS[after]}, and that job's outcome is "
            f"“{earlier.state_label}”."
        )


def _earlier_is_skipped(condition: Prerequisite) -> Conflict:
    return Conflict(f"It starts after “{condition.name}”, which is skipped.")
