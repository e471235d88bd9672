"""Counts the jobs of a list by user, account, queue, state, site or reason."""

from dataclasses import dataclass
from typing import Literal, get_args

from django.db.models import Case, Count, F, Sum, TextField, When
from django.db.models.functions import Coalesce

from jobs.active.access.viewer import Viewer
from jobs.active.lists.filters import Filters
from jobs.active.lists.matching import Matching
from jobs.active.lists.paging import PagedRows
from jobs.pages.states import CAUSES
from scheduler.model.states import Cause

GroupBy = Literal["user", "account", "queue", "state", "site", "reason"]
GROUP_BY_CHOICES: tuple[GroupBy, ...] = get_args(GroupBy)
MAX_GROUPS = 10_000
# Schedulers give no reason for most failures, so a failed job is grouped by its cause.
REASON = Case(When(cause="", then="reason"), default="cause", output_field=TextField())


@dataclass(frozen=True)
class Group:
    value: str
    jobs: int
    tasks: int


def label_of(by: GroupBy, value: str) -> str:
    """Return the text to show for a group's value, which for a cause of failure is in words."""
    is_cause = by == "reason" and value in list(Cause)
    return f"Failed: {CAUSES.get(value, value.replace('_', ' '))}" if is_cause else value


def count_by(by: GroupBy, filters: Filters, viewer: Viewer, *, active: bool) -> list[Group]:
    """Count the matching jobs and tasks for each value of `by`, the most tasks first."""
    matching = Matching(filters, viewer, active=active)
    # An array counts as one job in each group that one of its tasks is in.
    groups = (
        matching.tasks()
        .values(value=REASON if by == "reason" else F(by))
        .annotate(
            jobs=Count(Coalesce("batch", "key"), distinct=True), total=Sum(matching.task_count)
        )
    )
    largest = groups.order_by("-total", "value").values_list("value", "jobs", "total")
    found = [Group(value, jobs, int(tasks)) for value, jobs, tasks in largest[:MAX_GROUPS]]
    if by == "state" and not active and (filters.fold or not filters.state):
        return _with_each_job_once(found, filters, viewer)
    return found


def _with_each_job_once(groups: list[Group], filters: Filters, viewer: Viewer) -> list[Group]:
    """Count an ended array as a job only under its own state, which is where History lists it."""
    folded = Matching(filters.model_copy(update={"fold": True}), viewer, active=False)
    jobs = {state: n for state, n in PagedRows(folded).by_state.items() if state}
    if filters.state:
        jobs = {filters.state: jobs.get(filters.state, 0)}
    tasks = {each.value: each.tasks for each in groups}
    counted = (Group(state, jobs.get(state, 0), tasks.get(state, 0)) for state in tasks | jobs)
    return [each for each in counted if each.jobs or each.tasks]
