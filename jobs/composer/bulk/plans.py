"""The plan of an action on many jobs, and the choice of those jobs."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import QuerySet

from jobs.composer import selectors
from jobs.composer.models import Job
from jobs.composer.projects import grouping
from scheduler.model.errors import TooLarge

MAX_JOBS = 1000
GONE = "You have no such job. It may have been deleted."
BEING_DELETED = "The job is being deleted."
SUBMITTED_MEANWHILE = "The job has been submitted meanwhile."


class Skipped(NamedTuple):
    id: int
    name: str
    reason: str


@dataclass
class Plan:
    """The jobs that an action applies to, in order, and those that it skips."""

    jobs: list[Job] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def skip(self, job: Job, reason: str) -> None:
        self.skipped.append(Skipped(job.pk, job.name, reason))

    def narrowed(self, why_not: Callable[[Job], str], order: Iterable[Job] | None = None) -> "Plan":
        """Return a plan that also skips the jobs for which `why_not` gives a reason."""
        plan = Plan(skipped=list(self.skipped))
        for job in self.jobs if order is None else order:
            if reason := why_not(job):
                plan.skip(job, reason)
            else:
                plan.jobs.append(job)
        return plan


def of_keys(user: User, keys: Collection[int]) -> Plan:
    _refuse_if_too_many(len(keys))
    found = selectors.jobs_of(user).in_bulk(keys)
    unique = dict.fromkeys(keys)
    return Plan(
        [found[key] for key in unique if key in found],
        [Skipped(key, "", GONE) for key in unique if key not in found],
    )


def of_matching(jobs: QuerySet[Job]) -> Plan:
    _refuse_if_too_many(jobs.count())
    return Plan(list(jobs))


def lock(user: User, planned: Plan) -> dict[int, Job]:
    """Lock the planned jobs, and return them as they are now."""
    grouping.lock(user)
    jobs = Job.objects.filter(pk__in=[job.pk for job in planned.jobs]).order_by("pk")
    list(jobs.select_for_update(no_key=True).values_list("pk"))
    present = jobs.select_related("current_run").defer("current_run__script_text")
    return {job.pk: job for job in present}


def _refuse_if_too_many(count: int) -> None:
    if count > MAX_JOBS:
        raise TooLarge(
            f"An action takes at most {MAX_JOBS:,} jobs, and these are {count:,}. Choose fewer."
        )
